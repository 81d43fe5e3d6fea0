package budget_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/routebook/routebook/internal/budget"
)

func TestRequestsThatGrowTogetherAllFinishWithinTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total, request, step = 100, 60, 10
		b := budget.New(total)
		var inUse atomic.Int64
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				lease := b.Lease()
				for range request / step {
					if err := lease.Grow(t.Context(), step); err != nil {
						t.Error(err)
					}
					if now := inUse.Add(step); now > total+request {
						t.Errorf("%d bytes in use", now)
					}
					time.Sleep(time.Millisecond)
				}
				inUse.Add(-request)
				lease.Release()
			})
		}
		all.Wait()
	})
}
