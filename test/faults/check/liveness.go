package check

import (
	"time"

	"github.com/routebook/routebook/test/faults/history"
)

const (
	// lateness is what G3 allows past a timeout.
	lateness = 100 * time.Millisecond
	// delivery is the running time allowed for a close or a last ping to cross the relay and be applied.
	delivery = 100 * time.Millisecond
	// undelayed is the most running time that a query or a broker's message may take.
	undelayed = 500 * time.Millisecond
	// maxBacklog is a few times the flow-control windows and one state of the watched routes.
	maxBacklog  = 1 << 20
	maxResident = 256 << 20
)

func promptness(t *timeline, v *Verdict) {
	for _, b := range t.Brokers {
		for f := range t.faults(b.Name, history.BrokerGone, history.BrokerSilent) {
			for _, node := range t.Nodes {
				for r := range t.answers(node) {
					if r.Stream != 0 || r.Start < f.InForce || r.End > f.Lifted {
						continue
					}
					if due := t.removalDue(f, r); r.Start > due {
						_, routed := r.View[b.Name]
						v.expect(!routed, "after %q, %s still routed %s at %d, %v late", f.Name, node, b.Name, r.Start, r.Start-due)
					}
				}
			}
		}
	}
}

// removalDue returns when the faulty broker must have left the routes of the node that was read.
func (t *timeline) removalDue(f history.Fault, r history.Read) history.Time {
	ack, _, acked := t.lastAck(f.Target, r.Node, r.Start)
	if f.Effect == history.BrokerGone && acked && t.oneRun(r.Node, span(ack.Start, r.End)) {
		return t.afterRunning(f.InForce, delivery, r.Node)
	}
	// A stall or a restart of the node begins a fresh timeout.
	since := f.InForce
	for _, stall := range t.Stalls {
		if stall.Reported && stall.Subject == r.Node && stall.Start <= r.End {
			since = max(since, stall.End)
		}
	}
	for own := range t.faults(r.Node, history.NodeFrozen, history.NodeKilled, history.NodeStopped, history.NodeWiped) {
		if own.Start <= r.End {
			since = max(since, own.End)
		}
	}
	// The timeout itself runs on through any stall that is too short to be reported.
	return t.afterRunning(t.afterRunning(since, delivery, r.Node)+t.Timeout, lateness, r.Node)
}

func noFalseDeaths(t *timeline, v *Verdict) {
	for _, b := range t.Brokers {
		mustStay := func(node string, s history.Span) bool {
			_, held := t.held(b, node, s)
			return held && t.oneRun(node, s)
		}
		for _, node := range t.Nodes {
			for r := range t.answers(node) {
				if _, routed := r.View[b.Name]; mustStay(node, r.Span) {
					v.expect(routed, "%s on %s lacked %s at %d, within its timeout", r.Via, node, b.Name, r.End)
				}
			}
		}
		for _, r := range t.Removals {
			if r.Broker == b.Name {
				v.expect(!mustStay(r.Node, r.Span), "%s removed %s at %d, within its timeout: %s", r.Node, b.Name, r.Start, r.Message)
			}
		}
	}
}

func isolation(t *timeline, v *Verdict) {
	expectUndelayed := func(what, node string, s history.Span, subjects ...string) {
		if t.suffered(node, s, history.ReaderStalled) && t.oneRun(node, s) {
			took := t.running(s, append(subjects, node)...)
			v.expect(took <= undelayed, "%s on %s took %v of running time from %d, beside a stalled reader", what, node, took, s.Start)
		}
	}
	for _, r := range t.Reads {
		if r.Stream == 0 {
			expectUndelayed(r.Via, r.Node, r.Span)
		}
	}
	for _, e := range t.Exchanges {
		if !t.suffered(e.Broker, e.Span, history.BrokerSilent) {
			expectUndelayed("a message of "+e.Broker, e.Node, e.Span, e.Broker)
		}
	}
	for _, b := range t.Backlogs {
		v.expect(b.Bytes <= maxBacklog && b.Resident <= maxResident,
			"%s kept %d bytes for a stalled reader, and held %d in all", b.Node, b.Bytes, b.Resident)
	}
}
