package registry

import (
	"context"
	"fmt"
	"time"
)

const (
	// MaxDrains bounds the drains of one registry.
	MaxDrains = 100_000
	// maxEffectTopics bounds the names in a [DrainEffect].
	maxEffectTopics = 1000
)

// Drain stops writes to a group. It belongs to the name, so it outlasts the group's brokers.
type Drain struct {
	Name   string
	Reason string
	// UntilRestart ends the drain when the master has left and a master registers again.
	UntilRestart bool
	// By says who asked for it, for people to read.
	By   string
	Time time.Time
}

// DrainRequest asks for a drain to begin or to end.
type DrainRequest struct {
	Name   string
	Reason string
	By     string
	// UntilRestart is that of [Drain]. Such a drain never replaces one that has no end.
	UntilRestart bool
	// ValidateOnly reports the effect and changes nothing.
	ValidateOnly bool
}

// DrainEffect is what a [DrainRequest] comes to.
type DrainEffect struct {
	// Drain is the one in force afterwards, or nil.
	Drain   *Drain
	Changed bool
	// Present says that the group has a member, and Topics counts its topics.
	Present bool
	Topics  int
	// Unwritable holds the first of UnwritableCount user topics that the group declares writable
	// and that no group takes writes for afterwards.
	Unwritable      []string
	UnwritableCount int
}

func (req *DrainRequest) check() error {
	return firstError(CheckField("broker_name", req.Name), checkOptional("reason", req.Reason))
}

// Drain stops writes to a group, present or not. The drain is in the store before it is visible.
func (r *Registry) Drain(ctx context.Context, req DrainRequest) (DrainEffect, error) {
	if err := req.check(); err != nil {
		return DrainEffect{}, err
	}
	r.storeMu.Lock()
	defer r.storeMu.Unlock()
	s := r.State()
	old := s.Drain(req.Name)
	drain := &Drain{Name: req.Name, Reason: req.Reason, UntilRestart: req.UntilRestart, By: req.By, Time: time.Now().Round(0)}
	switch {
	case old == nil && s.drains.Len() >= MaxDrains:
		return DrainEffect{}, OverLimit("broker_name", "this node has the limit of %d drains; undrain some", MaxDrains)
	// A drain with an end may lapse at any moment, so a repeat of it is stored again.
	case old != nil && !old.UntilRestart && (req.UntilRestart || req.Reason == "" || req.Reason == old.Reason):
		drain = old
	}
	effect := s.effectOf(req.Name, drain)
	effect.Changed = drain != old && (old == nil || old.UntilRestart != drain.UntilRestart || old.Reason != drain.Reason)
	// A shared store may be ahead of this node, so it is told even what seems to change nothing.
	if req.ValidateOnly || drain == old && !r.shares() {
		return effect, nil
	}
	return effect, r.persist(
		func(store Store) error { return store.SaveDrain(ctx, *drain) },
		func(c *change) {
			c.setDrain(req.Name, drain)
			c.reportDrain(EventDrained, req.Name, drain.clause(""))
		})
}

// Undrain ends a group's drain, if it has one.
func (r *Registry) Undrain(ctx context.Context, req DrainRequest) (DrainEffect, error) {
	if err := req.check(); err != nil {
		return DrainEffect{}, err
	}
	r.storeMu.Lock()
	defer r.storeMu.Unlock()
	s := r.State()
	effect := s.effectOf(req.Name, nil)
	effect.Changed = s.Drain(req.Name) != nil
	if _, stillStored := r.lapsedDrains.Load(req.Name); req.ValidateOnly || !effect.Changed && !stillStored && !r.shares() {
		return effect, nil
	}
	return effect, r.persist(
		func(store Store) error { return store.DeleteDrain(ctx, req.Name) },
		func(c *change) {
			if c.Drain(req.Name) != nil {
				c.setDrain(req.Name, nil)
				c.reportDrain(EventUndrained, req.Name, "undrained"+byAndWhy(req.By, req.Reason))
			}
		})
}

// Drain returns the drain on a name, or nil.
func (s *State) Drain(name string) *Drain {
	drain, _ := s.drains.Get(name)
	return drain
}

// ListDrains returns a page of drains in name order.
func (s *State) ListDrains(req PageRequest) (Page[*Drain], error) {
	p, err := newPager("drains", req)
	if err != nil {
		return Page[*Drain]{}, err
	}
	return fillPage(p, withPrefix(&s.drains, "", p.after), func(d *Drain) int { return lengthOf(d.Name, d.Reason, d.By) }), nil
}

// effectOf looks at a group as if it had that drain.
func (s *State) effectOf(name string, drain *Drain) DrainEffect {
	effect, g := DrainEffect{Drain: drain}, s.Group(name)
	if g == nil {
		return effect
	}
	effect.Present, effect.Topics = true, g.Topics.Len()
	if drain == nil && g.Master() != nil {
		return effect
	}
	writableElsewhere := memoize(func(p *placement) bool {
		return s.writable(p, func(other *Group) bool { return other == g })
	})
	for row := range g.Topics.withPrefix("") {
		p, _ := s.topics.Get(row.name)
		if !row.queues.Writable() || writableElsewhere(p) || s.Kind(row.name) != KindUser {
			continue
		}
		if effect.UnwritableCount++; effect.UnwritableCount <= maxEffectTopics {
			effect.Unwritable = append(effect.Unwritable, row.name)
		}
	}
	return effect
}

// setDrain ends the drain if given nil.
func (c *change) setDrain(name string, drain *Drain) {
	c.dirty = true
	if drain == nil {
		c.drains.Delete(name)
	} else {
		c.drains.Set(name, drain)
	}
	if _, present := c.groups.Get(name); present {
		c.save(c.draft(name), nil)
	}
}

// settleDrain marks a draft as drained, unless its new master ends the drain.
func (c *change) settleDrain(old, g *Group) {
	drain := c.Drain(g.Name)
	if g.Drained = drain != nil; g.Drained && drain.UntilRestart && !c.merging && restarted(old.Master(), g.Master()) && !c.ranAllAlong(old, g.Master(), drain) {
		g.Drained = false
		c.drains.Delete(g.Name)
		c.lapsed = append(c.lapsed, drain)
		c.report(EventUndrained, &g.Master().Broker, "%s/%s is undrained: its master registered again", g.Cluster, g.Name)
	}
}

func restarted(was, is *LiveBroker) bool {
	switch {
	case is == nil || is.restored():
		return false
	case was == nil || !was.sameProcess(&is.Broker):
		return true
	}
	return was.claimGiven && is.claimGiven && !was.ClaimedAt.Equal(is.ClaimedAt)
}

// ranAllAlong reports whether a master is new only to this node, which may have started without
// its routes: the node saw no master of the group leave, and this one is older than the drain.
func (c *change) ranAllAlong(old *Group, master *LiveBroker, drain *Drain) bool {
	sawOne := old.Master() != nil || old.lastMaster != nil || c.lostGroups.get(joinKey(master.Cluster, master.Name)) != nil
	return !sawOne && master.claimGiven && master.ClaimedAt.Before(drain.Time)
}

// clause returns text such as `drained by ops ("disk swap"), until its master restarts`.
// when goes before the drain's end, and may be empty.
func (d *Drain) clause(when string) string {
	text := "drained" + byAndWhy(d.By, d.Reason) + when
	if d.UntilRestart {
		text += ", until its master restarts"
	}
	return text
}

func byAndWhy(by, reason string) (text string) {
	if by != "" {
		text = " by " + by
	}
	if reason != "" {
		text += fmt.Sprintf(" (%q)", reason)
	}
	return text
}

func (c *change) reportDrain(kind EventKind, name, clause string) {
	about, label := Broker{Name: name}, name
	if g := c.Group(name); g != nil {
		about.Cluster, label = g.Cluster, g.Cluster+"/"+name
	}
	c.report(kind, &about, "%s is %s", label, clause)
}
