package e2e

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/test/internal/proc"
)

// wantAnswer runs a command that must exit with code, and print text that matches pattern.
func wantAnswer(t *testing.T, code int, pattern string, args ...string) {
	t.Helper()
	if got := run(t, args...); got.ExitCode != code || !regexp.MustCompile(pattern).MatchString(got.Stdout) {
		t.Errorf("%v exited with %d, want %d and %q:\n%s%s", args, got.ExitCode, code, pattern, got.Stdout, got.Stderr)
	}
}

func TestDrainOutlastsANewTopicAndAReconnectAndKeepsWhatWasDeclared(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	n, brokers := "-n="+node.GRPCAddr, pb.NewBrokerServiceClient(dial(t, node))
	topics := []*pb.TopicConfig{
		{Name: "orders", ReadQueues: 4, WriteQueues: 4},
		{Name: "logs", ReadQueues: 4, WriteQueues: 4, Perm: new(uint32(4))},
		{Name: "added", ReadQueues: 4, WriteQueues: 4},
	}
	var stream pb.BrokerService_HeartbeatClient
	send := func(request *pb.HeartbeatRequest) {
		must(t, stream.Send(request))
		for acked := false; !acked; {
			reply, err := stream.Recv()
			must(t, err)
			acked = reply.GetAck() != nil
		}
	}
	connect := func(topics []*pb.TopicConfig) {
		var err error
		stream, err = brokers.Heartbeat(deadline(t))
		must(t, err)
		send(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Registration{Registration: &pb.Registration{
			Broker: &pb.Broker{Cluster: "east", BrokerName: "b1", BrokerId: new(int64(0)), Address: "127.0.0.1:10911"},
			Topics: topics, Timeout: durationpb.New(patience),
		}}})
	}
	wantUnwritable := func(names ...string) {
		t.Helper()
		wantAnswer(t, 0, `WRITABLE\n`+strings.Join(names, ` .*\n`)+` .*\n$`, "topic", "list", "--unwritable", n)
	}

	connect(topics[:2])
	wantAnswer(t, 1, `^$`, "drain", "b1", n)
	wantUnwritable("logs")
	succeed(t, "drain", "b1", "--force", n)
	wantUnwritable("logs", "orders")

	send(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Update{Update: &pb.TopicUpdate{Put: topics[2:]}}})
	wantUnwritable("added", "logs", "orders")

	must(t, stream.CloseSend())
	var err error
	for err == nil {
		_, err = stream.Recv()
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	wantAnswer(t, 0, `b1 +no `, "drains", n)
	connect(topics)
	wantUnwritable("added", "logs", "orders")

	succeed(t, "undrain", "b1", n)
	wantUnwritable("logs")
}

func TestDiffNamesABrokerThatOneNodeLacksUntilItGetsThrough(t *testing.T) {
	t.Parallel()
	first, second := startNode(t), startNode(t, "--max-brokers", "1")
	both := "-n=" + first.GRPCAddr + ";" + second.GRPCAddr
	announce(t, first, "east", "b1", "127.0.0.1:10911", "--topic", "orders", both)
	await(t, second.Stderr, "joined", "b1")
	await(t, first.Stderr, "joined", "b1")
	wantAnswer(t, 0, "agree", "diff", both)

	announce(t, first, "east", "b2", "127.0.0.1:10921", "--topic", "orders", both)
	wantAnswer(t, 1, `^group b2\n +`+first.GRPCAddr+` .*0=127.0.0.1:10921\n +`+second.GRPCAddr+` +absent\n1 difference`, "diff", first.GRPCAddr, second.GRPCAddr)

	second.Kill()
	wantAnswer(t, 1, `^$`, "diff", both)
	second.Config.Args = []string{"--data-dir="}
	must(t, second.Restart(deadline(t)))
	await(t, second.Stderr, "joined")
	await(t, second.Stderr, "joined")
	wantAnswer(t, 0, "agree", "diff", both)
}

func TestExplainTellsSixCausesApart(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	n := "-n=" + node.GRPCAddr
	explain := func(topic string, want pb.Diagnosis, sentence string) {
		t.Helper()
		wantAnswer(t, 1, sentence, "topic", "explain", topic, n)
		wantAnswer(t, 1, `"findings": \[\s*{\s*"diagnosis": "`+want.String()+`",\n.*\s*}\s*]`, "topic", "explain", topic, n, "-o=json")
	}
	die := func(broker *proc.Process, address string) {
		broker.Kill()
		await(t, node.Stderr, `"left"`, address)
	}
	explain("orders", pb.Diagnosis_DIAGNOSIS_EMPTY_REGISTRY, "No broker is registered")

	master := announce(t, node, "east", "b1", "127.0.0.1:10911", "--topic", "orders,shop%carts", "--state-version", "5")
	wantAnswer(t, 0, "8 writable queues", "topic", "explain", "orders", n)
	explain("ordres", pb.Diagnosis_DIAGNOSIS_UNKNOWN_TOPIC, `Did you mean "orders"`)
	explain("carts", pb.Diagnosis_DIAGNOSIS_UNKNOWN_TOPIC, `Did you mean "shop%carts"`)

	succeed(t, "drain", "b1", "--force", "--reason", "disk swap", n)
	explain("orders", pb.Diagnosis_DIAGNOSIS_DRAINED, `east/b1 .*drained.*disk swap`)
	succeed(t, "undrain", "b1", n)

	standby := start(t, "announce", n, "--cluster=east", "--name=b1", "--id=0", "--address=127.0.0.1:10921", "--state-version=4", "--topic=refunds")
	await(t, standby.Stderr, "standby")
	explain("refunds", pb.Diagnosis_DIAGNOSIS_STANDBY, `127.0.0.1:10921 .*standby`)
	die(standby, "127.0.0.1:10921")

	slave := announce(t, node, "east", "b1", "127.0.0.1:10931", "--id", "1")
	die(master, "127.0.0.1:10911")
	explain("orders", pb.Diagnosis_DIAGNOSIS_NO_MASTER, `east/b1 has no master.*127.0.0.1:10911`)

	announce(t, node, "east", "b2", "127.0.0.1:10941")
	die(slave, "127.0.0.1:10931")
	explain("orders", pb.Diagnosis_DIAGNOSIS_BROKER_LEFT, `east/b1/1 at 127.0.0.1:10931 .*\d\d:\d\d:\d\d UTC.*connection closed`)
}

func TestEvictEndsTheSidecar(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	sidecar := announce(t, node, "east", "b1", "127.0.0.1:10911", "--topic", "orders")
	wantAnswer(t, 0, "evicted", "broker", "evict", "east", "127.0.0.1:10911", "-n", node.GRPCAddr)
	wantAnswer(t, 1, "unregistered", "topic", "explain", "orders", "-n", node.GRPCAddr)
	if code, err := sidecar.Wait(deadline(t)); err != nil || code != 1 {
		t.Errorf("the sidecar ended with %d, %v; want 1", code, err)
	}
}
