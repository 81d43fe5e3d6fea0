package registry

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	meanChunkRows = 128
	maxChunkRows  = 1024
	maxProblems   = 3
)

// NewTable builds a table from a source that cannot be asked to mend it, such as a stock broker
// or a snapshot. A topic may have no queues, and the last of two with one name counts.
// Topics that no route could show are left out, and the first few are returned as errors.
// It may overwrite topics.
func (r *Registry) NewTable(topics []Topic) (_ *Table, problems []error) {
	topics = slices.DeleteFunc(topics, func(t Topic) bool {
		field, err := t.problem()
		if err != nil && len(problems) < maxProblems {
			problems = append(problems, Invalid("topic "+field, "%v", err))
		}
		return err != nil
	})
	rows := r.rows(topics)
	slices.SortFunc(rows, compareRows)
	sameName := func(a, b row) bool { return a.name == b.name }
	if rows = slices.CompactFunc(rows, sameName); len(rows) < len(topics) {
		// A stable sort takes three times as long, so only a table with repeats pays for one.
		rows = r.rows(topics)
		slices.Reverse(rows)
		slices.SortStableFunc(rows, compareRows)
		rows = slices.CompactFunc(rows, sameName)
	}
	return r.edit(emptyTable, rows), problems
}

func (r *Registry) sharedQueuesOf(q Queues) *sharedQueues {
	digest := q.digest()
	return r.queuePool.intern(digest, func() *sharedQueues { return &sharedQueues{q, digest} })
}

// rows converts topics, keeping their order.
func (r *Registry) rows(topics []Topic) []row {
	rows := make([]row, len(topics))
	seen := map[Queues]*sharedQueues{}
	var last *sharedQueues
	for i, topic := range topics {
		if last == nil || last.Queues != topic.Queues {
			if last = seen[topic.Queues]; last == nil {
				last = r.sharedQueuesOf(topic.Queues)
				seen[topic.Queues] = last
			}
		}
		rows[i] = row{name: topic.Name, queues: last}
	}
	return rows
}

// edit applies edits, which are sorted and name no topic twice.
func (r *Registry) edit(t *Table, edits []row) *Table {
	if len(edits) == 0 {
		return t
	}
	b := tableBuilder{registry: r, chunks: make([]*Chunk, 0, len(t.chunks)+1)}
	for i, chunk := range t.chunks {
		// The last chunk may end for lack of rows, so it takes every edit that is left.
		untouched := len(edits) == 0 || edits[0].name > chunk.lastName() && i < len(t.chunks)-1
		if untouched && len(b.pending) == 0 {
			b.chunks = append(b.chunks, chunk)
			continue
		}
		for _, old := range chunk.rows {
			for ; len(edits) > 0 && edits[0].name < old.name; edits = edits[1:] {
				b.add(edits[0])
			}
			if len(edits) > 0 && edits[0].name == old.name {
				old, edits = edits[0], edits[1:]
			}
			b.add(old)
		}
	}
	for _, edit := range edits {
		b.add(edit)
	}
	b.cut()
	return newTable(b.chunks)
}

// merge returns t with every topic of other added or replaced. It takes nothing away, not even a mapping.
func (r *Registry) merge(t, other *Table) *Table {
	if t.Len() == 0 {
		return other
	}
	// Comparing skips shared chunks but walks the rest of t, which a small table should not pay for.
	candidates := t.editsTo(other)
	if other.Len() < t.Len()/2 {
		candidates = other.withPrefix("")
	}
	var puts []row
	for put := range candidates {
		if put.queues == nil {
			continue
		}
		old := t.get(put.name)
		if old != nil && old.Mapping != nil && put.queues.Mapping == nil {
			queues := put.queues.Queues
			queues.Mapping = old.Mapping
			put.queues = r.sharedQueuesOf(queues)
		}
		if put.queues != old {
			puts = append(puts, put)
		}
	}
	return r.edit(t, puts)
}

type tableBuilder struct {
	registry *Registry
	chunks   []*Chunk
	pending  []row
	scratch  hasher
}

func (b *tableBuilder) add(r row) {
	if r.queues == nil {
		return
	}
	b.pending = append(b.pending, r)
	if len(b.pending) == maxChunkRows || xxhash.Sum64String(r.name)%meanChunkRows == 0 {
		b.cut()
	}
}

func (b *tableBuilder) cut() {
	if len(b.pending) == 0 {
		return
	}
	b.scratch = b.scratch[:0]
	for _, r := range b.pending {
		b.scratch = b.scratch.text(r.name).digest(r.queues.digest)
	}
	digest := b.scratch.sum()
	b.chunks = append(b.chunks, b.registry.chunkPool.intern(digest, func() *Chunk {
		rows, state := slices.Clone(b.pending), b.registry.State()
		for i := range rows {
			rows[i].name = state.sharedName(rows[i].name)
		}
		return &Chunk{rows: rows, digest: digest, footprint: footprintOf(rows)}
	}))
	b.pending = b.pending[:0]
}

// sharedName returns a string equal to topic that keeps no request buffer alive,
// and that other tables use too if they have the topic.
func (s *State) sharedName(topic string) (shared string) {
	s.topics.Ascend(topic, func(name string, _ *placement) bool {
		shared = name
		return false
	})
	if shared != topic {
		return strings.Clone(topic)
	}
	return shared
}
