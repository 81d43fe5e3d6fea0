package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/cmd/routebook/internal/output"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

func newTopicClusters() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clusters TOPIC",
		Short: "Name every cluster that hosts a topic, one a line",
		Args:  takes("TOPIC"),
	}
	query := addQueryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return printTopicClusters(cmd, query, args[0]) }
	return cmd
}

func newTopicClusterList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topicClusterList -t TOPIC",
		Short: "The same as 'topic clusters', as mqadmin spells it",
		Args:  cobra.NoArgs,
	}
	query := addQueryFlags(cmd)
	topic := cmd.Flags().StringP("topic", "t", "", "the topic (required)")
	must(cmd.MarkFlagRequired("topic"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return printTopicClusters(cmd, query, *topic) }
	return cmd
}

func printTopicClusters(cmd *cobra.Command, query *queryFlags, topic string) error {
	reply, err := ask(cmd.Context(), query, func(ctx context.Context, routes routebookv1.RouteServiceClient) (*routebookv1.GetTopicClustersResponse, error) {
		return routes.GetTopicClusters(ctx, &routebookv1.GetTopicClustersRequest{Topic: topic})
	})
	if err != nil {
		return err
	}
	if query.format.json() {
		return output.JSON(cmd.OutOrStdout(), reply)
	}
	for _, cluster := range reply.GetClusters() {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), output.Safe(cluster)); err != nil {
			return err
		}
	}
	return nil
}
