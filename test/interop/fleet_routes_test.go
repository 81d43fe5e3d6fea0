//go:build interop

package interop_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
)

const noRoute = "no route"

// group is how these tests write a group's part of a route: "a 4 queues perm 6 0=127.0.0.1:20911".
// An empty address skips that id.
func group(name string, queues, perm uint32, addresses ...string) string {
	text := fmt.Sprintf("%s %d queues perm %d", name, queues, perm)
	for id, address := range addresses {
		if address != "" {
			text += fmt.Sprintf(" %d=%s", id, address)
		}
	}
	return text
}

func groups(each ...string) string { return strings.Join(each, "; ") }

func describeRoute(route *pb.Route) string {
	var parts []string
	for i, queue := range route.GetQueues() {
		text := group(queue.GetBrokerName(), queue.GetWriteQueues(), queue.GetPerm())
		for _, member := range route.GetGroups()[i].GetMembers() {
			text += fmt.Sprintf(" %d=%s", member.GetBrokerId(), member.GetAddress())
		}
		parts = append(parts, text)
	}
	return groups(parts...)
}

// route returns nil if the topic has none.
func (f *fleet) route(topic string) *pb.Route {
	f.t.Helper()
	reply, err := f.routes.GetRoute(f.deadline(), &pb.GetRouteRequest{Topic: topic})
	if status.Code(err) != codes.NotFound {
		f.must(err)
	}
	return reply.GetRoute()
}

// awaitRoute looks on the gRPC port.
func (f *fleet) awaitRoute(topic, want string) {
	f.t.Helper()
	f.eventually(func() string {
		if route := f.route(topic); route != nil {
			return describeRoute(route)
		}
		return noRoute
	}, want)
}

// watch returns a function that reads a gRPC watch up to the wanted route.
func (f *fleet) watch(topic string) (await func(want string)) {
	stream, err := f.routes.WatchRoutes(f.deadline(), &pb.WatchRoutesRequest{Topics: []string{topic}})
	f.must(err)
	return func(want string) {
		f.t.Helper()
		for got := ""; got != want; {
			update, err := stream.Recv()
			if err != nil {
				f.t.Fatalf("the watch ended at %q, before %q: %v", got, want, err)
			}
			for _, route := range update.GetRoutes() {
				got = describeRoute(route)
			}
		}
	}
}

func (f *fleet) brokers() []*pb.LiveBroker {
	f.t.Helper()
	reply, err := f.routes.ListBrokers(f.deadline(), &pb.ListBrokersRequest{})
	f.must(err)
	return reply.GetBrokers()
}

// awaitBrokers waits until just these, each a "name/id", are held by Remoting connections.
func (f *fleet) awaitBrokers(want ...string) {
	f.t.Helper()
	f.eventually(func() string {
		var held []string
		for _, live := range f.brokers() {
			name := fmt.Sprintf("%s/%d", live.GetBroker().GetBrokerName(), live.GetBroker().GetBrokerId())
			if live.GetHold() != pb.Hold_HOLD_REMOTING {
				name += " " + live.GetHold().String()
			}
			held = append(held, name)
		}
		return groups(slices.Sorted(slices.Values(held))...)
	}, groups(want...))
}

// printedRoute is the output of `mqadmin topicRoute`.
type printedRoute struct {
	BrokerDatas []struct {
		BrokerName  string
		BrokerAddrs map[int]string
	}
	QueueDatas []struct {
		BrokerName           string
		WriteQueueNums, Perm uint32
	}
	OrderTopicConf            string
	TopicQueueMappingByBroker map[string]struct {
		TotalQueues int
		CurrIDMap   map[int]int
	}
}

func (f *fleet) parseRoute(output string) (route printedRoute) {
	f.t.Helper()
	if err := wire.Unmarshal([]byte(output), &route); err != nil {
		f.t.Fatalf("topicRoute printed no route (%v):\n%s", err, output)
	}
	return route
}

func (f *fleet) topicRoute(topic string) printedRoute {
	f.t.Helper()
	return f.parseRoute(f.mqadmin("topicRoute -t " + topic))
}

func (r printedRoute) String() string {
	members := map[string]string{}
	for _, data := range r.BrokerDatas {
		for _, id := range slices.Sorted(maps.Keys(data.BrokerAddrs)) {
			members[data.BrokerName] += fmt.Sprintf(" %d=%s", id, data.BrokerAddrs[id])
		}
	}
	var parts []string
	for _, queue := range r.QueueDatas {
		parts = append(parts, group(queue.BrokerName, queue.WriteQueueNums, queue.Perm)+members[queue.BrokerName])
	}
	return groups(parts...)
}
