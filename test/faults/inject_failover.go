//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/test/faults/history"
	"github.com/routebook/routebook/test/internal/proc"
)

// pair is a group whose master and slave trade places in each round.
type pair struct {
	replicas [2]replica
	epoch    uint32
	// shown holds each node's latest pairView.
	shown sync.Map
}

func (p *pair) master() *replica { return &p.replicas[p.epoch%2] }
func (p *pair) slave() *replica  { return &p.replicas[(p.epoch+1)%2] }

func (p *pair) nameOf(address string) string {
	for i := range p.replicas {
		if p.replicas[i].address == address {
			return p.replicas[i].name
		}
	}
	return address
}

type replica struct {
	member
	// address is only announced.
	address string
	// roles is the stdin of the current process.
	roles *os.File
}

func (r *replica) take(next role) error { return json.NewEncoder(r.roles).Encode(next) }

type pairView struct {
	history.Seating
	standbys []string
}

func (f *fleet) addPair() error {
	p := &pair{epoch: 1}
	for i := range p.replicas {
		p.replicas[i].name, p.replicas[i].address = fmt.Sprint("r", i), fmt.Sprint("127.0.0.2:", i+1)
	}
	f.pair = p
	return errors.Join(f.startReplica(p.master(), role{0, p.epoch}), f.startReplica(p.slave(), role{1, p.epoch}))
}

func (f *fleet) startReplica(r *replica, first role) error {
	spec := brokerSpec{Broker: history.Broker{Name: r.name}, Address: r.address, Nodes: map[string]string{}, Role: &first}
	for _, n := range f.nodes {
		spec.Nodes[n.grpcAddr] = n.name
	}
	self, selfErr := os.Executable()
	encoded, specErr := json.Marshal(spec)
	stdin, roles, pipeErr := os.Pipe()
	if err := errors.Join(selfErr, specErr, pipeErr); err != nil {
		return err
	}
	defer stdin.Close()
	p, err := proc.Start(proc.Command{Path: self, Env: []string{brokerVariable + "=" + string(encoded)}, Stdin: stdin})
	if err != nil {
		return errors.Join(err, roles.Close())
	}
	r.roles = roles
	r.current.Store(p)
	go func() {
		defer roles.Close()
		// No line matches, so this lasts until the process ends.
		_, _ = p.Stdout.WaitFor(context.Background(), func(line string) bool {
			if report := (brokerReport{}); json.Unmarshal([]byte(line), &report) == nil && report.Exchange != nil {
				record(&f.recorder, &f.round.Exchanges, *report.Exchange)
			}
			return false
		})
	}()
	return nil
}

func killMaster(ctx context.Context, in *injection) error {
	old, stale := in.pair.master(), role{0, in.pair.epoch}
	old.current.Load().Kill()
	return in.failOver(ctx, func() error { return errors.Join(in.keepLog(&old.member), in.startReplica(old, stale)) })
}

func freezeMaster(ctx context.Context, in *injection) error {
	old := in.pair.master().current.Load()
	if err := old.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return in.failOver(ctx, func() error { return old.Signal(syscall.SIGCONT) })
}

// failOver elects the slave, brings the deposed master back unaware of that, and then makes it the slave.
// It goes on as soon as one node shows a step, so the others meet the steps in the midst of their own faults.
func (in *injection) failOver(ctx context.Context, bringBack func() error) error {
	p := in.pair
	in.hold(ctx)
	p.epoch++
	elected, deposed := p.master(), p.slave()
	record(&in.recorder, &in.round.Promotions, history.Promotion{Broker: elected.name, Epoch: p.epoch})
	for _, step := range []struct {
		outcome string
		do      func() error
		nodes   int
		shows   func(pairView) bool
	}{
		{"the slave is master", func() error { return elected.take(role{0, p.epoch}) }, 1, func(pairView) bool { return true }},
		{"the deposed master is a standby", bringBack, 1, func(v pairView) bool { return slices.Contains(v.standbys, deposed.name) }},
		{
			"the deposed master is the slave", func() error { return deposed.take(role{1, p.epoch}) }, len(in.nodes),
			func(v pairView) bool { return slices.Equal(v.Slaves, []string{deposed.name}) },
		},
	} {
		start := now()
		if err := step.do(); err != nil {
			return err
		}
		if err := p.await(ctx, step.nodes, func(v pairView) bool { return v.Start > start && v.WritesTo == elected.name && step.shows(v) }); err != nil {
			return fmt.Errorf("never saw that %s: %w", step.outcome, err)
		}
		// This lets every running node be asked in each state.
		sleep(ctx, brief)
	}
	return nil
}

// await returns once that many nodes show a view.
func (p *pair) await(ctx context.Context, nodes int, wanted func(pairView) bool) error {
	for {
		var others []pairView
		missing := nodes
		for _, shown := range p.shown.Range {
			if view := shown.(pairView); wanted(view) {
				missing--
			} else {
				others = append(others, view)
			}
		}
		if missing <= 0 {
			return nil
		}
		if !sleep(ctx, pollPeriod) {
			return fmt.Errorf("the nodes show %+v: %w", others, ctx.Err())
		}
	}
}

// pollPair passes over failed queries, which the other checks judge.
func (f *fleet) pollPair(ctx context.Context, n *node) {
	for p := f.pair; p != nil && sleep(ctx, pollPeriod); {
		start := now()
		reply, err := n.routes().BatchGetRoutes(ctx, &pb.BatchGetRoutesRequest{Topics: []string{pairTopic}})
		if err != nil {
			continue
		}
		view := pairView{Seating: history.Seating{Node: n.name, Span: since(start)}}
		for _, route := range reply.GetRoutes() {
			p.readRoute(route, &view.Seating)
		}
		record(&f.recorder, &f.round.Seatings, view.Seating)
		listed, _ := n.routes().ListBrokers(ctx, &pb.ListBrokersRequest{BrokerName: pairGroup})
		for _, b := range listed.GetBrokers() {
			if b.GetStandby() && b.GetHold() == pb.Hold_HOLD_STREAM {
				view.standbys = append(view.standbys, p.nameOf(b.GetBroker().GetAddress()))
			}
		}
		p.shown.Store(n.name, view)
	}
}

func (p *pair) readRoute(route *pb.Route, into *history.Seating) {
	for _, q := range route.GetQueues() {
		into.WritesTo, into.Writable = p.nameOf(q.GetMasterAddress()), q.GetWritable()
	}
	for _, g := range route.GetGroups() {
		for _, m := range g.GetMembers() {
			if m.GetBrokerId() == 0 {
				into.Masters = append(into.Masters, p.nameOf(m.GetAddress()))
			} else {
				into.Slaves = append(into.Slaves, p.nameOf(m.GetAddress()))
			}
		}
	}
}
