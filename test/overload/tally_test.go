//go:build overload

package overload

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The outcomes other than a refusal, which goes by the flag that it names.
const (
	accepted = "accepted"
	closed   = "closed"
	missing  = "not found"
)

// tally has the latency of each attempt, by flood and outcome.
type tally struct {
	mu        sync.Mutex
	latencies map[[2]string][]time.Duration
}

var flagName = regexp.MustCompile(`--[a-z-]+`)

func outcomeOf(err error) string {
	switch {
	case err == nil:
		return accepted
	case err == errClosed: //nolint:errorlint // It is never wrapped.
		return closed
	case strings.Contains(err.Error(), "No broker declares it"):
		return missing
	case flagName.MatchString(err.Error()):
		return flagName.FindString(err.Error())
	}
	return fmt.Sprintf("unexplained: %.120s", regexp.MustCompile(`:\d{4,}`).ReplaceAllString(err.Error(), ""))
}

// attempt times one try, unless the end of the flood cuts it short.
func (t *tally) attempt(ctx context.Context, flood string, try func() error) error {
	start := time.Now()
	err := try()
	took := time.Since(start)
	if ctx.Err() == nil {
		key := [2]string{flood, outcomeOf(err)}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.latencies[key] = append(t.latencies[key], took)
	}
	return err
}

// judge prints the tally, and wants each flood to have met the outcomes listed for it.
func (t *tally) judge(test *testing.T, wanted map[string][]string) {
	for _, key := range slices.SortedFunc(maps.Keys(t.latencies), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		all := slices.Sorted(slices.Values(t.latencies[key]))
		at := func(percent int) time.Duration { return all[(len(all)-1)*percent/100].Round(100 * time.Microsecond) }
		fmt.Printf("  %-26s %-18s %7d  p50 %-9v p99 %-9v max %v\n", key[0], key[1], len(all), at(50), at(99), at(100))
		if strings.HasPrefix(key[1], "unexplained") {
			test.Errorf("%s: %s", key[0], key[1])
		}
		if key[1] != accepted && (at(50) > quickRefusal(key[1]) || at(100) > slowestRefusal) {
			test.Errorf("%s: the refusals for %s are slow", key[0], key[1])
		}
	}
	for flood, outcomes := range wanted {
		if !slices.ContainsFunc(outcomes, func(outcome string) bool { return len(t.latencies[[2]string{flood, outcome}]) > 0 }) {
			test.Errorf("%s never met %q, so it proves nothing", flood, outcomes)
		}
	}
}

// slowestRefusal is the longest wait for the decode budget, and time to send and decode.
const slowestRefusal = 15 * time.Second

// quickRefusal bounds the median. A request must wait its turn and be decoded before its topics can be weighed.
func quickRefusal(outcome string) time.Duration {
	if outcome == "--max-table-bytes" || outcome == "--max-watchers" {
		return slowestRefusal
	}
	return 2 * time.Second
}
