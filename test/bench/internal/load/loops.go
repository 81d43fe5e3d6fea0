// Package load sends requests as cheaply as it can, and reads the kernel's account of a server.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// failurePenalty is the least that a failed request counts for: a stock client's timeout.
// Otherwise a server could improve its latency by refusing.
const failurePenalty = 3 * time.Second

// Saturate has each caller repeat call until the time is up, and returns how many were made.
func Saturate(ctx context.Context, callers int, duration time.Duration, call func() error) (int, error) {
	var made atomic.Int64
	var over atomic.Bool
	defer time.AfterFunc(duration, func() { over.Store(true) }).Stop()
	err := Each(ctx, callers, callers, func(int) error {
		for {
			made.Add(1)
			if err := call(); err != nil || over.Load() {
				return err
			}
		}
	})
	return int(made.Load()), err
}

// Each calls do for 0 to count-1, from so many callers, until one fails.
func Each(ctx context.Context, count, callers int, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(callers)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Offered is the outcome of Offer.
type Offered struct {
	// Millis holds each request's latency, from when it was due to be sent.
	Millis []float64
	Failed int
	// Failure is one of the errors.
	Failure error
}

// Offer starts rate calls a second until ctx ends, however slowly they return, and waits for them.
func Offer(ctx context.Context, rate int, call func() error) (Offered, error) {
	interval := time.Second / time.Duration(rate)
	ticks, due, err := newMetronome(interval)
	if err != nil {
		return Offered{}, err
	}
	defer ticks.Close()
	var result Offered
	var mu sync.Mutex
	var calls sync.WaitGroup
	for tick := make([]byte, 8); err == nil; {
		_, err = ticks.Read(tick)
		for ; !due.After(time.Now()); due = due.Add(interval) {
			intended := due
			calls.Go(func() {
				err := call()
				latency := time.Since(intended)
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					result.Failed, result.Failure, latency = result.Failed+1, err, max(latency, failurePenalty)
				}
				result.Millis = append(result.Millis, latency.Seconds()*1000)
			})
		}
		if ctx.Err() != nil {
			break
		}
	}
	calls.Wait()
	return result, err
}
