package registry_test

import (
	"fmt"
	"testing"

	"github.com/routebook/routebook/registry"
)

// atEachSize runs a benchmark on a registry in which eight groups serve every topic.
func atEachSize(b *testing.B, bench func(b *testing.B, r *registry.Registry, topics []string)) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprintf("topics=%d", size), func(b *testing.B) {
			r, topics := registry.New(registry.Config{}), numbered("topic-", size)
			for i := range 8 {
				hold(b, r, broker(fmt.Sprintf("east/b%d/0@host%d", i, i), topics...))
			}
			b.ReportAllocs()
			bench(b, r, topics)
		})
	}
}

func BenchmarkLookup(b *testing.B) {
	atEachSize(b, func(b *testing.B, r *registry.Registry, topics []string) {
		for i := 0; b.Loop(); i += 7919 {
			if _, ok := r.State().Route(topics[i%len(topics)], registry.View{}); !ok {
				b.Fatal("no route")
			}
		}
	})
}

func BenchmarkPing(b *testing.B) {
	atEachSize(b, func(b *testing.B, r *registry.Registry, _ []string) {
		h := r.State().Broker("east", "host0:1").Hold
		for b.Loop() {
			must(b, h.Ping())
		}
	})
}

// BenchmarkRegistration adds a ninth group to every topic.
func BenchmarkRegistration(b *testing.B) {
	atEachSize(b, func(b *testing.B, r *registry.Registry, topics []string) {
		reg := broker("east/new/0@new", topics...)
		for b.Loop() {
			h := hold(b, r, reg)
			b.StopTimer()
			h.Release()
			b.StartTimer()
		}
	})
}

// BenchmarkRemoval removes a broker whose ten topics are spread over the table.
func BenchmarkRemoval(b *testing.B) {
	atEachSize(b, func(b *testing.B, r *registry.Registry, topics []string) {
		reg := broker("east/small/0@small")
		for i := range 10 {
			reg.Topics = append(reg.Topics, topic(topics[i*len(topics)/10]))
		}
		for b.Loop() {
			b.StopTimer()
			h := hold(b, r, reg)
			b.StartTimer()
			h.Release()
		}
	})
}
