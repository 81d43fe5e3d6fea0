//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/faults/history"
)

const (
	stalledWatchers = 8
	// bulkTopics makes one state of their routes larger than the flow-control windows.
	bulkTopics = 1500
	// unreadQueries have more replies than the sockets' buffers hold.
	unreadQueries = 10_000
)

// during holds the fault while that many goroutines repeat a step.
func (in *injection) during(ctx context.Context, goroutines int, step func(context.Context)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for range goroutines {
		workers.Go(func() {
			for ctx.Err() == nil {
				step(ctx)
			}
		})
	}
	in.hold(ctx)
}

// stormWatchers has each watcher connect, take the current routes and leave.
func stormWatchers(ctx context.Context, in *injection) error {
	in.during(ctx, 8, func(ctx context.Context) {
		conn := dial(in.node.grpcAddr)
		in.watchOnce(ctx, in.node, conn, func(history.View) bool { return false })
		conn.Close()
		sleep(ctx, 100*time.Millisecond)
	})
	return nil
}

// stallReaders leaves watches and Remoting replies unread, while a large table keeps changing.
// The node may be down meanwhile, so a failed call only means that there is less to judge.
func stallReaders(ctx context.Context, in *injection) error {
	n, prefix := in.node, in.key+".bulk."
	conn := dial(n.grpcAddr)
	defer conn.Close()
	var stalled pb.RouteService_WatchRoutesClient
	for range stalledWatchers {
		stalled, _ = pb.NewRouteServiceClient(conn).WatchRoutes(ctx, &pb.WatchRoutesRequest{Prefix: prefix})
	}
	if deaf, err := wire.Dial(ctx, n.remotingAddr); err == nil {
		defer deaf.Close()
		query := routeQuery(history.SharedTopic)
		go func() { _, _ = deaf.Write(bytes.Repeat(query.Append(nil), unreadQueries)) }()
	}

	topics := make([]string, bulkTopics)
	for i := range topics {
		topics[i] = fmt.Sprint(prefix, i)
	}
	var version, acked uint32
	in.during(ctx, 1, func(ctx context.Context) {
		if version++; n.lease(ctx, in.keyOn(n, in.key), table(version, topics...)) == nil {
			acked = version
		}
		sleep(ctx, 150*time.Millisecond)
	})

	backlog := history.Backlog{Node: n.name, Resident: residentBytes(n.current.Load().Pid())}
	for stalled != nil && acked > 0 {
		response, err := stalled.Recv()
		if err != nil {
			break
		}
		backlog.Bytes += proto.Size(response)
		if slices.ContainsFunc(response.GetRoutes(), func(r *pb.Route) bool { return r.GetQueues()[0].GetSysFlag() >= acked }) {
			record(&in.recorder, &in.round.Backlogs, backlog)
			break
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("a stalled watcher never caught up: %w", ctx.Err())
	}
	return nil
}
