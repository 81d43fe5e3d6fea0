package main

import (
	"context"
	"fmt"

	"github.com/routebook/routebook/test/bench/internal/report"
)

var routeWidths = []int{8, 64}

func groupsCase(groups int) string { return fmt.Sprintf("%d groups", groups) }

func remotingRow(ctx context.Context, b *bench) error {
	err := queryRow{protocol: "remoting", connect: b.remotingQuerier, conns: b.conns, rival: java}.run(ctx, b)
	b.atMost(1.0/3, "CPU ÷ Java's, 8 groups", b.ratio(groupsCase(8), metricCPU, java))
	b.atMost(0.1, "CPU ÷ Java's, 64 groups", b.ratio(groupsCase(64), metricCPU, java))
	b.nearTheFloor(1.5)
	return err
}

func grpcRow(ctx context.Context, b *bench) error {
	err := queryRow{protocol: "grpc", connect: b.grpcQuerier, conns: b.conns, rival: etcdPeer}.run(ctx, b)
	b.nearTheFloor(1.3)
	for _, groups := range routeWidths {
		kase := groupsCase(groups)
		b.Checks = append(b.Checks, report.Check{Label: "CPU ÷ etcd's, " + kase, Samples: b.ratio(kase, metricCPU, etcdPeer), Limit: 1, Below: true})
	}
	return err
}

func restRow(ctx context.Context, b *bench) error {
	err := queryRow{protocol: "http", connect: b.restQuerier, conns: b.callers}.run(ctx, b)
	b.nearTheFloor(2)
	return err
}

func (b *bench) nearTheFloor(limit float64) {
	for _, groups := range routeWidths {
		b.atMost(limit, "CPU ÷ the floor's, "+groupsCase(groups), b.ratio(groupsCase(groups), metricCPU, floorPeer))
	}
}

// queryRow compares routebook, the floor and a rival in one protocol.
type queryRow struct {
	protocol, rival string
	connect         func(context.Context, *server, fleet) (*querier, error)
	conns           int
	// nodeArgs go to routebook serve.
	nodeArgs []string
}

func (r queryRow) run(ctx context.Context, b *bench) error {
	topics := b.scaled(20_000)
	b.Notef("%d topics; %d callers over %d connections; latency at %d queries a second.", topics, b.callers, r.conns, b.rate)
	for _, groups := range routeWidths {
		err := b.within(ctx, func(ctx context.Context, s *scope) error {
			workloads, err := r.prepare(ctx, s, fleet{name: "main", groups: groups, topics: topics})
			if err != nil {
				return err
			}
			return b.interleave(ctx, workloads, b.measureCost, b.measureLatency)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r queryRow) prepare(ctx context.Context, s *scope, f fleet) (workloads []workload, _ error) {
	names := []string{routebook}
	for _, peer := range []string{floorPeer, r.rival} {
		if s.has(ctx, peer) {
			names = append(names, peer)
		}
	}
	kase := groupsCase(f.groups)
	var reply []byte // routebook's, which the floor and etcd return too
	for _, name := range names {
		s.progress("%s: filling %s", kase, name)
		started, q, err := r.fill(ctx, s, name, f, reply)
		if err == nil && name != floorPeer {
			err = q.queryAll(ctx, s.callers)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if name == routebook {
			reply = q.sample
		}
		s.Add(kase, name, "Reply bytes", float64(len(q.sample)))
		workloads = append(workloads, workload{started, kase, s.callers, q.queryAny})
	}
	return workloads, nil
}

// fill starts a server that holds the fleet's routes.
func (r queryRow) fill(ctx context.Context, s *scope, name string, f fleet, reply []byte) (started *server, q *querier, err error) {
	switch name {
	case routebook:
		started, err = s.startRoutebook(ctx, r.nodeArgs...)
	case java:
		started, err = s.startJava(ctx, javaForCPU)
	case floorPeer:
		started, err = s.startFloor(ctx, r.protocol, reply)
	case etcdPeer:
		if started, err = s.startEtcd(ctx); err == nil {
			q, err = s.etcdQuerier(ctx, started, f, reply)
		}
		return started, q, err
	}
	if err == nil && name != floorPeer {
		err = f.register(ctx, started)
	}
	if err == nil {
		q, err = r.connect(ctx, started, f)
	}
	return started, q, err
}
