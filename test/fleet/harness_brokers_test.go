//go:build fleet

package fleet

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/routebook/routebook/client"
	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
)

const (
	cluster = "main"
	// topic is on every broker.
	topic = "orders"
	// longTimeout outlasts any test, so that a busy machine expires nobody.
	longTimeout = 10 * time.Minute
	// briefTimeout is one that a test can wait for.
	briefTimeout = 2 * time.Second
)

// identity has an address that is only announced. Nothing dials it.
func identity(group string, id int64) *pb.Broker {
	address := fmt.Sprintf("127.0.%d.1:%d", id, 1+crc32.ChecksumIEEE([]byte(group))%65535)
	return &pb.Broker{Cluster: cluster, BrokerName: group, BrokerId: &id, Address: address}
}

func table(names ...string) (topics []*pb.TopicConfig) {
	for _, name := range names {
		topics = append(topics, &pb.TopicConfig{Name: name, ReadQueues: 4, WriteQueues: 4})
	}
	return topics
}

func numbered(start string, count int) (names []string) {
	for i := range count {
		names = append(names, start+strconv.Itoa(i))
	}
	return names
}

// announce returns once the node at address holds the broker.
func announce(t *testing.T, address string, broker *pb.Broker, moreTopics ...string) *client.Announcer {
	t.Helper()
	a, err := client.Announce(client.Config{Nodes: []string{address}},
		client.Announcement{Broker: broker, Topics: table(append(moreTopics, topic)...), Timeout: longTimeout})
	must(t, err)
	t.Cleanup(a.Close)
	must(t, a.WaitSynced(deadline(t)))
	return a
}

// announceBriefly starts a master whose timeout a test can wait for.
func announceBriefly(t *testing.T, address, group string) {
	t.Helper()
	a, err := client.Announce(client.Config{Nodes: []string{address}},
		client.Announcement{Broker: identity(group, 0), Topics: table(topic), Timeout: briefTimeout})
	must(t, err)
	t.Cleanup(a.Close)
}

func registration(broker *pb.Broker, timeout time.Duration) *pb.Registration {
	return &pb.Registration{Broker: broker, Topics: table(topic), Timeout: durationpb.New(timeout)}
}

// lease registers a broker that never comes back by itself.
func (n *node) lease(r *pb.Registration) {
	n.t.Helper()
	_, err := n.RegisterBroker(deadline(n.t), &pb.RegisterBrokerRequest{Registration: r})
	must(n.t, err)
}

func (n *node) remoting() *wire.Client {
	n.t.Helper()
	conn, err := wire.Dial(deadline(n.t), n.RemotingAddr)
	must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	return conn
}

// stockCall sends what a stock master of that group would, and expects success.
func stockCall(t *testing.T, conn *wire.Client, code int32, group string) {
	t.Helper()
	request := wire.Frame{Header: wire.Header{Code: code, Fields: wire.Fields{
		{Key: "clusterName", Value: cluster}, {Key: "brokerName", Value: group}, {Key: "brokerId", Value: "0"},
		{Key: "brokerAddr", Value: identity(group, 0).GetAddress()}, {Key: "haServerAddr", Value: "127.0.0.1:10912"},
		{Key: "heartbeatTimeoutMillis", Value: strconv.Itoa(int(longTimeout.Milliseconds()))},
	}}}
	const version = `{"counter":3,"stateVersion":0,"timestamp":1750000000000}`
	switch code {
	case wire.RegisterBroker:
		// As from a 5.x broker, no two bodies are the same.
		request.Body = fmt.Appendf(nil, `{"filterServerList":[],"topicConfigSerializeWrapper":{"dataVersion":%s,`+
			`"mappingDataVersion":{"counter":0,"stateVersion":0,"timestamp":%d},"topicConfigTable":{`+
			`%[3]q:{"perm":6,"readQueueNums":4,"writeQueueNums":4,"topicName":%[3]q},`+
			`%[4]q:{"perm":7,"readQueueNums":1,"writeQueueNums":1,"topicName":%[4]q}}}}`, version, time.Now().UnixMicro(), topic, group)
	case wire.QueryDataVersion:
		request.Body = []byte(version)
	}
	reply, err := conn.Call(deadline(t), request)
	must(t, expect(err, reply.Code == 0, "request %d got code %d: %s", code, reply.Code, reply.Remark))
}

// watcher keeps each state of the common topic's route that an SDK cache has had.
type watcher struct {
	mu     sync.Mutex
	states []string
}

// watch returns once the watcher has the route.
func watch(t *testing.T, address, route string) *watcher {
	t.Helper()
	cache, err := client.Watch(client.Config{Nodes: []string{address}}, client.Selection{Topics: []string{topic}})
	must(t, err)
	t.Cleanup(cache.Close)
	w := new(watcher)
	go func() {
		for change := range cache.Changes(t.Context()) {
			w.mu.Lock()
			for _, route := range change.Routes {
				w.states = append(w.states, describe(route))
			}
			if len(change.Missing) > 0 {
				w.states = append(w.states, "")
			}
			w.mu.Unlock()
		}
	}()
	w.await(t, route)
	return w
}

// await returns all the states, once the last is route.
func (w *watcher) await(t *testing.T, route string) (states []string) {
	t.Helper()
	eventually(t, func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		states = w.states
		return expect(nil, len(states) > 0 && states[len(states)-1] == route, "a watcher had %q, and never %q", states, route)
	})
	return states
}

// watchAll watches through the balancer and on each node. The function that it returns waits for
// the last route, and fails if a state before it lacked any of the groups that it is given.
func (f *fleet) watchAll(route string) func(last string, live ...string) {
	t := f.t
	t.Helper()
	awaitRoute(t, route, f.nodes...)
	watchers := []*watcher{watch(t, f.balancer.Addr(), route)}
	for _, n := range f.nodes {
		watchers = append(watchers, watch(t, n.GRPCAddr, route))
	}
	return func(last string, live ...string) {
		t.Helper()
		for _, w := range watchers {
			expectKept(t, w.await(t, last), live...)
		}
	}
}

func expectKept(t *testing.T, states []string, live ...string) {
	t.Helper()
	for _, state := range states {
		for _, group := range live {
			if !slices.Contains(strings.Fields(state), group) {
				t.Fatalf("a watcher lost %s: it had %q", group, states)
			}
		}
	}
}

// awaitHolders waits until n says that a group's only broker is held by exactly these nodes.
func (n *node) awaitHolders(group string, holders ...*node) {
	n.t.Helper()
	var want []string
	for _, h := range holders {
		want = append(want, h.status().GetNode())
	}
	slices.Sort(want)
	eventually(n.t, func(ctx context.Context) error {
		reply, err := n.ListBrokers(ctx, &pb.ListBrokersRequest{BrokerName: group})
		got := reply.GetBrokers()
		return expect(err, len(got) == 1 && slices.Equal(got[0].GetNodes(), want), "%s is %v, want it held by %q", group, got, want)
	})
}
