package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/client"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

func newBrokerEvict() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evict CLUSTER ADDRESS",
		Short: "Remove a broker from every node now",
		Long: "Remove a broker from every node now. One that holds a stream is told not to come back.\n" +
			"One that renews a lease is back with its next renewal, so stop it first, or drain its group.",
		Example: "  routebook broker evict east 127.0.0.1:10911",
		Args:    takes("CLUSTER", "ADDRESS"),
	}
	query := addQueryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return write(cmd, query, func(ctx context.Context, conn client.NodeConn) (*routebookv1.UnregisterBrokerResponse, error) {
			return routebookv1.NewBrokerServiceClient(conn).UnregisterBroker(ctx, &routebookv1.UnregisterBrokerRequest{Cluster: args[0], Address: args[1]})
		}, func(reply *routebookv1.UnregisterBrokerResponse) string {
			if reply.GetRemoved() {
				return "evicted"
			}
			return "no such broker"
		})
	}
	return cmd
}
