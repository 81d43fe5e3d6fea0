package client

import (
	"testing"
	"time"
)

func TestG8ABrokerRedialsWithinTheTimeoutOfItsRestoredHold(t *testing.T) {
	for timeout, ceiling := range map[time.Duration]time.Duration{
		0: 3 * time.Second, 500 * time.Millisecond: 300 * time.Millisecond, 2 * time.Second: 1200 * time.Millisecond, time.Minute: 3 * time.Second,
	} {
		retry := newRedialBackoff(timeout)
		for range 1000 {
			if wait := retry.NextBackOff(); wait <= 0 || wait > ceiling {
				t.Fatalf("with a timeout of %v it waits %v, want at most %v", timeout, wait, ceiling)
			}
		}
	}
}
