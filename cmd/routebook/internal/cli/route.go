package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/cmd/routebook/internal/output"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

func newRoute() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "route TOPIC",
		Short: "Show which brokers serve a topic",
		Args:  takes("TOPIC"),
	}
	query, view := addQueryFlags(cmd), addViewFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reply, err := ask(cmd.Context(), query, func(ctx context.Context, routes routebookv1.RouteServiceClient) (*routebookv1.GetRouteResponse, error) {
			return routes.GetRoute(ctx, &routebookv1.GetRouteRequest{Topic: args[0], View: view})
		})
		switch {
		case err != nil:
			return err
		case len(reply.GetRoute().GetQueues()) == 0:
			return fmt.Errorf("topic %q has no group in zone %q; leave out --strict-zone to see the other zones", args[0], view.GetZone())
		case query.format.json():
			return output.JSON(cmd.OutOrStdout(), reply)
		default:
			return output.Route(cmd.OutOrStdout(), reply.GetRoute())
		}
	}
	return cmd
}

const networkUsage = "show the brokers' addresses as the network of this `name` reaches them"

func addViewFlags(cmd *cobra.Command) *routebookv1.View {
	view := &routebookv1.View{}
	cmd.Flags().StringVar(&view.Zone, "zone", "", "keep the groups in this zone, if it has any")
	cmd.Flags().BoolVar(&view.StrictZone, "strict-zone", false, "never fall back to the groups of other zones")
	cmd.Flags().StringVar(&view.Network, "network", "", networkUsage)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if view.GetStrictZone() && view.GetZone() == "" {
			return usagef("--strict-zone needs --zone")
		}
		return nil
	}
	return view
}
