package check_test

import (
	"slices"
	"testing"

	"github.com/routebook/routebook/test/faults/check"
	h "github.com/routebook/routebook/test/faults/history"
)

func TestFailoverWantsOneMasterOfTheHighestEpoch(t *testing.T) {
	led := func(at int, master string) h.Seating {
		return h.Seating{Node: "n", Span: ms(at, at+1), Masters: []string{master}, WritesTo: master, Writable: true}
	}
	failover := check.All[slices.IndexFunc(check.All, func(c check.Check) bool { return c.Name == "Failover" })]
	for name, c := range map[string]struct{ good, bad h.Seating }{
		"two masters":              {led(0, "old"), h.Seating{Masters: []string{"old", "b"}, WritesTo: "old", Writable: true}},
		"a master and its slave":   {led(0, "old"), h.Seating{Masters: []string{"b"}, Slaves: []string{"b"}, WritesTo: "b", Writable: true}},
		"writes with no master":    {h.Seating{Slaves: []string{"b"}}, h.Seating{Slaves: []string{"b"}, Writable: true}},
		"no writes with a master":  {led(0, "old"), h.Seating{Masters: []string{"old"}, WritesTo: "old"}},
		"deposed, after the ack":   {led(99, "old"), led(101, "old")},
		"no master, after the ack": {led(101, "b"), h.Seating{Node: "n", Span: ms(101, 102)}},
		"deposed, before a crash":  {led(1600, "old"), led(900, "old")},
	} {
		for wantViolations, seating := range []h.Seating{c.good, c.bad} {
			round := roundOf(ack(10, 1), ack(100, 2), fault("n", h.NodeKilled, 1000, 1500))
			round.Promotions, round.Seatings = []h.Promotion{{Broker: "b", Epoch: 2}}, []h.Seating{seating}
			if found := failover.Judge(round).Violations; len(found) != wantViolations {
				t.Errorf("%s: want %d violations, got %q", name, wantViolations, found)
			}
		}
	}
}
