package client

import "time"

// timings holds the waits that are too long for a test to sit through.
type timings struct {
	// queueAllowance is how much longer than a ping a table may wait for its
	// ack: after a restart, it queues behind those of the whole fleet.
	queueAllowance time.Duration
	// ping caps both the time between pings and the wait for a ping's ack, so
	// that a broker with a long timeout still notices a dead connection soon.
	ping time.Duration
	// sync is how long a new watch may go without progress on a node's first try.
	sync time.Duration
	// silence ends a watch that has missed two of the node's signs of life.
	silence time.Duration
}

func defaultTimings() timings {
	return timings{queueAllowance: 30 * time.Second, ping: 10 * time.Second, sync: 3 * time.Second, silence: 35 * time.Second}
}
