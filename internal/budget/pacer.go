package budget

import "time"

const (
	paceBytes = 2 << 20
	pacePause = 100 * time.Microsecond
)

// pacer stops all large requests for a moment after every paceBytes that they take.
//
// Go runs goroutines in the order that they became ready. Without the pause, a query that comes
// just after hundreds of registrations waits until they have filled the whole budget.
type pacer chan int // holds the bytes taken since the last pause

func newPacer() pacer {
	p := make(pacer, 1)
	p <- 0
	return p
}

func (p pacer) count(bytes int) {
	taken := <-p + bytes
	if taken >= paceBytes {
		time.Sleep(pacePause)
		taken = 0
	}
	p <- taken
}
