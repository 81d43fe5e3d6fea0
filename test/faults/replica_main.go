//go:build linux

package faults

import (
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"

	"google.golang.org/grpc"

	"github.com/routebook/routebook/client"
)

const (
	pairGroup = "pair"
	pairTopic = "pair.orders"
)

// role is a replica's place in the pair.
type role struct {
	ID    int64
	Epoch uint32
}

// runReplica announces a member of the pair, and then takes each role that arrives on stdin.
func runReplica(spec brokerSpec) error {
	self, epoch := master(pairGroup, spec.Address), spec.Role.Epoch
	self.BrokerId = &spec.Role.ID
	a, err := client.Announce(client.Config{
		Nodes:       slices.Collect(maps.Keys(spec.Nodes)),
		Log:         slog.New(slog.NewTextHandler(os.Stderr, nil)),
		DialOptions: []grpc.DialOption{grpc.WithChainStreamInterceptor(spec.tap)},
	}, client.Announcement{Broker: self, Topics: table(epoch, pairTopic), StateVersion: int64(epoch), Timeout: brokerTimeout})
	if err != nil {
		return err
	}
	defer a.Close()
	for roles := json.NewDecoder(os.Stdin); err == nil; {
		var next role
		if err = roles.Decode(&next); err == nil {
			// In this order, a node that acknowledges the table has the role too.
			err = errors.Join(a.SetRole(client.Role{BrokerID: &next.ID, StateVersion: int64(next.Epoch)}), a.SetTopics(table(next.Epoch, pairTopic)))
		}
	}
	return err
}
