package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

// State says whether a node holds a broker's registration.
type State int

const (
	// StateConnecting means that the broker is not registered, and keeps trying.
	StateConnecting State = iota
	// StateRegistered means that the node holds the broker, perhaps as a standby.
	StateRegistered
	// StateEnded is final: another process took the broker's cluster and
	// address, the broker was unregistered, or the [Announcer] was closed.
	StateEnded
)

func (s State) String() string {
	switch s {
	case StateConnecting:
		return "connecting"
	case StateRegistered:
		return "registered"
	case StateEnded:
		return "ended"
	}
	return fmt.Sprintf("State(%d)", int(s))
}

// NodeStatus is how a broker stands with one node.
type NodeStatus struct {
	// Node is the entry in [Config.Nodes].
	Node string
	// Address is what Node resolved to. It is empty until a lookup succeeds.
	Address string
	State   State
	// Synced reports that the node has acknowledged the latest topics and role.
	Synced bool
	// Standing is the broker's place in its group. It is nil unless State is [StateRegistered].
	Standing *routebookv1.Standing
	// Err is the latest fault or, while registered, why the node refused the topics.
	Err error

	refusesLatest bool
}

func (s NodeStatus) equal(other NodeStatus) bool {
	return s.Node == other.Node && s.Address == other.Address && s.State == other.State && s.Synced == other.Synced &&
		proto.Equal(s.Standing, other.Standing) && fmt.Sprint(s.Err) == fmt.Sprint(other.Err)
}

// Status returns the status of every node, sorted by node and address.
func (a *Announcer) Status() []NodeStatus {
	nodes, _ := a.status()
	return nodes
}

// Standing returns the broker's place in its group according to the first node
// that holds it, or nil if none does.
func (a *Announcer) Standing() *routebookv1.Standing {
	for _, node := range a.Status() {
		if node.Standing != nil {
			return node.Standing
		}
	}
	return nil
}

// Changes yields the current [Announcer.Status], then each new one, until ctx
// ends or Close is called. A slow reader skips to the latest.
func (a *Announcer) Changes(ctx context.Context) iter.Seq[[]NodeStatus] {
	return func(yield func([]NodeStatus) bool) {
		var last []NodeStatus
		for {
			nodes, changed := a.status()
			if !slices.EqualFunc(nodes, last, NodeStatus.equal) && !yield(slices.Clone(nodes)) {
				return
			}
			last = nodes
			select {
			case <-changed:
			case <-ctx.Done():
				return
			case <-a.closed:
				return
			}
		}
	}
}

// WaitSynced waits until at least one node has acknowledged the latest topics
// and role. It fails early if every node has refused them or the credentials,
// or has ended the registration.
func (a *Announcer) WaitSynced(ctx context.Context) error {
	for {
		nodes, changed := a.status()
		var faults []error
		hopeless := true
		for _, node := range nodes {
			if node.Synced {
				return nil
			}
			if node.Err != nil {
				faults = append(faults, &nodeError{endpoint{node.Node, node.Address}, node.Err})
			}
			hopeless = hopeless && (node.State == StateEnded || node.refusesLatest || isDenial(node.Err))
		}
		if hopeless {
			return errors.Join(faults...)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), errors.Join(faults...))
		case <-a.closed:
			return fmt.Errorf("announcer is %w", ErrClosed)
		}
	}
}

func (a *Announcer) status() ([]NodeStatus, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	nodes := make([]NodeStatus, 0, len(a.links)+len(a.unresolved))
	for node, err := range a.unresolved {
		nodes = append(nodes, NodeStatus{Node: node, Err: err})
	}
	for _, l := range a.links {
		nodes = append(nodes, NodeStatus{
			Node:          l.to.node,
			Address:       l.to.address,
			State:         l.state,
			Synced:        l.held == a.declared,
			Standing:      l.standing,
			Err:           l.err,
			refusesLatest: l.refused == a.declared.table,
		})
	}
	slices.SortFunc(nodes, func(x, y NodeStatus) int {
		return cmp.Or(cmp.Compare(x.Node, y.Node), cmp.Compare(x.Address, y.Address))
	})
	return nodes, a.changed
}
