//go:build fleet

package fleet

import (
	"context"
	"crypto/rand"
	"testing"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
)

// written sums the values that have been stored since a revision.
func (s *store) written(since int64) (bytes int) {
	keys, _ := s.list("")
	for _, kv := range keys {
		if kv.ModRevision > since {
			bytes += len(kv.Value)
		}
	}
	return bytes
}

func TestALargeTableAppearsWholeAndOneNewTopicDoesNotRewriteIt(t *testing.T) {
	const topics = 100_000
	f := startFleet(t)
	// A count is of one state, so any part of the table would show in it.
	awaitTopics := func(before, after uint32) {
		t.Helper()
		eventually(t, func(context.Context) (err error) {
			for _, n := range f.nodes {
				if got := n.status().GetCounts().GetTopics(); got == before {
					err = expect(nil, false, "%s still has %d topics", n.GRPCAddr, got)
				} else if got != after {
					t.Fatalf("%s has %d topics, which is neither %d nor %d", n.GRPCAddr, got, before, after)
				}
			}
			return err
		})
	}
	big := announce(t, f.nodes[0].GRPCAddr, identity("big", 0))
	awaitTopics(0, 1)
	start := f.revision()
	// Random names do not compress, so the table needs several of etcd's requests.
	names := make([]string, topics-1)
	for i := range names {
		names[i] = rand.Text() + rand.Text()
	}
	must(t, big.UpdateTopics(table(names...), nil))
	awaitTopics(1, topics)
	whole, uploaded := f.written(start), f.revision()
	if whole < 2<<20 {
		t.Fatalf("the table took only %d bytes, which one request could hold", whole)
	}
	parts, _ := f.list("chunks/")
	record, _ := f.list("groups/big")
	for _, part := range parts {
		if part.CreateRevision >= record[0].ModRevision {
			t.Fatalf("%s came after the record that makes it visible", part.Key)
		}
	}

	must(t, big.UpdateTopics(table("one-more"), nil))
	awaitTopics(topics, topics+1)
	if change := f.written(uploaded); change > whole/20 {
		t.Errorf("one topic wrote %d bytes, and the whole table %d", change, whole)
	} else {
		t.Logf("one topic wrote %d bytes, and the whole table %d", change, whole)
	}
	converge(t, append(f.nodes, f.addNode())...)
}

func TestPingsAndUnchangedRegistrationsWriteNothing(t *testing.T) {
	f := startFleet(t, "--etcd-node-ttl=10m")
	stream, err := f.nodes[0].Heartbeat(deadline(t))
	must(t, err)
	exchange := func(request *pb.HeartbeatRequest) {
		must(t, stream.Send(request))
		for response := (*pb.HeartbeatResponse)(nil); response.GetAck() == nil; {
			response, err = stream.Recv()
			must(t, err)
		}
	}
	stock := []*wire.Client{f.nodes[0].remoting(), f.nodes[1].remoting(), f.nodes[2].remoting()}
	repeatAll := func() {
		exchange(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Registration{Registration: registration(identity("b1", 0), longTimeout)}})
		exchange(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Ping{Ping: &pb.Ping{}}})
		f.nodes[1].lease(registration(identity("leased", 0), longTimeout))
		for _, conn := range stock {
			for _, code := range []int32{wire.RegisterBroker, wire.BrokerHeartbeat, wire.QueryDataVersion} {
				stockCall(t, conn, code, "stock")
			}
		}
	}
	repeatAll()
	for _, n := range f.nodes {
		n.awaitHolders("stock", f.nodes...)
	}
	awaitRoute(t, "b1 leased stock", f.nodes...)

	before := f.revision()
	for range 50 {
		repeatAll()
	}
	must(t, expect(nil, f.revision() == before, "etcd has a new revision"))
	// A node that stops first publishes all that it has, and then removes its own key.
	for _, n := range f.nodes {
		must(t, n.Stop(deadline(t)))
	}
	keys, _ := f.list("")
	for _, kv := range keys {
		if kv.ModRevision > before {
			t.Errorf("%s was written: %s", kv.Key, kv.Value)
		}
	}
}

func TestUnusedTablesAndEmptyGroupsAreSwept(t *testing.T) {
	f := startFleet(t, shortTTL)
	announce(t, f.nodes[0].GRPCAddr, identity("kept", 0))
	tableOfGone := numbered("topic-", 5000)
	gone := announce(t, f.nodes[1].GRPCAddr, identity("gone", 0), tableOfGone...)
	awaitRoute(t, "gone kept", f.nodes...)
	f.awaitKeys("tables/", 2)
	gone.Close()
	for _, folder := range []string{"groups/", "tables/", "chunks/"} {
		f.awaitKeys(folder, 1)
	}
	awaitRoute(t, "kept", f.nodes...)

	// The node must not believe that etcd still has the table.
	announce(t, f.nodes[1].GRPCAddr, identity("gone", 0), tableOfGone...)
	awaitRoute(t, "gone kept", append(f.nodes, f.addNode())...)
}
