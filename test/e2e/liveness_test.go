//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/test/internal/proc"
)

// neverExpires is longer than patience, so no expiry can explain what a test sees.
const neverExpires = "10m"

// watchOrders starts `routebook watch` and returns once it has printed the current route.
func watchOrders(t *testing.T, node *proc.Node) *proc.Process {
	t.Helper()
	watch := start(t, "watch", "orders", "-n", node.GRPCAddr)
	await(t, watch.Stdout, "orders", "broker-a=")
	return watch
}

func wantMetric(t *testing.T, node *proc.Node, line string) {
	t.Helper()
	if _, metrics := get(t, node, "/metrics"); !strings.Contains(metrics, line+"\n") {
		t.Errorf("/metrics lacks %s:\n%s", line, metrics)
	}
}

func TestG3KilledAnnouncerLeavesAWatchWithoutWaitingForItsTimeout(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	victim := announce(t, node, "east", "broker-a", "127.0.0.1:10911", "--topic", "orders", "--timeout", neverExpires)
	announce(t, node, "west", "broker-b", "127.0.0.1:10921", "--topic", "orders", "--timeout", neverExpires)
	watch := watchOrders(t, node)

	victim.Kill()
	if line := await(t, watch.Stdout, "orders"); strings.Contains(line, "broker-a") || !strings.Contains(line, "broker-b=") {
		t.Errorf("the watch printed %q, want a route with broker-b alone", line)
	}
	wantMetric(t, node, `routebook_broker_removals_total{cause="closed"} 1`)
}

func TestG3FrozenAnnouncerExpiresAndReturnsWhenThawed(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	victim := announce(t, node, "east", "broker-a", "127.0.0.1:10911", "--topic", "orders", "--timeout", "2s")
	watch := watchOrders(t, node)

	must(t, victim.Signal(syscall.SIGSTOP))
	await(t, watch.Stdout, "orders", "no route")
	await(t, node.Stderr, "broker-a", "silent")

	must(t, victim.Signal(syscall.SIGCONT))
	await(t, watch.Stdout, "orders", "broker-a=")
}

func TestG4FrozenNodeRemovesOnlyTheBrokerThatIsReallySilent(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	node := startNode(t)
	announce(t, node, "east", "broker-a", "127.0.0.1:10911", "--topic", "orders", "--timeout", timeout.String())
	silent := announce(t, node, "west", "broker-b", "127.0.0.1:10921", "--topic", "orders", "--timeout", timeout.String())
	steady := holdStream(t, node, "broker-c", timeout)
	watch := watchOrders(t, node)

	must(t, node.Signal(syscall.SIGSTOP))
	must(t, silent.Signal(syscall.SIGSTOP))
	time.Sleep(timeout + timeout/2) // By now the announcer has given up on an ack, and is redialling.
	// broker-c stays quiet across the thaw: a ping waiting in the socket would save it without the stall rule.
	must(t, node.Signal(syscall.SIGCONT))
	await(t, node.Stderr, `"event":"stalled"`)
	go pingUntilClosed(steady, timeout/10)

	_, err := watch.Stdout.WaitFor(deadline(t), func(line string) bool { return !strings.Contains(line, "broker-b") })
	must(t, err)
	for line := range strings.Lines(watch.Stdout.String()) {
		if !proc.Containing("broker-a=", "broker-c=")(line) {
			t.Errorf("a live broker left the route: %s", line)
		}
	}
}

// holdStream registers a master of orders on a bare stream, which sends no pings of its own.
func holdStream(t *testing.T, node *proc.Node, name string, timeout time.Duration) pb.BrokerService_HeartbeatClient {
	t.Helper()
	stream, err := pb.NewBrokerServiceClient(dial(t, node)).Heartbeat(deadline(t))
	must(t, err)
	must(t, stream.Send(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Registration{Registration: &pb.Registration{
		Broker:  &pb.Broker{Cluster: "east", BrokerName: name, BrokerId: new(int64(0)), Address: "127.0.0.1:10931"},
		Topics:  []*pb.TopicConfig{{Name: "orders", ReadQueues: 4, WriteQueues: 4}},
		Timeout: durationpb.New(timeout),
	}}}))
	_, err = stream.Recv()
	must(t, err)
	return stream
}

func pingUntilClosed(stream pb.BrokerService_HeartbeatClient, period time.Duration) {
	for stream.Send(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Ping{Ping: &pb.Ping{}}}) == nil {
		time.Sleep(period)
	}
}
