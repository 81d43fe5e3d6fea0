package server_test

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/routebook/routebook/client"
	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
	"github.com/routebook/routebook/server"
)

var office = &pb.View{Network: "office"}

// startWithNetworks has b1, whose master and slave the office reaches elsewhere, and x1, which looks the same from there.
func startWithNetworks(t *testing.T) *node {
	n := start(t, server.Config{Networks: map[string]server.Network{
		"office": {Clients: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Network: registry.Network{
			Addresses: map[string]string{"127.0.0.1:1": "127.0.0.7:7001"},
			Patterns: []registry.AddressPattern{
				{Name: "b*", ID: new(int64(2)), Address: "{cluster}-{name}-{id}.localhost:9"},
				{Name: "b*", Address: "127.0.0.8:80{port}"},
			},
		}},
		"lab": {Network: registry.Network{Patterns: []registry.AddressPattern{{Address: "{host}:90{port}"}}}},
	}})
	n.hold(broker("east/b1/0@1", "orders"))
	n.hold(broker("east/b1/1@2"))
	n.hold(broker("east/x1/0@3", "logs"))
	return n
}

func addressesIn(group *pb.BrokerGroup) string {
	var addresses []string
	for _, member := range group.GetMembers() {
		addresses = append(addresses, member.GetAddress())
	}
	return strings.Join(addresses, " ")
}

func (n *node) routeIn(view *pb.View, topic string) *pb.Route {
	n.t.Helper()
	reply, err := n.GetRoute(n.ctx, &pb.GetRouteRequest{Topic: topic, View: view})
	must(n.t, err)
	return reply.GetRoute()
}

const (
	advertised = "127.0.0.1:1 127.0.0.1:2"
	fromOffice = "127.0.0.7:7001 127.0.0.8:802"
)

func TestEachNetworkHasItsOwnAddressesAndETags(t *testing.T) {
	n := startWithNetworks(t)
	etags := map[string]bool{}
	// The second round comes from the cache.
	for range 2 {
		for network, want := range map[string]string{"": advertised, "office": fromOffice, "lab": "127.0.0.1:901 127.0.0.1:902"} {
			view := &pb.View{Network: network}
			route := n.routeIn(view, "orders")
			etags[route.GetEtag()] = true
			equal(t, "route", addressesIn(route.GetGroups()[0]), want)
			equal(t, "the queues' master", route.GetQueues()[0].GetMasterAddress(), strings.Fields(want)[0])
			batch, err := n.BatchGetRoutes(n.ctx, &pb.BatchGetRoutesRequest{Topics: []string{"orders"}, View: view})
			must(t, err)
			equal(t, "batch", addressesIn(batch.GetRoutes()[0].GetGroups()[0]), want)
			clusters, err := n.ListClusters(n.ctx, &pb.ListClustersRequest{Network: network})
			must(t, err)
			equal(t, "clusters", addressesIn(clusters.GetClusters()[0].GetGroups()[0]), want)
		}
	}
	equal(t, "etags", len(etags), 3)
	equal(t, "the etag of a route with nothing to rewrite", n.routeIn(office, "logs").GetEtag(), n.routeIn(nil, "logs").GetEtag())
}

func TestAnUnknownNetworkIsRefused(t *testing.T) {
	n := startWithNetworks(t)
	view := &pb.View{Network: "home"}
	for _, err := range []error{
		errorOf(n.GetRoute(n.ctx, &pb.GetRouteRequest{Topic: "orders", View: view})),
		errorOf(n.BatchGetRoutes(n.ctx, &pb.BatchGetRoutesRequest{Topics: []string{"orders"}, View: view})),
		errorOf(n.ListClusters(n.ctx, &pb.ListClustersRequest{Network: "home"})),
		errorOf(n.watch(&pb.WatchRoutesRequest{All: true, View: view}).Recv()),
	} {
		wantStatus(t, err, codes.InvalidArgument, "INVALID_FIELD", "which are: lab, office")
	}
}

func TestAWatchFollowsItsNetwork(t *testing.T) {
	n := startWithNetworks(t)
	// What the caller knows from another network is out of date only where the addresses differ.
	known := map[string]string{"orders": n.routeIn(nil, "orders").GetEtag(), "logs": n.routeIn(nil, "logs").GetEtag()}
	w := n.watch(&pb.WatchRoutesRequest{All: true, View: office, Known: known})
	first := w.change().GetRoutes()
	equal(t, "routes sent", len(first), 1)
	equal(t, "first", addressesIn(first[0].GetGroups()[0]), fromOffice)
	equal(t, "etag", first[0].GetEtag(), n.routeIn(office, "orders").GetEtag())
	n.hold(broker("east/b1/2@4"))
	equal(t, "next", addressesIn(w.change().GetRoutes()[0].GetGroups()[0]), fromOffice+" east-b1-2.localhost:9")
}

func TestRESTNamesANetwork(t *testing.T) {
	n := startWithNetworks(t)
	get := func(path, etag string) (status int, newETag, body string) {
		req, err := http.NewRequestWithContext(n.ctx, http.MethodGet, "http://"+n.HTTPAddr()+path, nil)
		must(t, err)
		req.Close = true
		req.Header.Set("If-None-Match", etag)
		reply, err := http.DefaultClient.Do(req)
		must(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		must(t, err)
		return reply.StatusCode, reply.Header.Get("ETag"), string(text)
	}
	_, plain, body := get("/v1/topics/orders/route", "")
	contains(t, body, `"127.0.0.1:1"`)
	_, etag, body := get("/v1/topics/orders/route?view.network=office", plain)
	contains(t, body, `"127.0.0.7:7001"`, `"127.0.0.8:802"`)
	status, _, _ := get("/v1/topics/orders/route?view.network=office", etag)
	equal(t, "status", status, http.StatusNotModified)
	_, _, body = get("/v1/clusters?network=office", "")
	contains(t, body, `"127.0.0.7:7001"`)
}

func TestTheSDKRoutesByNetworkAndItsBrokersDoNot(t *testing.T) {
	n := startWithNetworks(t)
	cfg := client.Config{Nodes: []string{n.GRPCAddr()}}
	cache, err := client.Watch(cfg, client.Selection{Topics: []string{"orders"}, View: office})
	must(t, err)
	defer cache.Close()
	must(t, cache.WaitSynced(n.ctx))
	route, err := cache.Route("orders")
	must(t, err)
	equal(t, "route", addressesIn(route.GetGroups()[0]), fromOffice)

	slave, err := client.Announce(cfg, client.Announcement{Broker: broker("east/b1/2@4").GetBroker()})
	must(t, err)
	defer slave.Close()
	must(t, slave.WaitSynced(n.ctx))
	equal(t, "its master", slave.Standing().GetMasterAddress(), "127.0.0.1:1")
	equal(t, "its group", addressesIn(slave.Standing().GetGroup()), advertised+" 127.0.0.1:4")
}
