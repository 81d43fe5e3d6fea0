package remoting_test

import (
	"fmt"
	"testing"

	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/server"
)

func TestARegistrationThatFindsNoRoomKeepsItsBrokerAlive(t *testing.T) {
	n := start(t, server.Config{MaxTableBytes: 20_000})
	b1 := n.broker("east/b1/0@1", "orders", "logs")
	var topics []string
	for i := range 600 {
		topics = append(topics, fmt.Sprint("t", i))
	}
	before := n.brokers()[0].GetLastSeenAt().AsTime()
	contains(t, b1.expect(wire.SystemError, registration("east/b1/0@1", topics...)).Remark, "--max-table-bytes")
	equal(t, "seen since", n.brokers()[0].GetLastSeenAt().AsTime().After(before), true)
	equal(t, "its old topics", b1.hasRoute("orders"), true)
	equal(t, "its new topics", b1.hasRoute("t1"), false)
}
