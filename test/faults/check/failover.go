package check

import (
	"slices"

	"github.com/routebook/routebook/test/faults/history"
)

func oneMaster(t *timeline, v *Verdict) {
	for _, s := range t.Seatings {
		var named []string
		if s.WritesTo != "" {
			named = []string{s.WritesTo}
		}
		v.expect(slices.Equal(s.Masters, named) && !slices.Contains(s.Slaves, s.WritesTo) && s.Writable == (s.WritesTo != ""),
			"%s showed neither one master that takes writes nor a read-only group: %+v", s.Node, s)
		for _, p := range t.Promotions {
			// A node that has lost the elected broker, or only restored it, may route the deposed one.
			ack, held := t.held(history.Broker{Name: p.Broker}, s.Node, s.Span)
			if held && ack.Version >= p.Epoch && t.oneRun(s.Node, s.Span) {
				v.expect(slices.Equal(s.Masters, []string{p.Broker}), "%s showed %q as master at %d, but had acknowledged %s under epoch %d at %d",
					s.Node, s.Masters, s.End, p.Broker, p.Epoch, ack.End)
			}
		}
	}
}
