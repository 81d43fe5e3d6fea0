// Package registry tracks live brokers and derives topic routes from them.
// It holds every routing rule, and knows nothing of networks, disks or encodings.
//
// [Registry.Register] gives a broker a [Hold], which keeps it routed until the hold ends.
// [State.Route] looks a topic up, and [Registry.Watch] follows it. [Registry.Restore] starts from
// a saved state, and [Registry.Merge] takes in the changes of other nodes.
//
// One writer at a time applies a change and publishes an immutable [State].
// Readers take no lock.
//
// Invariants:
//   - A registration, update or removal is visible whole or not at all.
//   - A State, and all that it returns, never changes. Callers share it and must not write to it.
//   - A change costs what it touches, and a ping touches one timestamp.
//   - A slow [Watcher] may skip states; it never delays a writer.
//   - Once [Registry.Run] returns, nothing changes, so stopping removes no broker.
package registry
