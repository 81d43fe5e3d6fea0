package registry

import (
	"crypto/sha256"
	"encoding/binary"
)

// Digest identifies content. Equal content has equal digests on every node.
// It is a truncated SHA-256, since caches trust it and brokers choose the input.
type Digest [16]byte

func (d Digest) uint64() uint64 { return binary.BigEndian.Uint64(d[:]) }

// hasher collects values in a form that no other sequence of values shares.
type hasher []byte

func (h hasher) int(v int64) hasher     { return binary.AppendVarint(h, v) }
func (h hasher) text(s string) hasher   { return append(h.int(int64(len(s))), s...) }
func (h hasher) digest(d Digest) hasher { return append(h, d[:]...) }

func (h hasher) bool(v bool) hasher {
	if v {
		return append(h, 1)
	}
	return append(h, 0)
}

func (h hasher) sum() Digest {
	full := sha256.Sum256(h)
	return Digest(full[:len(Digest{})])
}
