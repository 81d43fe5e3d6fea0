//go:build linux

package load

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func TestOfferKeepsSendingWhileNothingReturns(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var started atomic.Int32
	got, err := Offer(ctx, 1000, func() error {
		if started.Add(1) == 20 {
			cancel()
		}
		<-ctx.Done()
		return ErrBusy
	})
	if err != nil || got.Failed < 20 || got.Failed != len(got.Millis) || !errors.Is(got.Failure, ErrBusy) {
		t.Fatalf("got %+v, %v; want at least 20 calls, all refused", got, err)
	}
	if least := slices.Min(got.Millis); least < failurePenalty.Seconds()*1000 {
		t.Fatalf("a refusal counted for only %v ms", least)
	}
}
