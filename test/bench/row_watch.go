package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	etcdpb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/test/bench/internal/load"
	"github.com/routebook/routebook/test/bench/internal/report"
)

const metricLastWatcher = "ms to the last watcher"

func watchRow(ctx context.Context, b *bench) error {
	b.Notef("Each watcher has its own stream, on one of at most %d connections.", streamConns)
	for _, count := range slices.Compact([]int{1, b.scaled(1000), b.scaled(10_000)}) {
		kase := fmt.Sprintf("watchers: %d", count)
		if err := b.within(ctx, func(ctx context.Context, s *scope) error { return s.compareWatches(ctx, kase, count) }); err != nil {
			return err
		}
		b.atMost(1, "Time ÷ etcd's, "+kase, b.ratio(kase, metricLastWatcher, etcdPeer))
	}
	return nil
}

// audience is the watchers of one topic or key.
type audience struct {
	*server
	size     int
	received atomic.Int64
	// last has the message that reached the last watcher, and failed has why a watch ended.
	last   chan []byte
	failed chan error
	// change makes one change and times it.
	change func() (time.Duration, error)
	// latest is the message of the latest change.
	latest []byte
}

func gather(ctx context.Context, s *server, size int, watch func(*grpc.ClientConn, int) (grpc.ClientStream, error)) (*audience, error) {
	streams, err := openStreams(ctx, s, size, watch)
	if err != nil {
		return nil, err
	}
	a := &audience{server: s, size: size, last: make(chan []byte, 1), failed: make(chan error, size)}
	for _, stream := range streams {
		go func() {
			a.failed <- follow(stream, func(message []byte) {
				if a.received.Add(1)%int64(size) == 0 {
					a.last <- bytes.Clone(message)
				}
			})
		}()
	}
	return a, nil
}

// time runs from before trigger until every watcher has a message. It does not wait for
// trigger first, since a write's reply may come after its events.
func (a *audience) time(ctx context.Context, trigger func() error) (time.Duration, error) {
	// Both sides finish what the last change left.
	if err := sleep(ctx, 5*time.Millisecond+time.Duration(a.size)*5*time.Microsecond); err != nil {
		return 0, err
	}
	triggered := make(chan error, 1)
	start := time.Now()
	go func() {
		err := trigger()
		if triggered <- err; err != nil {
			a.failed <- err
		}
	}()
	select {
	case a.latest = <-a.last:
		took := time.Since(start)
		return took, <-triggered
	case err := <-a.failed:
		return 0, fmt.Errorf("%s: %w", a.name, err)
	}
}

func (s *scope) compareWatches(ctx context.Context, kase string, count int) error {
	node, err := s.startRoutebook(ctx)
	if err != nil {
		return err
	}
	if err := watchedFleet.register(ctx, node); err != nil {
		return err
	}
	watchers, err := routeAudience(ctx, node, node, count)
	if err != nil {
		return err
	}
	return s.compareWithEtcd(ctx, kase, watchers)
}

func (s *scope) compareWithEtcd(ctx context.Context, kase string, node *audience) error {
	if _, err := node.change(); err != nil {
		return err
	}
	audiences := []*audience{node}
	if s.has(ctx, etcdPeer) {
		peer, err := s.etcdAudience(ctx, node.size, node.latest)
		if err != nil {
			return err
		}
		if _, err := peer.change(); err != nil {
			return err
		}
		audiences = append(audiences, peer)
	}
	for run := range s.runs {
		s.progress("%s: run %d of %d", kase, run+1, s.runs)
		for _, a := range audiences {
			if err := s.profiled(ctx, a.server, kase, func() error { return s.measureWatch(kase, a) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// measureWatch records the median of one run's changes.
func (b *bench) measureWatch(kase string, a *audience) error {
	var millis report.Samples
	for start := time.Now(); len(millis) < 3 || time.Since(start) < b.duration; {
		took, err := a.change()
		if err != nil {
			return err
		}
		millis = append(millis, took.Seconds()*1000)
	}
	b.Add(kase, a.name, metricLastWatcher, millis.Median())
	b.Add(kase, a.name, "Message bytes", float64(len(a.latest)))
	return b.measureRSS(kase, a.server)
}

var watchedFleet = fleet{name: "main", groups: 8, topics: 1}

// routeAudience watches the route of watchedFleet on node, while a ninth group joins it at home and, timed, leaves.
func routeAudience(ctx context.Context, home, node *server, count int) (*audience, error) {
	f := watchedFleet
	writer, err := load.DialGRPC(ctx, home.grpc, 1)
	if err != nil {
		return nil, err
	}
	a, err := gather(ctx, node, count, func(conn *grpc.ClientConn, _ int) (grpc.ClientStream, error) {
		return watchRoute(ctx, conn, f.topic(0))
	})
	if err != nil {
		return nil, err
	}
	a.change = func() (time.Duration, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var ninth heartbeat
		_, err := a.time(ctx, func() (err error) {
			ninth, err = f.announce(ctx, writer[0], f.groups, 0, 1, longTimeout)
			return err
		})
		if err != nil {
			return 0, err
		}
		took, err := a.time(ctx, ninth.CloseSend)
		var message pb.WatchRoutesResponse
		if err == nil && (proto.Unmarshal(a.latest, &message) != nil || len(message.Routes) != 1 || len(message.Routes[0].Groups) != f.groups) {
			err = fmt.Errorf("after a broker left, a watcher got %v", &message)
		}
		return took, err
	}
	return a, nil
}

func (s *scope) etcdAudience(ctx context.Context, count int, value []byte) (*audience, error) {
	const key = "route"
	member, err := s.startEtcd(ctx)
	if err != nil {
		return nil, err
	}
	writer, err := load.DialGRPC(ctx, member.grpc, 1)
	if err != nil {
		return nil, err
	}
	a, err := gather(ctx, member, count, func(conn *grpc.ClientConn, _ int) (grpc.ClientStream, error) { return etcdWatch(ctx, conn, key) })
	if err != nil {
		return nil, err
	}
	a.change = func() (time.Duration, error) {
		took, err := a.time(ctx, func() error { return etcdPut(ctx, writer[0], key, value) })
		var message etcdpb.WatchResponse
		if err == nil && (proto.Unmarshal(a.latest, &message) != nil || len(message.Events) != 1 || !bytes.Equal(message.Events[0].GetKv().GetValue(), value)) {
			err = fmt.Errorf("after a put, a watcher got %v", &message)
		}
		return took, err
	}
	return a, nil
}
