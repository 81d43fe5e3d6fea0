package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxDepartedGroups = 100

// CutoverTopic is a topic that depends on a cluster.
type CutoverTopic struct {
	Name string
	Kind TopicKind
	// Lost says that the topic is not where it should go. Otherwise it is there but takes no writes.
	Lost bool
}

// CutoverCount is the number of such topics of one kind.
type CutoverCount struct {
	Kind       TopicKind
	Lost       int
	Unwritable int
}

// Cutover is what retiring a cluster would cost. All but Page is set on the first page only.
type Cutover struct {
	Page[CutoverTopic]
	// Safe says that only system topics depend on the cluster.
	Safe   bool
	Counts []CutoverCount
	// Departed holds the last member of each of the cluster's groups that left lately.
	Departed []*Departure
}

// CheckCutover finds the topics of a cluster that another does not serve as well.
// If to is empty, any other cluster will do.
func (s *State) CheckCutover(cluster, to string, req PageRequest) (Cutover, error) {
	p, err := newPager("cutover topics", req)
	if err = firstError(err, CheckField("cluster", cluster), checkOptional("to", to)); err != nil {
		return Cutover{}, err
	}
	if to == cluster {
		return Cutover{}, Invalid("to", "is the cluster to retire; name another, or leave it out")
	}
	for _, name := range []string{cluster, to} {
		if name != "" && !s.HasCluster(name) {
			return Cutover{}, s.unknownCluster(name)
		}
	}
	dependents := func(yield func(string, CutoverTopic) bool) {
		fateOf := memoize(func(placed *placement) fate { return s.fateOf(placed, cluster, to) })
		for name, placed := range withPrefix(&s.topics, "", p.after) {
			if f := fateOf(placed); f != survives && !yield(name, CutoverTopic{name, s.Kind(name), f == lost}) {
				return
			}
		}
	}
	cutover := Cutover{Page: fillPage(p, dependents, func(t CutoverTopic) int { return len(t.Name) })}
	if req.Token != "" {
		return cutover, nil
	}
	var counts [KindSystem + 1]CutoverCount
	for _, topic := range dependents {
		count := &counts[topic.Kind]
		if count.Kind = topic.Kind; topic.Lost {
			count.Lost++
		} else {
			count.Unwritable++
		}
	}
	cutover.Counts = slices.DeleteFunc(counts[:], func(c CutoverCount) bool { return c.Kind == 0 })
	cutover.Safe = !slices.ContainsFunc(cutover.Counts, func(c CutoverCount) bool { return c.Kind != KindSystem })
	cutover.Departed = s.departedGroups(cluster)
	return cutover, nil
}

type fate int

const (
	survives fate = iota
	lost
	unwritable
)

// fateOf goes by what the old cluster declares, since it is usually drained by the time of the check.
func (s *State) fateOf(p *placement, cluster, to string) fate {
	isHeir := func(name string) bool { return name != cluster && (to == "" || name == to) }
	switch {
	case !p.inCluster(cluster):
		return survives
	case !slices.ContainsFunc(p.shares, func(s *share) bool { return isHeir(s.cluster) }):
		return lost
	case slices.ContainsFunc(p.shares, func(s *share) bool { return s.cluster == cluster && s.queues.Writable() }) &&
		!s.writable(p, func(g *Group) bool { return !isHeir(g.Cluster) }):
		return unwritable
	}
	return survives
}

// departedGroups returns the latest first.
func (s *State) departedGroups(cluster string) []*Departure {
	prefix, byKey := joinKey(cluster, ""), map[string]*Departure{}
	maps.Insert(byKey, withPrefix(&s.lostGroups.older, prefix, ""))
	maps.Insert(byKey, withPrefix(&s.lostGroups.newer, prefix, ""))
	maps.DeleteFunc(byKey, func(key string, _ *Departure) bool {
		_, back := s.routed.Get(key)
		return back
	})
	departed := slices.SortedFunc(maps.Values(byKey), func(a, b *Departure) int { return b.Time.Compare(a.Time) })
	return departed[:min(len(departed), maxDepartedGroups)]
}

func (s *State) unknownCluster(name string) error {
	var known nameSample
	for cluster := range withPrefix(&s.clusterTopics, "", "") {
		known.add(cluster)
	}
	clauses := []string{"no live broker is in it"}
	if departed := s.departedGroups(name); len(departed) > 0 {
		clauses = append(clauses, fmt.Sprintf("it had %s %s", departed[0].Broker, departed[0].clause()))
	}
	if known.total > 0 {
		clauses = append(clauses, fmt.Sprintf("this node has %s", known))
	}
	return fmt.Errorf("%w %q: %s", ErrUnknownCluster, name, strings.Join(clauses, "; "))
}
