package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/routebook/routebook/cmd/routebook/internal/output"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

const topicKindPrefix = "TOPIC_KIND_"

func newTopicList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List topics with their clusters and queue counts",
		Args:  cobra.NoArgs,
	}
	query, request := addQueryFlags(cmd), &routebookv1.ListTopicsRequest{}
	flags := cmd.Flags()
	flags.StringVar(&request.Cluster, "cluster", "", "only topics in this cluster")
	flags.StringVar(&request.BrokerName, "name", "", "only topics on the group with this broker name")
	flags.StringVar(&request.Prefix, "prefix", "", "only topics that start with this")
	flags.StringVar(&request.Contains, "contains", "", "only topics that contain this, in any letter case")
	flags.BoolVar(&request.Unwritable, "unwritable", false, "only topics with no writable queue")
	kind := addChoice(cmd, "kind", "", "", "only topics of this kind", "user", "retry", "dead_letter", "system")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request.Kind = routebookv1.TopicKind(routebookv1.TopicKind_value[topicKindPrefix+strings.ToUpper(kind.value)])
		reply, err := askAllPages(cmd.Context(), query, func(ctx context.Context, routes routebookv1.RouteServiceClient, token string) (*routebookv1.ListTopicsResponse, error) {
			request.PageToken = token
			return routes.ListTopics(ctx, request)
		})
		if err != nil {
			return err
		}
		if query.format.json() {
			return output.JSON(cmd.OutOrStdout(), reply)
		}
		table := output.NewTable(cmd.OutOrStdout(), "TOPIC", "KIND", "CLUSTERS", "GROUPS", "READ", "WRITE", "WRITABLE")
		for _, topic := range reply.GetTopics() {
			table.Row(topic.GetName(), kindWord(topic.GetKind()),
				strings.Join(topic.GetClusters(), ","), topic.GetGroupCount(),
				topic.GetReadQueues(), topic.GetWriteQueues(), topic.GetWritableQueues())
		}
		return table.Flush()
	}
	return cmd
}
