package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const environmentPrefix = "ROUTEBOOK"

// The annotations of a flag.
const (
	rivalsNote       = "routebook_rivals"
	fromVariableNote = "routebook_from_variable"
)

// markRivals makes flags mutually exclusive. One on the command line wins over the others' variables.
func markRivals(cmd *cobra.Command, names ...string) {
	cmd.MarkFlagsMutuallyExclusive(names...)
	for _, name := range names {
		must(cmd.Flags().SetAnnotation(name, rivalsNote, names))
	}
}

func givenOnCommandLine(flag *pflag.Flag) bool {
	return flag.Changed && flag.Annotations[fromVariableNote] == nil
}

// fillFlagsFromEnvironment sets each flag that the command line left out from
// its variable, so that both go through the flag's own parser.
func fillFlagsFromEnvironment(flags *pflag.FlagSet) error {
	underscores := strings.NewReplacer("-", "_")
	settings := viper.NewWithOptions(viper.EnvKeyReplacer(underscores))
	settings.SetEnvPrefix(environmentPrefix)
	settings.AllowEmptyEnv(true)
	settings.AutomaticEnv()

	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || flag.Name == "help" || flag.Name == "version" || !settings.IsSet(flag.Name) {
			return
		}
		if slices.ContainsFunc(flag.Annotations[rivalsNote], func(name string) bool { return givenOnCommandLine(flags.Lookup(name)) }) {
			return
		}
		value := settings.GetString(flag.Name)
		// An empty address turns a listener off, and an empty folder storage. Any other empty variable counts as unset.
		if value == "" && !strings.HasSuffix(flag.Name, "-addr") && flag.Name != "data-dir" {
			return
		}
		must(flags.SetAnnotation(flag.Name, fromVariableNote, []string{value}))
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s_%s: %w", environmentPrefix, strings.ToUpper(underscores.Replace(flag.Name)), err))
		}
	})
	return errors.Join(errs...)
}
