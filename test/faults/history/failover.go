package history

// Promotion is the election of the pair's slave. From then on its table's version is the epoch.
type Promotion struct {
	Broker string
	Epoch  uint32
}

// Seating is a reply to a query for the pair's route.
type Seating struct {
	Node string
	Span
	// Masters are the brokers shown with id 0, and Slaves the others.
	Masters, Slaves []string
	// WritesTo is the broker that the queues name as their master.
	WritesTo string `json:",omitempty"`
	Writable bool
}
