package compare

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

// A batch has at most this many routes, and this many queue entries if every topic is on every group.
const (
	maxBatchRoutes = 1000
	maxBatchQueues = 20_000
)

func (c *comparison) compareTopics(ctx context.Context) error {
	lists, err := fromEach(ctx, c.sources, Source.Topics)
	if err != nil {
		return err
	}
	names := slices.Concat(lists...)
	slices.Sort(names)
	size := min(maxBatchRoutes, 1+maxBatchQueues/(1+c.groups))
	for batch := range slices.Chunk(slices.Compact(names), size) {
		lists, err := fromEach(ctx, c.sources, func(source Source, ctx context.Context) ([]*pb.Route, error) { return source.Routes(ctx, batch) })
		if err != nil {
			return err
		}
		for topic, routes := range align(lists, (*pb.Route).GetTopic) {
			c.compareRoutes(topic, routes)
		}
	}
	return nil
}

func (c *comparison) compareRoutes(topic string, routes []*pb.Route) {
	if slices.Contains(routes, nil) {
		note(c, c.sources, Difference{Kind: "topic", Name: topic}, describeEach(routes, describeRoute))
	}
	var sources []Source
	var lists [][]*pb.QueueData
	var orders []string
	for i, route := range routes {
		if route != nil {
			sources, lists, orders = append(sources, c.sources[i]), append(lists, route.GetQueues()), append(orders, quote(route.GetOrderConf()))
		}
	}
	// Between nodes, the order follows from the values and the setting.
	if !c.onlyNodes() {
		note(c, sources, Difference{Kind: "order", Name: topic}, orders)
	}
	for group, queues := range align(lists, (*pb.QueueData).GetBrokerName) {
		var explained uint32
		if c.unevenWrites[group] || c.readOnly[group] {
			explained = uint32(registry.PermWrite)
		}
		var hosts []Source
		var hosted []*pb.QueueData
		for i, source := range sources {
			if queues[i] != nil || !c.lacksGroup[placed{group, source.Name()}] {
				hosts, hosted = append(hosts, source), append(hosted, queues[i])
			}
		}
		if !sameQueues(hosted, explained) {
			note(c, hosts, Difference{Kind: "queues", Name: topic, Within: group}, describeEach(hosted, describeQueues))
		}
	}
}

// sameQueues leaves out the permission bits in ignored, and what follows from the group.
func sameQueues(all []*pb.QueueData, ignored uint32) bool {
	a := all[0]
	return !slices.ContainsFunc(all[1:], func(b *pb.QueueData) bool {
		return (a == nil) != (b == nil) || a.GetReadQueues() != b.GetReadQueues() || a.GetWriteQueues() != b.GetWriteQueues() ||
			(a.GetPerm()^b.GetPerm())&^ignored != 0 || a.GetSysFlag() != b.GetSysFlag() ||
			a.GetMapping() != b.GetMapping() && !proto.Equal(a.GetMapping(), b.GetMapping())
	})
}
