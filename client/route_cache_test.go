package client

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
	"github.com/routebook/routebook/server"
)

func mustWatch(t *testing.T, cfg Config, selection Selection, timings timings) *RouteCache {
	t.Helper()
	cache, err := watch(cfg, selection, timings)
	check(t, err)
	t.Cleanup(cache.Close)
	check(t, cache.WaitSynced(bounded(t)))
	return cache
}

func wantLookup(t *testing.T, cache *RouteCache, topic string, want error) {
	t.Helper()
	if _, err := cache.Route(topic); !errors.Is(err, want) {
		t.Errorf("Route(%q) = %v, want %v", topic, err, want)
	}
}

// changesOf returns a function that describes the next change, as "+route -missing".
func changesOf(t *testing.T, cache *RouteCache) func() string {
	next, stop := iter.Pull(cache.Changes(bounded(t)))
	t.Cleanup(stop)
	return func() string {
		change, _ := next()
		var words []string
		for _, route := range change.Routes {
			words = append(words, "+"+route.GetTopic())
		}
		for _, topic := range change.Missing {
			words = append(words, "-"+topic)
		}
		return strings.Join(words, " ")
	}
}

// A scriptedNode answers each watch as told, and then keeps it open.
type scriptedNode struct {
	routebookv1.UnimplementedRouteServiceServer
	script func(routebookv1.RouteService_WatchRoutesServer) error
}

func (n scriptedNode) WatchRoutes(_ *routebookv1.WatchRoutesRequest, stream routebookv1.RouteService_WatchRoutesServer) error {
	if err := n.script(stream); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func startScriptedNode(t *testing.T, script func(routebookv1.RouteService_WatchRoutesServer) error) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	node := grpc.NewServer(grpc.WaitForHandlers(true))
	routebookv1.RegisterRouteServiceServer(node, scriptedNode{script: script})
	go func() { _ = node.Serve(listener) }() // It fails only once stopped.
	t.Cleanup(node.Stop)
	return listener.Addr().String()
}

func TestWatchHearsMissingCreatedChangedAndRemoved(t *testing.T) {
	node := startNode(t)
	cache := mustWatch(t, nodes(node.address), Selection{Topics: []string{"orders"}}, defaultTimings())
	next := changesOf(t, cache)
	var first, second *Announcer
	for _, step := range []struct {
		act    func()
		want   string
		groups int
	}{
		{func() {}, "-orders", 0},
		{func() { first = mustAnnounce(t, nodes(node.address), broker("b1", 0, addressA, "orders", "other")) }, "+orders", 1},
		{func() { second = mustAnnounce(t, nodes(node.address), broker("b2", 0, addressB, "orders")) }, "+orders", 2},
		{func() { first.Close() }, "+orders", 1},
		{func() { second.Close() }, "-orders", 0},
	} {
		step.act()
		got := next()
		if route, _ := cache.Route("orders"); got != step.want || len(route.GetGroups()) != step.groups {
			t.Fatalf("heard %q with route %v, want %q with %d groups", got, route, step.want, step.groups)
		}
	}
	wantLookup(t, cache, "orders", ErrNoRoute)
	wantLookup(t, cache, "other", ErrNotWatched)
}

func TestPrefixViewAndAddedTopics(t *testing.T) {
	node, tap := startNode(t), &wiretap{}
	for zone, address := range map[string]string{"north": addressA, "south": addressB} {
		announcement := broker(zone, 0, address, "app.orders", "audit")
		announcement.Broker.Zone = zone
		mustAnnounce(t, nodes(node.address), announcement)
	}
	cache := mustWatch(t, tap.config(node.address), Selection{Prefix: "app.", View: &routebookv1.View{Zone: "south"}}, defaultTimings())
	if queue, err := cache.PickQueue("app.orders"); err != nil || queue.Address != addressB {
		t.Errorf("PickQueue = %+v, %v, want the south group", queue, err)
	}
	wantLookup(t, cache, "app.absent", ErrNoRoute)
	wantLookup(t, cache, "audit", ErrNotWatched)

	check(t, cache.AddTopics("audit", "absent"))
	check(t, cache.WaitSynced(bounded(t)))
	wantLookup(t, cache, "audit", nil)
	wantLookup(t, cache, "absent", ErrNoRoute)
	if got := routesReceived(tap); !slices.Equal(got, []string{"app.orders", "audit"}) {
		t.Errorf("received %v, want each route once", got)
	}
}

func routesReceived(tap *wiretap) (names []string) {
	for _, response := range tapped[*routebookv1.WatchRoutesResponse](tap) {
		for _, route := range response.GetRoutes() {
			names = append(names, route.GetTopic())
		}
	}
	return names
}

func TestTopicsPastTheNodesLimitAreRefused(t *testing.T) {
	names := make([]string, registry.MaxWatchTopics)
	for i := range names {
		names[i] = fmt.Sprint("topic-", i)
	}
	down := startNode(t)
	down.stop()
	c, err := Watch(nodes(down.address), Selection{Topics: names})
	check(t, err)
	defer c.Close()
	check(t, c.AddTopics(names[0]))
	if err := c.AddTopics("extra"); !errors.Is(err, ErrInvalid) {
		t.Errorf("AddTopics = %v, want ErrInvalid", err)
	}
	if _, err := c.Route("extra"); !errors.Is(err, ErrNotWatched) {
		t.Errorf("Route = %v, want ErrNotWatched", err)
	}
}

func TestEmptySelectionWaitsForTopics(t *testing.T) {
	node := startNode(t)
	mustAnnounce(t, nodes(node.address), broker("b1", 0, addressA, "orders"))
	cache := mustWatch(t, nodes(node.address), Selection{}, defaultTimings())
	check(t, cache.AddTopics("orders"))
	check(t, cache.WaitSynced(bounded(t)))
	wantLookup(t, cache, "orders", nil)
}

func TestMovesOffASilentNodeAndResumesByEtag(t *testing.T) {
	t.Parallel()
	silent, spare, tap := startNode(t), startNode(t), &wiretap{}
	mustAnnounce(t, nodes(silent.address), broker("b1", 0, addressA, "gone", "same"))
	mustAnnounce(t, nodes(spare.address), broker("b1", 0, addressA, "new", "same"))
	network := startRelay(t, silent.address)
	impatient := defaultTimings()
	impatient.silence = time.Second
	cache := mustWatch(t, tap.config(network.address, spare.address), Selection{All: true}, impatient)

	network.frozen.Store(true)
	eventually(t, "it moves", func() bool {
		wantLookup(t, cache, "same", nil)
		return cache.Status().Node == spare.address
	})
	wantLookup(t, cache, "gone", ErrNoRoute)
	if got := routesReceived(tap); !slices.Equal(slices.Sorted(slices.Values(got)), []string{"gone", "new", "same"}) {
		t.Errorf("received %v, want each route once", got)
	}
}

func TestPassesOverANodeThatOnlySendsSignsOfLife(t *testing.T) {
	t.Parallel()
	warming := startScriptedNode(t, func(stream routebookv1.RouteService_WatchRoutesServer) error {
		for sleep(stream.Context(), 10*time.Millisecond) {
			if err := stream.Send(&routebookv1.WatchRoutesResponse{}); err != nil {
				return err
			}
		}
		return nil
	})
	ready, impatient := startNode(t), defaultTimings()
	impatient.sync = 200 * time.Millisecond
	cache := mustWatch(t, nodes(warming, ready.address), Selection{Topics: []string{"orders"}}, impatient)
	if got := cache.Status(); got.Node != ready.address || got.Stale {
		t.Errorf("status = %+v, want it fed by %s", got, ready.address)
	}
}

func TestRoutesOutliveEveryNode(t *testing.T) {
	node := startNode(t)
	mustAnnounce(t, nodes(node.address), broker("b1", 0, addressA, "orders"))
	cache := mustWatch(t, nodes(node.address), Selection{Topics: []string{"orders"}}, defaultTimings())

	node.stop()
	eventually(t, "it runs out of nodes", func() bool { return errors.Is(cache.Status().Err, ErrNoNode) })
	if queue, err := cache.PickQueue("orders"); err != nil || queue.Address != addressA || !cache.Status().Stale {
		t.Errorf("PickQueue = %+v, %v with status %+v, want the last route, stale", queue, err, cache.Status())
	}
	check(t, cache.AddTopics("audit"))
	wantLookup(t, cache, "audit", ErrNotSynced)

	restartNode(t, node)
	check(t, cache.WaitSynced(bounded(t)))
	if got := cache.Status(); got.Stale || got.Err != nil {
		t.Errorf("status = %+v, want it fresh", got)
	}
}

func TestHalfAChangeIsNeverVisible(t *testing.T) {
	routes := func(name string) []*routebookv1.Route { return []*routebookv1.Route{{Topic: name, Etag: name}} }
	watches := make(chan struct{}, 1)
	watches <- struct{}{}
	address := startScriptedNode(t, func(stream routebookv1.RouteService_WatchRoutesServer) error {
		select {
		case <-watches:
		default:
			return status.Error(codes.Unavailable, "still down")
		}
		return errors.Join(
			stream.Send(&routebookv1.WatchRoutesResponse{Routes: routes("a"), More: true}),
			stream.Send(&routebookv1.WatchRoutesResponse{Routes: routes("b"), Synced: true}),
			stream.Send(&routebookv1.WatchRoutesResponse{Routes: routes("c"), More: true}),
			stream.Send(&routebookv1.WatchRoutesResponse{Missing: []string{"a"}}),
			stream.Send(&routebookv1.WatchRoutesResponse{Routes: routes("half"), Missing: []string{"b"}, More: true}),
			errors.New("cut off"))
	})
	cache := mustWatch(t, nodes(address), Selection{All: true}, defaultTimings())
	eventually(t, "the stream is cut", func() bool { return cache.Status().Stale })
	if got := changesOf(t, cache)(); got != "+b +c" {
		t.Errorf("the cache holds %q, want +b +c", got)
	}
}

func TestLargeChangeArrivesWhole(t *testing.T) {
	node, tap := startNode(t), &wiretap{}
	cache := mustWatch(t, tap.config(node.address), Selection{All: true}, defaultTimings())
	next := changesOf(t, cache)
	next()
	names := make([]string, 3000)
	for i := range names {
		names[i] = fmt.Sprintf("%0500d", i)
	}
	mustAnnounce(t, nodes(node.address), broker("b1", 0, addressA, names...))
	if got := strings.Count(next(), "+"); got != len(names) {
		t.Errorf("the change has %d routes, want %d", got, len(names))
	}
	if !slices.ContainsFunc(tapped[*routebookv1.WatchRoutesResponse](tap), (*routebookv1.WatchRoutesResponse).GetMore) {
		t.Error("the change fitted in one response, so the test needs more topics")
	}
}

func TestResyncsInFullWhenItsEtagsAreOverTheNodesLimit(t *testing.T) {
	roomy, tight := startNode(t), startNodeWith(t, server.Config{GRPCAddr: "127.0.0.1:0", MaxMessageBytes: 512})
	mustAnnounce(t, nodes(roomy.address), broker("b1", 0, addressA, "same", strings.Repeat("x", 500)))
	mustAnnounce(t, nodes(tight.address), broker("b1", 0, addressA, "same"))
	cache := mustWatch(t, nodes(roomy.address, tight.address), Selection{All: true}, defaultTimings())
	roomy.stop()
	eventually(t, "it moves", func() bool { return cache.Status().Node == tight.address })
	if got := changesOf(t, cache)(); got != "+same" {
		t.Errorf("the cache holds %q, want +same", got)
	}
}

func TestSlowReaderSkipsToTheLatest(t *testing.T) {
	node := startNode(t)
	a := mustAnnounce(t, nodes(node.address), broker("b1", 0, addressA, "first"))
	cache := mustWatch(t, nodes(node.address), Selection{All: true}, defaultTimings())
	next := changesOf(t, cache)
	next()
	for _, name := range []string{"second", "third", "last"} {
		check(t, a.SetTopics(topics(name)))
		eventually(t, "the cache has "+name, func() bool { _, err := cache.Route(name); return err == nil })
	}
	if got := next(); got != "+last -first" {
		t.Errorf("heard %q, want +last -first", got)
	}
}

func TestPickQueueVisitsEachWritableQueueInTurn(t *testing.T) {
	node := startNode(t)
	small := mustAnnounce(t, nodes(node.address), broker("small", 0, addressA, "orders"))
	wide := broker("wide", 0, addressB, "orders")
	wide.Topics[0].WriteQueues = 3
	large := mustAnnounce(t, nodes(node.address), wide)
	readOnly := broker("read-only", 0, addressC, "orders")
	readOnly.Topics[0].Perm = new(uint32(4))
	mustAnnounce(t, nodes(node.address), readOnly)
	cache := mustWatch(t, nodes(node.address), Selection{Topics: []string{"orders"}}, defaultTimings())

	picks := map[Queue]int{}
	for range 10 {
		queue, err := cache.PickQueue("orders")
		check(t, err)
		picks[queue]++
	}
	want := map[Queue]int{
		{"small", addressA, 0}: 2, {"small", addressA, 1}: 2,
		{"wide", addressB, 0}: 2, {"wide", addressB, 1}: 2, {"wide", addressB, 2}: 2,
	}
	if !maps.Equal(picks, want) {
		t.Errorf("picks = %v, want %v", picks, want)
	}

	small.Close()
	large.Close()
	eventually(t, "no queue is writable", func() bool { _, err := cache.PickQueue("orders"); return errors.Is(err, ErrNoWritableQueue) })
}
