package registry

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"
)

// The bounds on a page. A larger size is cut to MaxPageSize.
const (
	DefaultPageSize = 1000
	MaxPageSize     = 10000
	// MaxReplyBytes is what a reply may take in protobuf, unless a single item is larger.
	MaxReplyBytes = 1 << 20

	// itemOverhead covers an item's numbers, tags and lengths.
	itemOverhead = 128
	// pageBytes leaves room for the token.
	pageBytes = MaxReplyBytes - 8<<10
)

// PageRequest asks for one page of a list.
type PageRequest struct {
	// Size is DefaultPageSize if zero.
	Size int
	// Token is empty, or the previous page's NextToken. It works on any node.
	Token string
}

// Page is one part of a sorted list. It may be short without being the last.
type Page[T any] struct {
	Items []T
	// NextToken is empty on the last page.
	NextToken string
}

// pager cuts one list into pages. A token holds the last key, and a checksum that ties it to the list.
type pager struct {
	list  string
	size  int
	after string
}

// Limit is the most items that the page may hold.
func (req PageRequest) Limit() (int, error) {
	if req.Size < 0 {
		return 0, Invalid("page_size", "is %d; it cannot be negative", req.Size)
	}
	return min(cmp.Or(req.Size, DefaultPageSize), MaxPageSize), nil
}

func newPager(list string, req PageRequest) (pager, error) {
	size, err := req.Limit()
	p := pager{list: list, size: size}
	if err != nil || req.Token == "" {
		return p, err
	}
	if raw, err := base64.RawURLEncoding.DecodeString(req.Token); err == nil && len(raw) > 4 {
		if p.after = string(raw[4:]); p.token(p.after) == req.Token {
			return p, nil
		}
	}
	return p, Invalid("page_token", "does not come from a list of %s; pass next_page_token unchanged, or leave it out", list)
}

func (p pager) token(key string) string {
	sum := binary.BigEndian.AppendUint32(nil, uint32(xxhash.Sum64String(joinKey(p.list, key))))
	return base64.RawURLEncoding.EncodeToString(append(sum, key...))
}

// fillPage takes entries until the page is full. textBytes counts the text in an item.
func fillPage[T any](p pager, entries iter.Seq2[string, T], textBytes func(T) int) Page[T] {
	var page Page[T]
	var last string
	bytes := 0
	for key, item := range entries {
		bytes += textBytes(item) + itemOverhead
		if len(page.Items) == p.size || bytes > pageBytes && len(page.Items) > 0 {
			page.NextToken = p.token(last)
			break
		}
		page.Items, last = append(page.Items, item), key
	}
	return page
}

func lengthOf(texts ...string) (bytes int) {
	for _, text := range texts {
		bytes += len(text) + 3
	}
	return bytes
}
