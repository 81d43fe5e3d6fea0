package registry

import (
	"fmt"
	"slices"
)

// maxFindings bounds an explanation of a topic that is on hundreds of groups.
const maxFindings = 32

// Explanation says why a topic has no route, or no writable one.
type Explanation struct {
	Routed   bool
	Writable bool
	// Summary is the answer in one sentence.
	Summary string
	// Findings has the main reason first.
	Findings []Finding
	// NearNames is set only for a topic with no route.
	NearNames []string
	Askers    []Asker
}

// Explain is [State.WhyMissing] in full, and covers topics that have a route too.
// It looks at every broker, and for a missing topic at every name.
func (r *Registry) Explain(topic string) (Explanation, error) {
	if err := CheckField("topic", topic); err != nil {
		return Explanation{}, err
	}
	var e Explanation
	if s := r.State(); s.TopicClusters(topic) != nil {
		e = s.explainRouted(topic)
	} else {
		e = s.explainMissing(topic)
	}
	e.Findings = e.Findings[:min(len(e.Findings), maxFindings)]
	e.Askers = r.askers.of(topic)
	return e, nil
}

func (s *State) explainMissing(topic string) Explanation {
	e := Explanation{Summary: fmt.Sprintf("Topic %q has no route.", topic), NearNames: s.nearNames(topic)}
	if lost := s.lostTopics.get(topic); lost != nil {
		e.Findings = append(e.Findings, lost.finding())
	}
	e.Findings = append(e.Findings, s.unroutedDeclarers(topic)...)
	switch {
	case s.brokers.Len() == 0:
		e.Findings = append(e.Findings, emptyRegistryFinding)
	case len(e.Findings) == 0:
		e.Findings = []Finding{unknownFinding(e.NearNames)}
	}
	return e
}

func (s *State) explainRouted(topic string) Explanation {
	p, _ := s.topics.Get(topic)
	summary := s.summarize(p)
	e := Explanation{Routed: true, Writable: summary.WritableQueues > 0}
	queues := "but has no writable queue"
	if e.Writable {
		queues = "and has " + plural(int(summary.WritableQueues), "writable queue")
	}
	e.Summary = fmt.Sprintf("Topic %q is routed to %s %s.", topic, plural(summary.Groups, "group"), queues)
	for g, share := range s.sharesIn(p, "") {
		e.Findings = append(e.Findings, s.whyUnwritable(g, share.queues.Queues)...)
	}
	e.Findings = append(e.Findings, s.unroutedDeclarers(topic)...)
	return e
}

func (s *State) whyUnwritable(g *Group, declared Queues) (findings []Finding) {
	add := func(diagnosis Diagnosis, format string, args ...any) {
		findings = append(findings, Finding{diagnosis, g.Cluster + "/" + g.Name + " " + fmt.Sprintf(format, args...)})
	}
	switch last := g.lastMaster; {
	case g.Master() != nil:
	case last != nil:
		add(DiagnosisNoMaster, "has no master, so it is read-only. Its master was %s %s. Start it again, or promote a slave.", last.Broker.Address, last.clause())
	default:
		add(DiagnosisNoMaster, "has no master, so it is read-only. Start the broker with id 0.")
	}
	if drain := s.Drain(g.Name); drain != nil {
		add(DiagnosisDrained, "was %s. Undrain it to restore writes.", drain.clause(" on "+drain.Time.UTC().Format(timeLayout)))
	}
	if !declared.Writable() {
		add(DiagnosisReadOnly, "declares it read-only, with perm %d and %s. Change the topic on the broker.",
			declared.Perm, plural(int(declared.Write), "write queue"))
	}
	return findings
}

// unroutedDeclarers finds the brokers whose table has the topic to no effect, standbys first.
func (s *State) unroutedDeclarers(topic string) []Finding {
	var standbys, slaves []Finding
	for b := range values(withPrefix(&s.roster, "", "")) {
		switch {
		case !b.declared.has(topic):
		case b.Standby && len(standbys) < maxFindings:
			standbys = append(standbys, s.standbyFinding(b))
		case !b.Standby && len(slaves) < maxFindings && !s.Group(b.Name).Topics.has(topic):
			slaves = append(slaves, Finding{DiagnosisSlaveOnly,
				fmt.Sprintf("%s declares it but is a slave, and a group's topics come from its master.", b)})
		}
	}
	return slices.Concat(standbys, slaves)
}
