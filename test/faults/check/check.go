// Package check judges a round of the fault suite against each guarantee.
// A check passes over an observation unless the history proves what it must be.
package check

import (
	"fmt"

	"github.com/routebook/routebook/test/faults/history"
)

// Check is one guarantee.
type Check struct {
	Name  string
	judge func(*timeline, *Verdict)
}

// All lists the checks.
var All = []Check{
	{"G1 Atomic", atomicity},
	{"G2 Read your writes", readYourWrites},
	{"G3 Prompt", promptness},
	{"G4 No false deaths", noFalseDeaths},
	{"G5 Watches converge", watchesConverge},
	{"G6 Isolated", isolation},
	{"G7 Quiet exit", quietExit},
	{"G8 Warm start", warmStart},
	{"G9 Durable", durability},
	{"Linearizable", linearizability},
	{"Failover", oneMaster},
}

// Verdict is what a check made of a round.
type Verdict struct {
	// Judged counts the observations that could have been violations.
	Judged     int
	Violations []string
}

// Judge checks one round.
func (c Check) Judge(round *history.Round) (v Verdict) {
	c.judge(newTimeline(round), &v)
	return v
}

// expect judges one observation.
func (v *Verdict) expect(holds bool, format string, args ...any) {
	if v.Judged++; !holds {
		v.Violations = append(v.Violations, fmt.Sprintf(format, args...))
	}
}
