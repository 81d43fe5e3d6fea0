//go:build fleet

package fleet

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/test/internal/etcd"
	"github.com/routebook/routebook/test/internal/proc"
)

func expectEqual(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// testdata/v1.txt has a key and its quoted value on each line. It never changes: a new format gets a new file.
func TestVersion1LoadsWhole(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	fixture, err := os.ReadFile("testdata/v1.txt")
	must(t, err)
	for line := range strings.Lines(string(fixture)) {
		key, quoted, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, err := strconv.Unquote(quoted)
		must(t, err)
		s.do(clientv3.OpPut(prefix+key, value))
	}
	loaded := s.revision()
	n, ctx := s.addNode("--etcd-node-ttl=10m"), deadline(t)

	n.expectSettings("absent:upgrade", "stock:disk", "ns/a/b=é\n", "ns/empty=")
	drains, err := n.ListDrains(ctx, &pb.ListDrainsRequest{})
	d := drains.GetDrains()[0]
	must(t, expect(err, d.GetUntilRestart() && d.GetDrainedBy() == "127.0.0.1:60182" && d.GetDrainedAt().GetSeconds() == 1798232126, "the drain is %v", d))
	must(t, n.routes(ctx, "full headless* stock*"))

	static, err := n.GetRoute(ctx, &pb.GetRouteRequest{Topic: "static"})
	must(t, err)
	expectEqual(t, static.GetRoute().GetQueues()[0], &pb.QueueData{
		BrokerName: "full", ReadQueues: 2, WriteQueues: 1, Perm: 4, SysFlag: 3, MasterAddress: "127.0.0.1:46369",
		Mapping: &pb.StaticMapping{Scope: "global", TotalQueues: 2, Epoch: 5, Dirty: true, QueueIds: map[int32]int32{0: 1}},
	})

	listed, err := n.ListBrokers(ctx, &pb.ListBrokersRequest{})
	must(t, err)
	var brokers []string
	for _, b := range listed.GetBrokers() {
		brokers = append(brokers, fmt.Sprintln(b.GetBroker().GetBrokerName(), b.GetBroker().GetBrokerId(), b.GetHold(), b.GetStandby(), b.GetTopicCount(), b.GetNodes()))
		if b.GetBroker().GetAddress() == "127.0.0.1:46369" {
			expectEqual(t, b.GetBroker(), &pb.Broker{
				Cluster: cluster, BrokerName: "full", BrokerId: new(int64(0)), Address: "127.0.0.1:46369", HaAddress: "127.0.0.1:10912",
				Zone: "east", FilterServers: []string{"127.0.0.1:10913"}, CanActAsMaster: true, Version: "1.2.3",
			})
			expectEqual(t, b.GetDataVersion(), &pb.DataVersion{Counter: 7, TimestampMs: 1750000000000, StateVersion: 2})
			must(t, expect(nil, b.GetTimeout().AsDuration() == 10*time.Minute && b.GetPeerAddress() == "127.0.0.1:60182" &&
				b.GetRegisteredAt().AsTime().Equal(time.Unix(1798232125, 739699791)), "the master is %v", b))
		}
	}
	want := []string{
		"full 0 HOLD_LEASE false 2 [node-a]\n", "full 0 HOLD_LEASE true 1 [node-a]\n",
		"headless 1 HOLD_STREAM false 1 [node-b]\n", "stock 0 HOLD_REMOTING false 2 [node-a node-b]\n",
	}
	slices.Sort(brokers)
	must(t, expect(nil, slices.Equal(brokers, want), "the brokers are %q", brokers))
	expectOutput(t, run(t, "topic", "explain", topic, "-n", n.GRPCAddr), 0, "127.0.0.1:9184")

	must(t, n.Stop(ctx))
	must(t, expect(nil, s.written(loaded) == 0 && !strings.Contains(n.Stderr.String(), "cannot be read"), "the node rewrote or ignored a key"))
}

func TestANewerFormatStopsANodeWithoutAWrite(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	running := s.addNode()
	s.do(clientv3.OpPut(prefix+"format", "2"))
	code, err := running.Wait(deadline(t))
	must(t, err)
	expectOutput(t, proc.Result{ExitCode: code, Stderr: running.Stderr.String()}, 1, `format is "2"`, "run a newer routebook")

	s.awaitKeys("nodes/", 0)
	folder := launch(t, "--data-dir=data")
	folder.put("a", "1")
	must(t, folder.Stop(deadline(t)))
	before := s.revision()
	expectOutput(t, run(t, "serve", s.flag()), 1, `format is "2"`)
	expectOutput(t, run(t, "etcd", "import", s.flag(), "--data-dir", folder.Config.Dir+"/data"), 1, `format is "2"`)
	must(t, expect(nil, s.revision() == before, "etcd has a new revision"))
}
