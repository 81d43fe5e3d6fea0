package bytecache_test

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/routebook/routebook/internal/bytecache"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func key(format uint8, n int) bytecache.Key {
	k := bytecache.Key{Format: format}
	binary.LittleEndian.PutUint64(k.Digest[:], uint64(n))
	return k
}

func encodes(s string) func() []byte { return func() []byte { return []byte(s) } }

func TestFormatsOfOneRouteAreKeptApart(t *testing.T) {
	c := bytecache.New(1 << 20)
	c.Get(key(bytecache.Proto, 1), encodes("proto"))
	c.Get(key(bytecache.JSON, 1), encodes("json"))
	for format, want := range map[uint8]string{bytecache.Proto: "proto", bytecache.JSON: "json"} {
		if got := c.Get(key(format, 1), encodes("encoded again")); string(got) != want {
			t.Errorf("format %d = %q, want %q", format, got, want)
		}
	}
}

func TestConcurrentMissesEncodeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Too small to keep the result, so only the shared call can explain a count of one.
		c := bytecache.New(1)
		var calls atomic.Int32
		release := make(chan struct{})
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				got := c.Get(key(bytecache.JSON, 1), func() []byte {
					calls.Add(1)
					<-release
					return []byte("route")
				})
				if string(got) != "route" {
					t.Errorf("Get = %q", got)
				}
			})
		}
		synctest.Wait()
		close(release)
		callers.Wait()
		if calls.Load() != 1 {
			t.Errorf("encoded %d times, want once", calls.Load())
		}
	})
}

func TestPanicInEncodeStrandsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := bytecache.New(1 << 20)
		release := make(chan struct{})
		go func() {
			defer func() { _ = recover() }()
			c.Get(key(bytecache.JSON, 1), func() []byte { <-release; panic("broken") })
		}()
		synctest.Wait()
		got := make(chan []byte)
		go func() { got <- c.Get(key(bytecache.JSON, 1), encodes("route")) }()
		synctest.Wait()
		close(release)
		if b := <-got; string(b) != "route" {
			t.Errorf("Get = %q", b)
		}
	})
}

func TestStaysWithinItsBudget(t *testing.T) {
	const budget = 64 << 10
	for _, size := range []int{0, 1000, 2 * budget} {
		c := bytecache.New(budget)
		for n := range 1000 {
			if got := c.Get(key(bytecache.JSON, n), func() []byte { return make([]byte, size) }); len(got) != size {
				t.Fatalf("got %d bytes, want %d", len(got), size)
			}
		}
		if held := c.Bytes(); held > budget || (size < budget && held < budget/2) {
			t.Errorf("entries of %d bytes: holds %d of %d", size, held, budget)
		}
	}
}

func TestHitAllocatesNothing(t *testing.T) {
	c := bytecache.New(1 << 20)
	route := []byte("route")
	allocs := testing.AllocsPerRun(1000, func() {
		c.Get(key(bytecache.Proto, 1), func() []byte { return route })
	})
	if allocs != 0 {
		t.Errorf("a hit allocates %v times", allocs)
	}
}
