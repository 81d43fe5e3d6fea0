package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/routebook/routebook/client"
	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
	"github.com/routebook/routebook/server"
)

type testNode struct {
	Node
	t    *testing.T
	conn grpc.ClientConnInterface
}

func startNode(t *testing.T, name string, ordered bool) testNode {
	node, err := server.Listen(t.Context(), server.Config{GRPCAddr: "127.0.0.1:0", OrderedTopics: ordered})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- node.Run(t.Context()) }()
	conns, closeAll, err := client.DialAll(t.Context(), client.Config{Nodes: []string{node.GRPCAddr()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		closeAll()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return testNode{NewNode(name, conns[0]), t, conns[0]}
}

func (n testNode) must(_ any, err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func topic(name string, queues, perm uint32) *pb.TopicConfig {
	return &pb.TopicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Perm: &perm}
}

func (n testNode) register(group, id int64, topics ...*pb.TopicConfig) {
	broker := &pb.Broker{Cluster: "east", BrokerName: fmt.Sprint("b", group), BrokerId: &id, Address: fmt.Sprint("127.0.0.1:", 100*group+id)}
	n.must(pb.NewBrokerServiceClient(n.conn).RegisterBroker(n.t.Context(), &pb.RegisterBrokerRequest{Registration: &pb.Registration{Broker: broker, Topics: topics}}))
}

func (n testNode) drain(name string) {
	n.must(pb.NewAdminServiceClient(n.conn).DrainGroup(n.t.Context(), &pb.DrainGroupRequest{BrokerName: name}))
}

func (n testNode) put(namespace, key, value string) {
	n.must(pb.NewAdminServiceClient(n.conn).PutValue(n.t.Context(), &pb.PutValueRequest{Namespace: namespace, Key: key, Value: &value}))
}

func wantDifferences(t *testing.T, sources []Source, want ...string) {
	t.Helper()
	var got []string
	_, err := Run(t.Context(), sources, func(d Difference) {
		text := strings.Join(strings.Fields(d.Kind+" "+d.Name+" "+d.Within), " ")
		for _, side := range d.Sides {
			text += " | " + side.Node + " " + side.Has
		}
		got = append(got, text)
	})
	if err != nil || !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got (%v):\n%s\nwant:\n%s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachDifferenceIsNamedOnce(t *testing.T) {
	x, y, z := startNode(t, "x", true), startNode(t, "y", false), startNode(t, "z", false)
	for _, n := range []testNode{x, y, z} {
		n.register(1, 0, topic("orders", 4, 6), topic("audit", 4, 6))
		n.register(2, 0, topic("orders", 4, 6), topic("audit", 4, 6))
	}
	x.register(1, 1)
	x.drain("b1")
	y.register(2, 0, topic("orders", 4, 4), topic("logs", 1, 6))
	x.register(3, 0, topic("orders", 4, 6), topic("audit", 4, 6))
	y.register(3, 0, topic("orders", 8, 6), topic("audit", 4, 6))
	x.put("n", "empty", "")
	for _, n := range []testNode{x, y, z} {
		n.put("n", "long", strings.Repeat("v", 200)+n.Name())
	}
	wantDifferences(t, []Source{x, y, z},
		"setting ordered-topics | x on | y off | z off",
		"group b1 | x cluster east, 0=127.0.0.1:100, 1=127.0.0.1:101 | y cluster east, 0=127.0.0.1:100 |",
		"group b3 | x cluster east, 0=127.0.0.1:300 | y cluster east, 0=127.0.0.1:300 | z absent",
		"drain b1 | x drained | y absent | z absent",
		`value empty n | x "" | y absent | z absent`,
		"value long n",
		"queues audit b2 | x 4 read, 4 write, perm 6 | y absent | z 4 read",
		"topic logs | x absent | y routed | z absent",
		"queues orders b2 | x 4 read, 4 write, perm 6 | y 4 read, 4 write, perm 4",
		"queues orders b3 | x 4 read, 4 write, perm 6 | y 8 read, 8 write, perm 6",
	)
}

type statusOnly struct{ Node }

func (statusOnly) Groups(context.Context) ([]*pb.BrokerGroup, error) {
	return nil, fmt.Errorf("asked for more than its status")
}

func TestEqualDigestsEndItEarly(t *testing.T) {
	x, y := startNode(t, "x", false), startNode(t, "y", false)
	x.register(1, 0, topic("orders", 4, 6))
	y.register(1, 0, topic("orders", 4, 6))
	wantDifferences(t, []Source{x, statusOnly{y}})
}

func TestWhatNoRouteShowsIsStillADifference(t *testing.T) {
	x, y := startNode(t, "x", false), startNode(t, "y", false)
	x.register(1, 0, topic("orders", 4, 6))
	y.register(1, 0, topic("orders", 4, 4))
	x.drain("b1")
	y.drain("b1")
	wantDifferences(t, []Source{x, y}, "digest")
}

func TestTheLastOfManyPagesAndBatchesIsCompared(t *testing.T) {
	x, y := startNode(t, "x", false), startNode(t, "y", false)
	var topics []*pb.TopicConfig
	for i := range 2100 { // Long names, so that a batch does not fit in one reply.
		topics = append(topics, topic(fmt.Sprintf("%0500d", i), 4, 6))
	}
	x.register(1, 0, topics...)
	topics[999].ReadQueues = 1
	y.register(1, 0, topics[:2099]...)
	wantDifferences(t, []Source{x, y}, "queues "+topics[999].GetName(), "topic "+topics[2099].GetName())
}

func TestASourceThatIsNoNodeIsComparedOnWhatItCanTell(t *testing.T) {
	x, y := startNode(t, "x", true), startNode(t, "y", true)
	x.register(1, 0, topic("orders", 4, 6))
	y.register(1, 0, topic("orders", 4, 6))
	y.drain("b1")
	y.put(registry.OrderNamespace, "orders", "b1:4")
	y.put("unlisted", "k", "v")
	x.put("n", "k", "v")
	wantDifferences(t, []Source{x, struct{ Source }{y}},
		"value orders "+registry.OrderNamespace, "value k n", "order orders", "queues orders b1 | x 4 read, 4 write, perm 6 | y 4 read, 4 write, perm 4")
}
