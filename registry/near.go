package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxNearNames = 5
	maxTypos     = 2
)

// neighboursOf returns routed names that look like topic, from a few that cost one lookup each.
func (s *State) neighboursOf(topic string) (near []string) {
	if s.Kind(topic) != KindUser {
		return nil // A program made the name, so it is no typo.
	}
	if _, ok := s.topics.Get(withoutNamespace(topic)); ok {
		return []string{withoutNamespace(topic)}
	}
	consider := func(name string, _ *placement) bool {
		if _, ok := typoDistance(strings.ToLower(topic), strings.ToLower(name)); ok {
			near = append(near, name)
		}
		return false
	}
	s.topics.Descend(topic, consider)
	s.topics.Ascend(topic, consider)
	return near
}

// nearNames returns the routed names that look most like topic, whatever their namespace.
func (s *State) nearNames(topic string) []string {
	type candidate struct {
		name     string
		distance int
	}
	var best []candidate
	wanted := strings.ToLower(withoutNamespace(topic))
	for name := range withPrefix(&s.topics, "", "") {
		distance, ok := typoDistance(wanted, strings.ToLower(withoutNamespace(name)))
		if !ok {
			continue
		}
		if name[:len(name)-len(withoutNamespace(name))] != topic[:len(topic)-len(withoutNamespace(topic))] {
			distance++
		}
		best = append(best, candidate{name, distance})
		slices.SortStableFunc(best, func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) })
		best = best[:min(len(best), maxNearNames)]
	}
	var names []string
	for _, c := range best {
		names = append(names, c.name)
	}
	return names
}

// withoutNamespace turns ns%orders into orders. A leading % begins %RETRY% or the like instead.
func withoutNamespace(topic string) string {
	if i := strings.IndexByte(topic, '%'); i > 0 {
		return topic[i+1:]
	}
	return topic
}

// typoDistance counts the edits between two names, and reports whether they are few enough for a slip.
func typoDistance(a, b string) (int, bool) {
	limit := min(maxTypos, max(len(a), len(b))/3)
	if len(a) > len(b)+limit || len(b) > len(a)+limit {
		return 0, false
	}
	// Two edits leave one third of a name whole, which is far cheaper to look for.
	third := len(a) / 3
	if !strings.Contains(b, a[:third]) && !strings.Contains(b, a[third:2*third]) && !strings.Contains(b, a[2*third:]) {
		return 0, false
	}
	distance := levenshtein.ComputeDistance(a, b)
	return distance, distance <= limit
}
