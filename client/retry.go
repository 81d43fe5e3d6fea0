package client

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 3 * time.Second
	// A stream that lasted this long ends the run of faults before it.
	stableAfter = 5 * time.Second
)

// newBackoff returns doubling, jittered waits of at most ceiling.
func newBackoff(ceiling time.Duration) *backoff.ExponentialBackOff {
	const jitter = 0.5
	return &backoff.ExponentialBackOff{
		InitialInterval:     firstRetry,
		RandomizationFactor: jitter,
		Multiplier:          2,
		MaxInterval:         time.Duration(float64(ceiling) / (1 + jitter)),
	}
}

// newRedialBackoff paces a broker with that timeout, or 0 for the default. A restarted node keeps
// a saved broker for one timeout only, so each wait leaves part of that to register in.
func newRedialBackoff(timeout time.Duration) *backoff.ExponentialBackOff {
	if timeout == 0 {
		return newBackoff(slowestRetry)
	}
	return newBackoff(min(slowestRetry, timeout*3/5))
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
