//go:build interop

package languages_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/routebook/routebook/gen/routebook/v1"
)

func TestExampleProducerFollowsABrokerInAnotherLanguage(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, other string) {
		n := startNode(t)
		producer := startProducer(t, other, n.GRPCAddr)
		producer.says("watching")
		broker := startBroker(t, language, n.GRPCAddr)
		producer.says("send to broker-a queue", address)

		t.Log("a drained group is not picked")
		_, err := n.DrainGroup(deadline(t), &pb.DrainGroupRequest{BrokerName: "broker-a"})
		must(t, err)
		producer.says("no writable queue")
		_, err = n.UndrainGroup(deadline(t), &pb.UndrainGroupRequest{BrokerName: "broker-a"})
		must(t, err)
		producer.says("send to broker-a queue", address)

		t.Log("the producer keeps its route while the node is away")
		n.Kill()
		broker.says("redialing")
		producer.says("redialing")
		if pick := producer.nextPick(); !strings.HasSuffix(pick, address) {
			t.Fatalf("without a node the producer said %q", pick)
		}

		t.Log("both come back to the restarted node")
		must(t, n.Restart(deadline(t)))
		broker.says("registered")
		producer.says("watching")
		producer.says("send to broker-a queue", address)

		t.Log("a killed broker leaves the route")
		broker.Kill()
		producer.says("no writable queue")
		n.awaitNoRoute(t)
	})
}

func TestExampleProducerMovesToAnotherNode(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, other string) {
		first, second := startNode(t), startNode(t)
		broker := startBroker(t, language, first.GRPCAddr, second.GRPCAddr)
		producer := startProducer(t, other, first.GRPCAddr, second.GRPCAddr)
		broker.says(second.GRPCAddr, "registered")
		producer.says("send to broker-a queue", address)

		first.Kill()
		producer.says(second.GRPCAddr, "watching")
		producer.says("send to broker-a queue", address)
		broker.Kill()
		producer.says("no writable queue")
	})
}

func TestExampleEvictedBrokerStopsForGood(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, _ string) {
		n := startNode(t)
		broker := startBroker(t, language, n.GRPCAddr)
		for evicted := false; !evicted; { // on a starved machine it may be between two streams
			broker.says("registered")
			reply, err := n.UnregisterBroker(deadline(t), &pb.UnregisterBrokerRequest{Cluster: cluster, Address: address})
			must(t, err)
			evicted = reply.GetRemoved()
		}
		broker.stopsFor("FAILED_PRECONDITION")
		n.awaitNoRoute(t)
	})
}

func TestExampleSupersededBrokerStopsForGood(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, other string) {
		n := startNode(t)
		broker := startBroker(t, language, n.GRPCAddr)
		broker.says("registered")
		startBroker(t, other, n.GRPCAddr).says("registered")
		broker.stopsFor("ABORTED")
	})
}

func TestExampleBrokerRedialsWhenItsOwnStreamTookOver(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, _ string) {
		n := startNode(t)
		broker := startBroker(t, language, n.GRPCAddr, n.GRPCAddr)
		broker.says("redialing: ABORTED")
		broker.says("registered")
	})
}

func TestExampleRefusedRequestIsNotRepeated(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, _ string) {
		n := startNode(t)
		tooLong := strings.Repeat("x", 5000)
		startExample(t, language, "broker", n.GRPCAddr, "broker-a", address, tooLong).stopsFor("INVALID_ARGUMENT")
		startExample(t, language, "producer", n.GRPCAddr, tooLong).stopsFor("INVALID_ARGUMENT")
	})
}

func TestExampleBrokerKeepsItsStreamToAFrozenNode(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language, _ string) {
		n := startNode(t)
		broker := startBroker(t, language, n.GRPCAddr)
		broker.says("registered")
		must(t, n.Signal(syscall.SIGSTOP))
		broker.says("redialing: the ack is late")
		must(t, n.Signal(syscall.SIGCONT))
		broker.says("registered")

		history, err := n.ListEvents(deadline(t), &pb.ListEventsRequest{})
		must(t, err)
		for _, event := range history.GetEvents() {
			if event.GetKind() == pb.EventKind_EVENT_KIND_LEFT && strings.Contains(event.GetMessage(), "closed") {
				t.Errorf("the broker closed its old stream too soon: %s", event.GetMessage())
			}
		}
	})
}

func (n node) awaitNoRoute(t *testing.T) {
	t.Helper()
	for ctx := deadline(t); ; time.Sleep(20 * time.Millisecond) {
		_, err := n.GetRoute(ctx, &pb.GetRouteRequest{Topic: topic})
		if status.Code(err) == codes.NotFound {
			return
		}
		must(t, err)
	}
}
