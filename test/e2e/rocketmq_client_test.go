package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

func TestRocketMQsGoClientReadsRoutes(t *testing.T) {
	rlog.SetLogLevel("fatal") // It logs to standard error, and writes no file.
	node := startNode(t)
	announce(t, node, "east", "a", "127.0.0.1:10911", "--topic", "orders:2", "--topic", "audit:1")
	announce(t, node, "west", "b", "127.0.0.1:10921", "--topic", "orders:1", "--topic", "audit:1")

	client, err := admin.NewAdmin(admin.WithResolver(primitive.NewPassthroughResolver([]string{node.RemotingAddr})))
	must(t, err)
	defer client.Close()
	expectQueues := func(topic, want string) {
		t.Helper()
		queues, err := client.FetchPublishMessageQueues(deadline(t), topic)
		must(t, err)
		var names []string
		for _, queue := range queues {
			names = append(names, fmt.Sprintf("%s/%d", queue.BrokerName, queue.QueueId))
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); got != want {
			t.Fatalf("the client would send to %q, want %q", got, want)
		}
	}
	expectQueues("orders", "a/0 a/1 b/0")

	succeed(t, "drain", "-n", node.GRPCAddr, "a")
	expectQueues("audit", "b/0") // The client keeps the route of orders.

	topics, err := client.FetchAllTopicList(deadline(t))
	must(t, err)
	if !slices.Equal(topics.TopicList, []string{"audit", "orders"}) {
		t.Errorf("the client lists %q", topics.TopicList)
	}
	if _, err := client.FetchPublishMessageQueues(deadline(t), "absent"); err == nil || !strings.Contains(err.Error(), "topic not exist") {
		t.Errorf("for an absent topic the client says %v", err)
	}
}
