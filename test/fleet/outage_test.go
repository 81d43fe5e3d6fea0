//go:build fleet

package fleet

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/internal/etcd"
)

func expectUnavailable(t *testing.T, errs ...error) {
	t.Helper()
	for i, err := range errs {
		if status.Code(err) != codes.Unavailable {
			t.Errorf("call %d got %v, want UNAVAILABLE", i, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestReadsGoOnWithoutEtcdsLeaderOrItsQuorum(t *testing.T) {
	f := startFleet(t)
	announce(t, f.nodes[0].GRPCAddr, identity("b1", 0))
	leaving := announce(t, f.nodes[1].GRPCAddr, identity("leaving", 0))
	expectNoLoss := f.watchAll("b1 leaving")

	leader, err := f.Leader(deadline(t), f.client)
	must(t, err)
	leader.Kill()
	for _, n := range f.nodes {
		must(t, n.routes(deadline(t), "b1 leaving"))
	}
	announce(t, f.nodes[1].GRPCAddr, identity("b2", 0))
	f.nodes[2].put("a", "1")
	awaitRoute(t, "b1 b2 leaving", f.nodes...)

	successor, err := f.Leader(deadline(t), f.client)
	must(t, err)
	successor.Kill()
	for _, n := range f.nodes {
		n.awaitStorageError("etcd at")
	}
	leaving.Close()
	announce(t, f.nodes[2].GRPCAddr, identity("b3", 0))
	for i, route := range []string{"b1 b2 leaving", "b1 b2", "b1 b2 b3 leaving"} {
		n := f.nodes[i]
		eventually(t, func(ctx context.Context) error { return n.routes(ctx, route) })
		n.expectSettings("ns/a=1")
	}
	// A write that is refused in an outage may yet be applied, so these would change nothing.
	expectUnavailable(t,
		errorOf(f.nodes[0].UndrainGroup(deadline(t), &pb.UndrainGroupRequest{BrokerName: "b1"})),
		errorOf(f.nodes[0].PutValue(deadline(t), &pb.PutValueRequest{Namespace: "ns", Key: "a", Value: new("1")})))

	f.revive(leader, successor)
	expectNoLoss("b1 b2 b3", "b1")
	converge(t, f.nodes...)
}

func TestANodeThatWasCutOffCatchesUpAfterACompaction(t *testing.T) {
	f := startFleet(t)
	link := startRelay(t, f.Members[0].Addr)
	cutOff := launch(t, "--etcd=http://"+link.Addr(), shortTTL).awaitReady()
	all := append([]*node{cutOff}, f.nodes...)
	leaving := announce(t, f.nodes[0].GRPCAddr, identity("leaving", 0))
	announce(t, cutOff.GRPCAddr, identity("own", 0))
	f.nodes[0].put("old", "1")
	awaitRoute(t, "leaving own", all...)
	w := watch(t, cutOff.GRPCAddr, "leaving own")

	restore := link.Blacken()
	link.Cut()
	leaving.Close()
	announce(t, f.nodes[1].GRPCAddr, identity("new", 0))
	f.nodes[0].put("new", "1")
	f.do(clientv3.OpDelete(prefix + "values/ns/old"))
	awaitRoute(t, "new own", f.nodes...)
	f.awaitKeys("nodes/"+cutOff.status().GetNode(), 0)
	eventually(t, func(ctx context.Context) error { return f.Compact(ctx, f.client) })
	must(t, cutOff.routes(deadline(t), "leaving own"))

	restore()
	awaitRoute(t, "new own", all...)
	cutOff.expectSettings("ns/new=1")
	f.nodes[0].awaitMoveFrom("", 2)
	expectKept(t, w.await(t, "new own"), "own")
}

func TestOthersDropTheBrokersOfANodeThatIsCutOffUntilItReturns(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	link := startRelay(t, s.Members[0].Addr)
	cutOff, other := launch(t, "--etcd=http://"+link.Addr(), shortTTL), s.addNode()
	announceBriefly(t, cutOff.GRPCAddr, "b1")
	awaitRoute(t, "b1", cutOff, other)
	restore := link.Blacken()
	awaitRoute(t, "", other)
	eventually(t, func(ctx context.Context) error { return cutOff.routes(ctx, "b1") })
	restore()
	awaitRoute(t, "b1", cutOff, other)
}

func TestTheFirstNodeBackFromAnOutageWaitsForTheOthers(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	firstLink, lastLink := startRelay(t, s.Members[0].Addr), startRelay(t, s.Members[0].Addr)
	first, last := launch(t, "--etcd=http://"+firstLink.Addr(), "--etcd-node-ttl=10m"), launch(t, "--etcd=http://"+lastLink.Addr(), shortTTL)
	announceBriefly(t, last.GRPCAddr, "b1")
	awaitRoute(t, "b1", first, last)

	restoreFirst, restoreLast := firstLink.Blacken(), lastLink.Blacken()
	first.awaitStorageError()
	s.awaitKeys("nodes/"+last.status().GetNode(), 0)
	restoreFirst()
	first.awaitReady()
	// Once this one has timed out, so would b1 have.
	first.lease(registration(identity("witness", 0), briefTimeout))
	eventually(t, func(ctx context.Context) error {
		reply, err := first.ListBrokers(ctx, &pb.ListBrokersRequest{BrokerName: "witness"})
		return expect(err, len(reply.GetBrokers()) == 0, "the witness is still there")
	})
	must(t, first.routes(deadline(t), "b1"))
	restoreLast()
	awaitRoute(t, "b1", first, last)
}

func TestTheBrokersOfANodeThatDiedInAnOutageLeaveAfterIt(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	link := startRelay(t, s.Members[0].Addr)
	survivor, doomed := launch(t, "--etcd=http://"+link.Addr(), shortTTL), s.addNode(shortTTL)
	announceBriefly(t, doomed.GRPCAddr, "b1")
	awaitRoute(t, "b1", survivor, doomed)
	restore := link.Blacken()
	survivor.awaitStorageError()
	doomed.Kill()
	s.awaitKeys("nodes/", 0)
	restore()
	awaitRoute(t, "", survivor)
}

func TestANodeThatStartsWhileEtcdIsDownNeverSaysNotFound(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	n := s.addNode()
	n.put("a", "1")
	n.drain(&pb.DrainGroupRequest{BrokerName: "b1"})
	s.Members[0].Kill()
	must(t, n.Restart(deadline(t)))
	n.awaitStorageError("connection refused")
	announce(t, n.GRPCAddr, identity("b1", 0))

	ctx := deadline(t)
	expectUnavailable(t,
		errorOf(n.GetValue(ctx, &pb.GetValueRequest{Namespace: "ns", Key: "a"})),
		errorOf(n.ListValues(ctx, &pb.ListValuesRequest{})),
		errorOf(n.ListDrains(ctx, &pb.ListDrainsRequest{})),
		errorOf(n.DeleteValue(ctx, &pb.DeleteValueRequest{Namespace: "ns", Key: "a"})),
		errorOf(n.GetRoute(ctx, &pb.GetRouteRequest{Topic: topic})))
	for _, path := range []string{"/readyz", "/v1/drains", "/v1/kv", "/v1/kv/ns/a", "/v1/topics/orders/route"} {
		response, err := http.Get("http://" + n.HTTPAddr + path)
		must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("%s answered %s", path, response.Status)
		}
	}
	for _, code := range []int32{wire.GetKVConfig, wire.GetKVList, wire.WipeWritePerm} {
		reply, err := n.remoting().Call(ctx, wire.Frame{Header: wire.Header{Code: code, Fields: wire.Fields{
			{Key: "namespace", Value: "ns"}, {Key: "key", Value: "a"}, {Key: "brokerName", Value: "b2"},
		}}})
		must(t, expect(err, reply.Code == wire.SystemError && strings.Contains(reply.Remark, "not ready"), "request %d got %+v", code, reply.Header))
	}

	s.revive(s.Members...)
	awaitRoute(t, "b1*", n, s.addNode())
	n.expectSettings("b1:", "ns/a=1")
}

func TestNodesFollowEtcdBackToABackup(t *testing.T) {
	for name, writesBeforeNodesReturn := range map[string]int{"at a lower revision": 0, "that has passed their revision again": 60} {
		t.Run(name, func(t *testing.T) {
			s := startEtcd(t, etcd.Config{})
			member, link := s.Members[0], startRelay(t, s.Members[0].Addr)
			nodes := []*node{launch(t, "--etcd=http://"+link.Addr()).awaitReady(), launch(t, "--etcd=http://"+link.Addr()).awaitReady()}
			leaving := announce(t, nodes[0].GRPCAddr, identity("leaving", 0))
			nodes[0].put("a", "in the backup")
			awaitRoute(t, "leaving", nodes...)
			backup := filepath.Join(t.TempDir(), "backup")
			member.Kill()
			must(t, os.CopyFS(backup, os.DirFS(member.Dir)))
			s.revive(member)

			leaving.Close()
			announce(t, nodes[1].GRPCAddr, identity("new", 0), "new-table")
			for _, value := range numbered("lost", 20) {
				nodes[0].put("a", value)
			}
			awaitRoute(t, "new", nodes...)

			before, restore := s.revision(), link.Blacken()
			link.Cut()
			member.Kill()
			must(t, os.RemoveAll(member.Dir))
			must(t, os.Rename(backup, member.Dir))
			s.revive(member)
			for range writesBeforeNodesReturn {
				s.do(clientv3.OpPut("/another/user", ""))
			}
			must(t, expect(nil, s.revision() < before == (writesBeforeNodesReturn == 0), "etcd went from revision %d to %d", before, s.revision()))
			restore()

			awaitRoute(t, "new", append(nodes, s.addNode())...)
			nodes[1].expectSettings("ns/a=in the backup")
		})
	}
}

func TestNodesWriteTheirRoutesAgainWhenTheKeysAreDeletedOrDamaged(t *testing.T) {
	f := startFleet(t, shortTTL)
	announce(t, f.nodes[0].GRPCAddr, identity("b1", 0))
	awaitRoute(t, "b1", f.nodes...)
	for _, accident := range []clientv3.Op{clientv3.OpPut(prefix+"groups/b1", "{not JSON"), clientv3.OpDelete(prefix, clientv3.WithPrefix())} {
		f.do(accident)
		awaitRoute(t, "b1", append(f.nodes, f.addNode())...)
	}
}

func TestANodeStillPublishesAfterTheMarkOfASweepIsDeleted(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	writer, reader := s.addNode(), s.addNode()
	announce(t, writer.GRPCAddr, identity("b1", 0))
	awaitRoute(t, "b1", writer, reader)
	s.do(clientv3.OpPut(prefix+"swept", ""))
	// A node sees no more than this of an emptied prefix, if another stamps the format again before its next probe.
	s.do(clientv3.OpDelete(prefix + "swept"))
	writer.put("seen", "1")
	announce(t, writer.GRPCAddr, identity("b2", 0))
	awaitRoute(t, "b1 b2", writer, reader)
}

func TestAtAFullQuotaNodesStartAndServeAndSayWhyTheyCannotWrite(t *testing.T) {
	s := startEtcd(t, etcd.Config{Args: []string{"--quota-backend-bytes=4000000"}})
	first := s.addNode()
	announce(t, first.GRPCAddr, identity("b1", 0))
	s.awaitKeys("groups/", 1)
	eventually(t, func(ctx context.Context) error {
		_, err := s.client.Put(ctx, "/another/user", strings.Repeat("x", 1<<20))
		return expect(nil, err != nil && strings.Contains(err.Error(), "space exceeded"), "a put got %v", err)
	})
	announce(t, first.GRPCAddr, identity("b2", 0))
	first.awaitStorageError("space exceeded")
	second := launch(t, s.flag())
	eventually(t, func(ctx context.Context) error { return second.routes(ctx, "b1") })

	ctx := deadline(t)
	s.do(clientv3.OpDelete("/another/user"))
	must(t, s.Compact(ctx, s.client))
	must(t, errorOf(s.client.Defragment(ctx, s.URLs()[0])))
	must(t, errorOf(s.client.AlarmDisarm(ctx, &clientv3.AlarmMember{})))
	awaitRoute(t, "b1 b2", first, second)
}
