package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/cmd/routebook/internal/output"
)

func newVersion(version string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this binary's version",
		Args:  cobra.NoArgs,
	}
	format := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if format.json() {
			return output.JSON(cmd.OutOrStdout(), map[string]string{"version": version, "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "routebook %s (%s, %s)\n", version, runtime.Version(), platform)
		return err
	}
	return cmd
}
