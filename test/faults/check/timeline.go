package check

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/routebook/routebook/test/faults/history"
)

// strayTime is how long a node may take to reach a Remoting registration whose connection has closed.
const strayTime = time.Second

type link struct{ broker, node string }

type wait struct {
	start  history.Time
	length time.Duration
	node   string
}

// timeline answers what a round proves about a moment.
type timeline struct {
	*history.Round
	acks   map[link][]history.Exchange // by End
	stalls []history.Stall
	waits  map[wait]history.Time // what afterRunning has worked out
}

func newTimeline(round *history.Round) *timeline {
	t := &timeline{Round: round, acks: map[link][]history.Exchange{}, stalls: slices.Clone(round.Stalls), waits: map[wait]history.Time{}}
	for _, e := range round.Exchanges {
		t.acks[link{e.Broker, e.Node}] = append(t.acks[link{e.Broker, e.Node}], e)
	}
	for _, acks := range t.acks {
		slices.SortFunc(acks, func(a, b history.Exchange) int { return cmp.Compare(a.End, b.End) })
	}
	for _, f := range round.Faults {
		if f.Effect == history.NodeFrozen || f.Restarts() {
			t.stalls = append(t.stalls, history.Stall{Subject: f.Target, Span: f.Span})
		}
	}
	return t
}

func span(start, end history.Time) history.Span { return history.Span{Start: start, End: end} }

// running counts a node that is frozen or down as stalled.
func (t *timeline) running(s history.Span, subjects ...string) time.Duration {
	return s.Running(t.stalls, subjects...)
}

// afterRunning returns when the node has had d of running time since start.
func (t *timeline) afterRunning(start history.Time, d time.Duration, node string) history.Time {
	key := wait{start, d, node}
	if _, known := t.waits[key]; !known {
		end := start
		for left := d; left > 0; left = d - t.running(span(start, end), node) {
			end += max(left, time.Millisecond)
		}
		t.waits[key] = end
	}
	return t.waits[key]
}

// faults yields those on a target that have one of the effects.
func (t *timeline) faults(target string, effects ...history.Effect) iter.Seq[history.Fault] {
	return func(yield func(history.Fault) bool) {
		for _, f := range t.Faults {
			if f.Target == target && slices.Contains(effects, f.Effect) && !yield(f) {
				return
			}
		}
	}
}

func (t *timeline) suffered(target string, s history.Span, effects ...history.Effect) bool {
	for f := range t.faults(target, effects...) {
		if f.Overlaps(s) {
			return true
		}
	}
	return false
}

// oneRun reports whether a single process of the node served the whole span.
func (t *timeline) oneRun(node string, s history.Span) bool {
	return !slices.ContainsFunc(t.Faults, func(f history.Fault) bool {
		return f.Target == node && f.Restarts() && s.Overlaps(span(f.Start, f.InForce))
	})
}

// answers yields the node's successful reads.
func (t *timeline) answers(node string) iter.Seq[history.Read] {
	return func(yield func(history.Read) bool) {
		for _, r := range t.Reads {
			if r.Node == node && r.Err == "" && !yield(r) {
				return
			}
		}
	}
}

// lastAck returns the last exchange that had ended by then, and those after it.
func (t *timeline) lastAck(broker, node string, by history.Time) (last history.Exchange, later []history.Exchange, ok bool) {
	acks := t.acks[link{broker, node}]
	next := sort.Search(len(acks), func(i int) bool { return acks[i].End > by })
	if next == 0 {
		return last, nil, false
	}
	return acks[next-1], acks[next:], true
}

// held reports whether the node had no right to drop the broker at any time in the span, which
// no restart may divide. It returns the exchange that vouches for the span's start.
func (t *timeline) held(b history.Broker, node string, s history.Span) (history.Exchange, bool) {
	ack, later, ok := t.lastAck(b.Name, node, s.Start)
	if !ok || !t.oneRun(node, span(ack.Start, s.Start)) || t.disconnected(b, node, span(ack.Start, s.End)) {
		return ack, false
	}
	// The node heard a message no sooner than it was sent, and no later than its ack came.
	deadline := t.afterFreezes(node, ack.Start+t.Timeout)
	for _, next := range later {
		if deadline > s.End || next.End >= deadline {
			break
		}
		deadline = t.afterFreezes(node, max(deadline, next.Start+t.Timeout))
	}
	return ack, deadline > s.End
}

// afterFreezes adds the fresh timeout that a frozen node owes. It does not rely on the node's report.
func (t *timeline) afterFreezes(node string, deadline history.Time) history.Time {
	for f := range t.faults(node, history.NodeFrozen) {
		if f.InForce < deadline {
			deadline = max(deadline, f.Lifted+t.Timeout)
		}
	}
	return deadline
}

// disconnected reports whether the suite closed the broker's connections in the span.
func (t *timeline) disconnected(b history.Broker, node string, s history.Span) bool {
	return t.suffered(b.Name, s, history.BrokerGone, history.BrokerCut) || t.straying(b, node, s)
}

// straying reports whether an abandoned registration may overtake a later one in the span.
// Remoting gives a node nothing to order two connections by.
func (t *timeline) straying(b history.Broker, node string, s history.Span) bool {
	if !b.Remoting {
		return false
	}
	for f := range t.faults(b.Name, history.BrokerGone, history.BrokerCut) {
		if f.Start <= s.End && t.running(span(f.End, s.Start), node) < strayTime {
			return true
		}
	}
	return false
}
