package client

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

// A Change is what happened to a [RouteCache] since the previous Change.
type Change struct {
	// Routes holds the new and changed routes, sorted by topic.
	Routes []*routebookv1.Route
	// Missing names the topics that lost their route, and those selected by
	// name that turned out to have none. It is sorted.
	Missing []string
	Status  CacheStatus
}

// Changes yields what the cache holds, then each change to its routes or its
// status, until ctx ends or Close is called. A slow reader delays nobody: it
// skips to the latest state, and never sees part of a change.
func (c *RouteCache) Changes(ctx context.Context) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		f := c.follow()
		defer c.unfollow(f)
		last := CacheStatus{Stale: true}
		for {
			change, changed := c.collect(f)
			now := change.Status
			news := len(change.Routes)+len(change.Missing) > 0 || now.Node != last.Node || (now.Err == nil) != (last.Err == nil) ||
				errors.Is(now.Err, ErrDenied) != errors.Is(last.Err, ErrDenied)
			if news && !yield(change) {
				return
			}
			last = now
			select {
			case <-changed:
			case <-ctx.Done():
				return
			case <-c.closed:
				return
			}
		}
	}
}

// A follower is one reader of Changes. It holds a set of topics rather than a
// queue of events, so its memory is bounded however far it lags.
type follower struct {
	// seen maps each topic that differs from what the reader last saw to that
	// earlier state. Guarded by the cache's mu.
	seen map[string]*entry
}

func (f *follower) note(topic string, old, next *entry) {
	if earlier, ok := f.seen[topic]; ok {
		old = earlier
	}
	if old == next || old != nil && next != nil && old.route.GetEtag() == next.route.GetEtag() {
		delete(f.seen, topic)
	} else {
		f.seen[topic] = old
	}
}

func (c *RouteCache) follow() *follower {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := &follower{seen: make(map[string]*entry, len(c.entries))}
	for topic := range c.entries {
		f.seen[topic] = nil
	}
	c.followers[f] = true
	return f
}

func (c *RouteCache) unfollow(f *follower) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.followers, f)
}

// collect returns what f has yet to see, and a channel that closes when there may be more.
func (c *RouteCache) collect(f *follower) (Change, <-chan struct{}) {
	// A read lock is enough, and spares lookups: only this reader and apply touch f.
	c.mu.RLock()
	defer c.mu.RUnlock()
	change := Change{Status: c.status}
	for _, topic := range slices.Sorted(maps.Keys(f.seen)) {
		if e := c.entries[topic]; e != nil && e.route != nil {
			change.Routes = append(change.Routes, e.route)
		} else {
			change.Missing = append(change.Missing, topic)
		}
	}
	f.seen = map[string]*entry{}
	return change, c.changed
}
