package cli

import (
	"errors"
	"net"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A checkedValue refuses a bad value as it is set, so that the error can say where it came from.
type checkedValue struct {
	pflag.Value
	check func() error
}

func (v checkedValue) Set(text string) error {
	if err := v.Value.Set(text); err != nil {
		return err
	}
	return v.check()
}

// checkFlag applies rule to the flag's variable each time that the flag is set.
func checkFlag[T any](cmd *cobra.Command, name string, variable *T, rule func(T) error) {
	flag := cmd.Flags().Lookup(name)
	flag.Value = checkedValue{flag.Value, func() error { return rule(*variable) }}
}

func aboveZero[T int | time.Duration](value T) error {
	if value <= 0 {
		return errors.New("it must be above 0")
	}
	return nil
}

func notNegative(value time.Duration) error {
	if value < 0 {
		return errors.New("it cannot be negative")
	}
	return nil
}

func listenAddress(address string) error {
	if address == "" {
		return nil
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return errors.New("it must be host:port")
	}
	return nil
}

// refuseEmpty is for a flag whose absence means something that an unset shell variable must not.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		list, isList := flag.Value.(pflag.SliceValue)
		if flag.Changed && (flag.Value.String() == "" || isList && len(list.GetSlice()) == 0) {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}
