package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/client"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

func newTopicDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete TOPIC",
		Short: "Remove a topic from every node's routes, until a broker declares it again",
		Args:  takes("TOPIC"),
	}
	query := addQueryFlags(cmd)
	cluster := cmd.Flags().String("cluster", "", "remove it from this cluster only")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmpty(cmd, "cluster"); err != nil {
			return err
		}
		return write(cmd, query, func(ctx context.Context, conn client.NodeConn) (*routebookv1.DeleteTopicResponse, error) {
			return admin(conn).DeleteTopic(ctx, &routebookv1.DeleteTopicRequest{Topic: args[0], Cluster: *cluster})
		}, func(reply *routebookv1.DeleteTopicResponse) string {
			switch {
			case len(reply.GetBrokerNames()) > 0:
				return "deleted from " + strings.Join(reply.GetBrokerNames(), ", ")
			case *cluster != "":
				return "no group in cluster " + *cluster + " had the topic"
			}
			return "no group had the topic"
		})
	}
	return cmd
}
