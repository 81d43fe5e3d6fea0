package registry

import (
	"errors"
	"iter"
	"slices"
	"sort"
	"strings"
)

// Table is an immutable set of topics in name order.
//
// It is cut into chunks at points that depend only on the names. Tables that are nearly equal
// therefore share nearly all their chunks, and comparing them skips what they share.
type Table struct {
	chunks []*Chunk
	size   int
	digest Digest
	// routedBytes sums that part of the chunks' footprints.
	routedBytes int
}

var emptyTable = newTable(nil)

func newTable(chunks []*Chunk) *Table {
	t := &Table{chunks: chunks}
	h := make(hasher, 0, len(chunks)*len(Digest{}))
	for _, c := range chunks {
		t.size += len(c.rows)
		t.routedBytes += c.footprint.routed
		h = h.digest(c.digest)
	}
	t.digest = h.sum()
	return t
}

// Chunk is a run of a [Table], and the unit in which tables are stored.
type Chunk struct {
	rows      []row
	digest    Digest
	footprint footprint
}

// row is one topic. In an edit, nil queues remove it.
type row struct {
	name   string
	queues *sharedQueues
}

// sharedQueues is interned, so equal values are equal pointers.
type sharedQueues struct {
	Queues
	digest Digest
}

func compareRows(a, b row) int { return strings.Compare(a.name, b.name) }

// Len is the number of topics.
func (t *Table) Len() int { return t.size }

// Digest identifies the table's content.
func (t *Table) Digest() Digest { return t.digest }

// JoinChunks returns the table that has these chunks.
func JoinChunks(chunks []*Chunk) (*Table, error) {
	for i := 1; i < len(chunks); i++ {
		if chunks[i-1].lastName() >= chunks[i].rows[0].name {
			return nil, errors.New("the chunks of a table are out of order")
		}
	}
	return newTable(chunks), nil
}

// Chunks returns the table's parts in order.
func (t *Table) Chunks() []*Chunk { return t.chunks }

// Digest identifies the chunk's content.
func (c *Chunk) Digest() Digest { return c.digest }

// Topics returns a copy of the chunk's content.
func (c *Chunk) Topics() []Topic {
	topics := make([]Topic, len(c.rows))
	for i, r := range c.rows {
		topics[i] = Topic{Name: r.name, Queues: r.queues.Queues}
	}
	return topics
}

func (c *Chunk) lastName() string { return c.rows[len(c.rows)-1].name }

// seek returns the chunks and the offset in the first of them at which names reach from.
func (t *Table) seek(from string) cursor {
	i := sort.Search(len(t.chunks), func(i int) bool { return t.chunks[i].lastName() >= from })
	c := cursor{chunks: t.chunks[i:]}
	if !c.done() {
		c.offset, _ = slices.BinarySearchFunc(c.chunks[0].rows, row{name: from}, compareRows)
	}
	return c
}

// get returns nil if the table lacks the topic.
func (t *Table) get(name string) *sharedQueues {
	if c := t.seek(name); !c.done() && c.row().name == name {
		return c.row().queues
	}
	return nil
}

func (t *Table) has(name string) bool { return t.get(name) != nil }

// withPrefix yields the rows whose names start with prefix.
func (t *Table) withPrefix(prefix string) iter.Seq[row] {
	return func(yield func(row) bool) {
		for c := t.seek(prefix); !c.done(); c.advance() {
			if r := c.row(); !strings.HasPrefix(r.name, prefix) || !yield(r) {
				return
			}
		}
	}
}

// editsTo yields, in name order, the edits that turn t into next.
func (t *Table) editsTo(next *Table) iter.Seq[row] {
	return func(yield func(row) bool) {
		from, to := cursor{chunks: t.chunks}, cursor{chunks: next.chunks}
		for !from.done() || !to.done() {
			var order int
			switch {
			case from.done():
				order = 1
			case to.done():
				order = -1
			case from.offset == 0 && to.offset == 0 && from.chunks[0] == to.chunks[0]:
				from.chunks, to.chunks = from.chunks[1:], to.chunks[1:]
				continue
			default:
				order = compareRows(from.row(), to.row())
			}
			switch {
			case order < 0:
				if !yield(row{name: from.row().name}) {
					return
				}
			case order > 0 || from.row().queues != to.row().queues:
				if !yield(to.row()) {
					return
				}
			}
			if order <= 0 {
				from.advance()
			}
			if order >= 0 {
				to.advance()
			}
		}
	}
}

type cursor struct {
	chunks []*Chunk
	offset int
}

func (c *cursor) done() bool { return len(c.chunks) == 0 }
func (c *cursor) row() row   { return c.chunks[0].rows[c.offset] }

func (c *cursor) advance() {
	if c.offset++; c.offset == len(c.chunks[0].rows) {
		c.chunks, c.offset = c.chunks[1:], 0
	}
}
