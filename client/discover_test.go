package client

import (
	"context"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

const nodeName = "nodes.test:9886"

// namedConfig reaches 127.0.0.1 and 127.0.0.2 of nodeName at two targets,
// since not every system can listen on one port of two loopback addresses.
func namedConfig(dns *directory, first, second string) Config {
	targets := map[string]string{"127.0.0.1:9886": first, "127.0.0.2:9886": second}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", targets[address])
	}
	return Config{
		Nodes: []string{nodeName}, Resolver: dns, ResolveInterval: 10 * time.Millisecond,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial)},
	}
}

func TestAnnouncerFollowsDNS(t *testing.T) {
	first, second, dns := startNode(t), startNode(t), &directory{}
	a, err := Announce(namedConfig(dns, first.address, second.address), broker("b1", 0, addressA, "orders"))
	check(t, err)
	defer a.Close()

	dns.answer(t)
	if got := a.Status(); len(got) != 1 || got[0].Node != nodeName || got[0].Err == nil {
		t.Fatalf("status = %+v, want the failed lookup", got)
	}
	dns.answer(t, "127.0.0.1")
	first.awaitTopics(t, "orders")
	dns.answer(t, "127.0.0.1", "127.0.0.2")
	eventually(t, "the new address holds it", allSynced(a, 2))

	for _, ips := range [][]string{nil, {"127.0.0.2"}} {
		dns.answer(t, ips...)
		if !allSynced(a, 2)() || first.topics(t) != "orders" || second.topics(t) != "orders" {
			t.Fatalf("the answer %v cut a healthy stream: %+v", ips, a.Status())
		}
	}
	first.stop()
	eventually(t, "the address that left is dropped", allSynced(a, 1))
}

func TestCacheFailsOverWithinANameWhileDNSIsDown(t *testing.T) {
	first, second := startNode(t), startNode(t)
	dns := &directory{ips: []string{"127.0.0.1", "127.0.0.2"}}
	cache := mustWatch(t, namedConfig(dns, first.address, second.address), Selection{All: true}, defaultTimings())
	dns.mu.Lock()
	dns.ips = nil
	dns.mu.Unlock()

	// Each node fails in turn and the first returns, so the cache needs a second round.
	byAddress := map[string]*testNode{"127.0.0.1:9886": first, "127.0.0.2:9886": second}
	lost := cache.Status().Node
	byAddress[lost].stop()
	eventually(t, "it moves", func() bool { return cache.Status().Node != lost && !cache.Status().Stale })
	restartNode(t, byAddress[lost])
	byAddress[cache.Status().Node].stop()
	eventually(t, "it moves back", func() bool { return cache.Status().Node == lost })
}

func TestHostNameIsTheAuthority(t *testing.T) {
	heard := make(chan []string, 1)
	address := startScriptedNode(t, func(stream routebookv1.RouteService_WatchRoutesServer) error {
		heard <- metadata.ValueFromIncomingContext(stream.Context(), ":authority")
		return stream.Send(&routebookv1.WatchRoutesResponse{Synced: true})
	})
	mustWatch(t, namedConfig(&directory{ips: []string{"127.0.0.1"}}, address, address), Selection{All: true}, defaultTimings())
	if got := <-heard; len(got) != 1 || got[0] != nodeName {
		t.Errorf("authority = %v, want %s", got, nodeName)
	}
}
