package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/cmd/routebook/internal/output"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

func newClusterList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List clusters, one group a line",
		Args:  cobra.NoArgs,
	}
	query := addQueryFlags(cmd)
	network := cmd.Flags().String("network", "", networkUsage)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := askAllPages(cmd.Context(), query, func(ctx context.Context, routes routebookv1.RouteServiceClient, token string) (*routebookv1.ListClustersResponse, error) {
			return routes.ListClusters(ctx, &routebookv1.ListClustersRequest{PageToken: token, Network: *network})
		})
		if err != nil {
			return err
		}
		reply.Clusters = joinSplitClusters(reply.GetClusters())
		if query.format.json() {
			return output.JSON(cmd.OutOrStdout(), reply)
		}
		table := output.NewTable(cmd.OutOrStdout(), "CLUSTER", "TOPICS", "GROUP", "ZONE", "MASTER", "SLAVES")
		for _, cluster := range reply.GetClusters() {
			for _, group := range cluster.GetGroups() {
				master, slaves := output.Members(group)
				table.Row(cluster.GetName(), cluster.GetTopicCount(), group.GetBrokerName(), group.GetZone(), master, slaves)
			}
		}
		return table.Flush()
	}
	return cmd
}

// joinSplitClusters rejoins each cluster that went on in the next page.
func joinSplitClusters(parts []*routebookv1.Cluster) []*routebookv1.Cluster {
	var clusters []*routebookv1.Cluster
	for _, part := range parts {
		if last := len(clusters) - 1; last >= 0 && clusters[last].GetName() == part.GetName() {
			clusters[last].Groups = append(clusters[last].Groups, part.GetGroups()...)
		} else {
			clusters = append(clusters, part)
		}
	}
	return clusters
}
