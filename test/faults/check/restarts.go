package check

import (
	"time"

	"github.com/routebook/routebook/test/faults/history"
)

// saveDelay is how soon a change to the routes is on disk.
const saveDelay = 2 * time.Second

func quietExit(t *timeline, v *Verdict) {
	for _, node := range t.Nodes {
		for f := range t.faults(node, history.NodeStopped) {
			for _, b := range t.Brokers {
				for _, r := range t.Reads {
					// A watch that ends with no word of the broker has kept the promise.
					if r.Node != node || r.Stream == 0 || r.Start > f.Start || r.End < f.Start {
						continue
					}
					if _, held := t.held(b, node, span(r.Start, f.InForce)); held {
						_, routed := r.View[b.Name]
						v.expect(routed || r.Err != "", "%s told a watcher at %d, while stopping, that %s had left", node, r.End, b.Name)
					}
				}
				t.expectRestored(f, b, f.Start-1, v)
			}
		}
	}
}

func warmStart(t *timeline, v *Verdict) {
	for _, node := range t.Nodes {
		for f := range t.faults(node, history.NodeKilled) {
			var saved history.Time
			for r := range t.answers(node) {
				if r.End > saved && t.running(span(r.End, f.Start), node, history.Disk(node)) >= saveDelay {
					saved = r.End
				}
			}
			for _, b := range t.Brokers {
				t.expectRestored(f, b, saved, v)
			}
		}
		for f := range t.faults(node, history.NodeWiped) {
			for _, r := range t.Reads {
				if r.Node == node && r.Start > f.InForce && r.End < f.Lifted+t.Warmup && (r.Err == "" || r.Warming) {
					v.expect(r.Warming, "%s answered %s at %d, while warming up, with %+v", node, r.Via, r.End, r.View)
				}
			}
		}
	}
}

// expectRestored judges the reads in the timeout after a restart, if the broker was held from
// the time of the last sure save until the node's end.
func (t *timeline) expectRestored(f history.Fault, b history.Broker, saved history.Time, v *Verdict) {
	ack, held := t.held(b, f.Target, span(saved, f.InForce))
	if !held {
		return
	}
	for _, r := range t.Reads {
		if r.Node != f.Target || r.Start <= f.InForce || r.End >= f.Lifted+t.Timeout || r.Err != "" && !r.Warming ||
			t.disconnected(b, r.Node, span(saved, r.End)) {
			continue
		}
		s, routed := r.View[b.Name]
		v.expect(routed && s.Version() >= ack.Version, "after %q, %s on %s saw %+v of %s at %d (%s), not version %d or later",
			f.Name, r.Via, r.Node, s, b.Name, r.End, r.Err, ack.Version)
	}
}
