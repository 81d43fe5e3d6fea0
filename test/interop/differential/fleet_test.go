//go:build interop

package differential

import (
	"maps"
	"slices"
)

// This file tracks the fleet that the random run has registered. Replies are compared with each
// other, never with this: it only steers the run, and says exactly where a difference is due.

// process is a broker of the random run.
type process struct {
	broker
	group *group
	// link carried its last registration. It is nil while the broker is down.
	link *link
	// sent is the counter of its last registration.
	sent int
	// tableWanted says that routebook answers its 322 with changed=true.
	tableWanted bool
}

type group struct {
	name, cluster string
	processes     []*process
	members       map[int]*process
	// declared is what the brokers said, and stockPerm what stock has made of it.
	declared  table
	stockPerm map[string]int
	drained   bool
}

func (g *group) hasMaster() bool { return g.members[0] != nil }

// first returns the member with the lowest id, or nil.
func (g *group) first() *process {
	if len(g.members) == 0 {
		return nil
	}
	return g.members[slices.Min(slices.Collect(maps.Keys(g.members)))]
}

func (g *group) acting() bool { return !g.hasMaster() && g.first() != nil && g.first().acting }

func (g *group) derivedPerm(topic string) int {
	if g.drained || !g.hasMaster() {
		return g.declared[topic].perm &^ permWrite
	}
	return g.declared[topic].perm
}

func (g *group) overwriteStockPerms(change func(int) int) {
	for topic, perm := range g.stockPerm {
		g.stockPerm[topic] = change(perm)
	}
}

func readOnly(perm int) int { return perm &^ permWrite }

func (g *group) withdraw(p *process) {
	maps.DeleteFunc(g.members, func(_ int, member *process) bool { return member == p })
}

// seat reports whether the id was vacant.
func (p *process) seat(l *link) (vacant bool) {
	g := p.group
	holder := g.members[p.id]
	g.withdraw(p)
	g.members[p.id], p.link = p, l
	g.drained = g.drained && (p.id != 0 || holder == p)
	return holder == nil
}

func (p *process) suppliesTopics() bool { return p.id == 0 || p.is5x() && p.group.first() == p }

// declare notes a registration of a seated broker. Stock rereads the topics that it has only if fresh.
func (p *process) declare(topics, mapped table, fresh bool) {
	g := p.group
	whole := !slices.ContainsFunc(p.builtIns(), func(topic string) bool { _, ok := topics[topic]; return !ok })
	p.sent, p.tableWanted = p.counter, p.tableWanted && !whole
	if !p.suppliesTopics() {
		return
	}
	for topic, q := range topics {
		if _, known := g.declared[topic]; fresh || !known {
			if g.stockPerm[topic] = q.perm; g.acting() {
				g.stockPerm[topic] = readOnly(q.perm)
			}
		}
		q.epoch = g.declared[topic].epoch
		g.declared[topic] = q
	}
	for topic, m := range mapped {
		if q, known := g.declared[topic]; known {
			q.epoch = m.epoch
			g.declared[topic] = q
		}
	}
	p.tableWanted = p.tableWanted || whole && len(g.declared) > len(topics)
}

func (p *process) left() {
	g := p.group
	g.withdraw(p)
	p.link, p.tableWanted = nil, false
	switch {
	case len(g.members) == 0:
		clear(g.declared)
		clear(g.stockPerm)
	case g.acting():
		g.overwriteStockPerms(readOnly)
	}
}

func (g *group) deleteTopic(topic string) {
	if _, known := g.declared[topic]; !known {
		return
	}
	delete(g.declared, topic)
	delete(g.stockPerm, topic)
	for _, p := range g.members {
		p.tableWanted = true
	}
}
