package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/routebook/routebook/test/bench/internal/load"
)

const (
	sharedCase   = "one placement"
	distinctCase = "no shared placement"
	// heapStep is the resolution of the search, in MiB.
	heapStep = 32
	// heapPatience ends a trial whose JVM does little but collect garbage.
	heapPatience = 90 * time.Second
)

var errHeapTooSmall = errors.New("the heap is too small")

func memoryRow(ctx context.Context, b *bench) error {
	f := b.largeFleet()
	b.Notef("%d groups × %d topics, registered one by one and then each queried over Remoting.", f.groups, f.topics)
	for run := range b.runs {
		for _, kase := range []string{sharedCase, distinctCase} {
			b.progress("%s: run %d of %d", kase, run+1, b.runs)
			f.distinct = kase == distinctCase
			err := b.within(ctx, func(ctx context.Context, s *scope) error {
				node, err := s.startRoutebook(ctx)
				if err != nil {
					return err
				}
				return b.profiled(ctx, node, kase, func() error {
					return errors.Join(b.hold(ctx, node, f), b.measureRSS(kase, node))
				})
			})
			if err != nil {
				return err
			}
		}
	}
	if b.has(ctx, java) {
		if err := b.searchHeap(ctx, b.largeFleet()); err != nil {
			return err
		}
	}
	b.atMost(0.25, "RSS ÷ Java's at its smallest heap", b.ratio(sharedCase, metricRSS, java))
	return nil
}

// hold registers the fleet and queries each topic, gently: this is about what stays in memory.
func (b *bench) hold(ctx context.Context, s *server, f fleet) error {
	if err := f.register(ctx, s); err != nil {
		return err
	}
	q, err := b.remotingQuerier(ctx, s, f)
	if err != nil {
		return err
	}
	return q.queryAll(ctx, 4)
}

// searchHeap doubles the heap until Java survives, and then bisects.
func (b *bench) searchHeap(ctx context.Context, f fleet) error {
	var tooSmall, enough int
	var resident float64
	// The first guess is 112 bytes a pair.
	heap := (f.groups*f.topics*112>>20/heapStep + 1) * heapStep
	if b.javaHeap > 0 {
		heap, tooSmall = b.javaHeap, b.javaHeap-1
		b.Notef("Java's heap was given, not searched for.")
	}
	for enough == 0 || enough-tooSmall > heapStep {
		start := time.Now()
		measured, err := b.tryHeap(ctx, f, heap)
		switch {
		case err == nil:
			enough, resident = heap, measured
			b.progress("java survived with %d MiB, in %s", heap, time.Since(start).Round(time.Second))
		case errors.Is(err, errHeapTooSmall) && b.javaHeap == 0 && heap < 2048:
			tooSmall = heap
			b.progress("java with %d MiB: %v", heap, err)
			b.Notef("At %d MiB, %v.", heap, err)
		default:
			return fmt.Errorf("java with %d MiB: %w", heap, err)
		}
		if heap = (tooSmall + enough) / 2 / heapStep * heapStep; enough == 0 {
			heap = 2 * tooSmall
		}
	}
	b.Add(sharedCase, java, metricRSS, resident)
	b.Add(sharedCase, java, "Heap MiB", float64(enough))
	return nil
}

func (b *bench) tryHeap(ctx context.Context, f fleet, heap int) (resident float64, err error) {
	b.progress("trying java with %d MiB", heap)
	err = b.within(ctx, func(ctx context.Context, s *scope) error {
		// A small young generation leaves the most room for the tables.
		nameServer, err := s.startJava(ctx, []string{"-XX:+UseSerialGC", fmt.Sprintf("-Xmx%dm", heap), fmt.Sprintf("-Xmn%dm", heap/8)})
		if err != nil {
			return err
		}
		trial, cancel := context.WithTimeout(ctx, heapPatience)
		defer cancel()
		if err = b.hold(trial, nameServer, f); err == nil {
			resident, err = load.ResidentMiB(nameServer.Pid())
			return err
		}
		if trial.Err() != nil && ctx.Err() == nil {
			return fmt.Errorf("%w: Java had not finished after %s", errHeapTooSmall, heapPatience)
		}
		nameServer.Kill() // This collects its last words.
		if strings.Contains(nameServer.Stdout.String(), "OutOfMemoryError") {
			return fmt.Errorf("%w: Java ran out of memory", errHeapTooSmall)
		}
		return err
	})
	return resident, err
}
