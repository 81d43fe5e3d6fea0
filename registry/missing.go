package registry

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Diagnosis is one reason why a topic has no route, or no writable one.
type Diagnosis int

// The diagnoses.
const (
	// DiagnosisUnknown means that no broker is known to have declared the topic.
	DiagnosisUnknown Diagnosis = iota + 1
	DiagnosisEmptyRegistry
	// DiagnosisBrokerLeft means that the topic went with its last group.
	DiagnosisBrokerLeft
	// DiagnosisTopicRemoved means that a live broker withdrew the topic, or an operator deleted it.
	DiagnosisTopicRemoved
	// DiagnosisStandby means that a broker declares the topic but is not routed.
	DiagnosisStandby
)

// Finding is a [Diagnosis] with a sentence for people.
type Finding struct {
	Diagnosis Diagnosis
	Message   string
}

// quickStandbys bounds how many standbys WhyMissing asks.
const quickStandbys = 16

// WhyMissing gives the main reason why a topic has no route.
// Its cost does not grow with the registry, since consumers poll for missing topics all day.
func (s *State) WhyMissing(topic string) Finding {
	if lost := s.lostTopics.get(topic); lost != nil {
		return lost.finding()
	}
	asked := 0
	for b := range values(withPrefix(&s.standbys, "", "")) {
		if b.declared.has(topic) {
			return s.standbyFinding(b)
		}
		if asked++; asked == quickStandbys {
			break
		}
	}
	if s.brokers.Len() == 0 {
		return Finding{DiagnosisEmptyRegistry, "No broker is registered with this node. Check that the brokers run and have its address."}
	}
	return unknownFinding(s.neighboursOf(topic))
}

func (d *Departure) finding() Finding {
	diagnosis := DiagnosisBrokerLeft
	if d.Cause == CauseWithdrawn || d.Cause == CauseDeleted {
		diagnosis = DiagnosisTopicRemoved
	}
	return Finding{diagnosis, fmt.Sprintf("It was served by %s %s.", d.Broker, d.clause())}
}

func (s *State) standbyFinding(b *LiveBroker) Finding {
	return Finding{DiagnosisStandby, fmt.Sprintf("%s declares it but is a standby: %s.", b, s.Standing(b).StandbyReason)}
}

func unknownFinding(near []string) Finding {
	advice := "Check the name, or create the topic on a broker."
	if len(near) > 0 {
		advice = fmt.Sprintf(`Did you mean "%s"?`, strings.Join(near, `" or "`))
	}
	return Finding{DiagnosisUnknown, "No broker declares it. " + advice}
}

// neighboursOf returns the names on either side of topic, if they look like it.
func (s *State) neighboursOf(topic string) (near []string) {
	if s.Kind(topic) != KindUser {
		return nil // A program made the name, so it is no typo.
	}
	consider := func(name string, _ *placement) bool {
		if _, ok := typoDistance(topic, name); ok {
			near = append(near, name)
		}
		return false
	}
	s.topics.Descend(topic, consider)
	s.topics.Ascend(topic, consider)
	return near
}

// typoDistance counts the edits between two names, in any letter case,
// and reports whether they are few enough for a slip.
func typoDistance(a, b string) (int, bool) {
	limit := min(2, max(len(a), len(b))/3)
	if len(a) > len(b)+limit || len(b) > len(a)+limit {
		return 0, false
	}
	distance := levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
	return distance, distance <= limit
}
