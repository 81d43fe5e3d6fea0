//go:build linux

package faults

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/routebook/routebook/client"
	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/faults/history"
)

const pollPeriod = 50 * time.Millisecond

// reason returns the stable name that a node gave to err, if any.
func reason(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return ""
}

func viewOf(routes []*pb.Route) history.View {
	view := history.View{}
	for _, route := range routes {
		for _, q := range route.GetQueues() {
			view.Add(route.GetTopic(), q.GetBrokerName(), q.GetSysFlag())
		}
	}
	return view
}

// noteRead records a read that has just ended.
func (f *fleet) noteRead(r history.Read, err error) {
	if r.End = now(); err != nil {
		r.View, r.Err, r.Warming = nil, strings.ToValidUTF8(err.Error(), "?"), reason(err) == "WARMING_UP"
	}
	record(&f.recorder, &f.round.Reads, r)
}

// query asks for all of the fleet's routes in one call.
func (f *fleet) query(ctx context.Context, n *node, options ...grpc.CallOption) (history.View, error) {
	request := &pb.BatchGetRoutesRequest{Topics: []string{history.SharedTopic}}
	for _, b := range f.brokers {
		for slot := range history.Slots {
			request.Topics = append(request.Topics, history.SlotTopic(b.name, slot))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	start := now()
	response, err := n.routes().BatchGetRoutes(ctx, request, options...)
	view := viewOf(response.GetRoutes())
	f.noteRead(history.Read{Node: n.name, Via: "BatchGetRoutes", Span: since(start), View: view}, err)
	return view, err
}

func (f *fleet) poll(ctx context.Context, n *node) {
	for sleep(ctx, pollPeriod) {
		_, _ = f.query(ctx, n) // The outcome is in the history.
	}
}

func (f *fleet) pollByRemoting(ctx context.Context, n *node) {
	for sleep(ctx, pollPeriod) {
		conn, err := wire.Dial(ctx, n.remotingAddr)
		if err != nil {
			continue
		}
		for err == nil && sleep(ctx, pollPeriod) {
			read := history.Read{Node: n.name, Via: "a Remoting query", Span: since(now()), SharedOnly: true}
			read.View, err = queryByRemoting(ctx, conn)
			f.noteRead(read, err)
		}
		conn.Close()
	}
}

// watcher is what one reader holds.
type watcher struct {
	name string
	// node is nil for the SDK's cache.
	node *node
	view atomic.Pointer[history.View]
}

func (w *watcher) holds() history.View { return *cmp.Or(w.view.Load(), new(history.View)) }

type routeSet map[string]*pb.Route

func (s routeSet) apply(routes []*pb.Route, missing []string) {
	for _, route := range routes {
		s[route.GetTopic()] = route
	}
	for _, topic := range missing {
		delete(s, topic)
	}
}

func (s routeSet) view() history.View { return viewOf(slices.Collect(maps.Values(s))) }

// watchOnce follows the fleet's routes on one stream, for as long as goOn accepts each whole state.
func (f *fleet) watchOnce(ctx context.Context, n *node, conn *grpc.ClientConn, goOn func(history.View) bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	read := history.Read{Node: n.name, Via: "WatchRoutes", Stream: f.serial.Add(1), Span: since(now())}
	stream, err := pb.NewRouteServiceClient(conn).WatchRoutes(ctx, &pb.WatchRoutesRequest{Prefix: history.FleetPrefix})
	if err != nil {
		return
	}
	for routes, synced := (routeSet{}), false; ; {
		response, err := stream.Recv()
		if err != nil {
			f.noteRead(read, err)
			return
		}
		routes.apply(response.GetRoutes(), response.GetMissing())
		if synced = synced || response.GetSynced(); synced && !response.GetMore() {
			read.View = routes.view()
			if f.noteRead(read, nil); !goOn(read.View) {
				return
			}
		}
	}
}

func (f *fleet) watch(ctx context.Context, w *watcher) {
	for ok := true; ok; ok = sleep(ctx, pollPeriod) {
		f.watchOnce(ctx, w.node, w.node.conn, func(view history.View) bool { w.view.Store(&view); return true })
	}
}

func (f *fleet) watchBySDK(ctx context.Context, w *watcher, cache *client.RouteCache) {
	read, routes := history.Read{Via: w.name, Stream: f.serial.Add(1), Span: since(now())}, routeSet{}
	for change := range cache.Changes(ctx) {
		routes.apply(change.Routes, change.Missing)
		read.View = routes.view()
		f.noteRead(read, nil)
		w.view.Store(new(read.View))
	}
}

// watchIdly counts what a node sends about a topic that nobody hosts.
func (f *fleet) watchIdly(ctx context.Context, n *node) {
	for sleep(ctx, pollPeriod) {
		start, synced, responses := now(), false, 0
		stream, err := n.routes().WatchRoutes(ctx, &pb.WatchRoutesRequest{Topics: []string{"idle"}})
		for err == nil {
			var response *pb.WatchRoutesResponse
			if response, err = stream.Recv(); err == nil && synced {
				responses++
			}
			synced = synced || response.GetSynced()
		}
		if synced {
			record(&f.recorder, &f.round.Idles, history.Idle{Node: n.name, Span: since(start), Responses: responses})
		}
	}
}
