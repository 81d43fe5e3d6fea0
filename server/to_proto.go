package server

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/bytecache"
	"github.com/routebook/routebook/registry"
)

// routeMessage returns a Route whose queues and groups are already encoded, in its unknown fields.
// Marshalling copies those out as they are, so all topics with one layout share one encoding.
func (n *Node) routeMessage(route registry.Route) *pb.Route {
	m := &pb.Route{Topic: route.Topic, Etag: route.ETag(), OrderConf: route.OrderConf}
	key := bytecache.Key{Format: bytecache.Proto, Digest: route.LayoutDigest()}
	m.ProtoReflect().SetUnknown(n.cache.Get(key, func() []byte { return encodeLayout(route) }))
	return m
}

func encodeLayout(route registry.Route) []byte {
	var layout pb.Route
	for group, queues := range route.Shares() {
		layout.Queues = append(layout.Queues, queueMessage(group, queues, route.Network()))
		layout.Groups = append(layout.Groups, groupMessage(group, route.Network()))
	}
	// Only text that is not UTF-8 fails to marshal, and the registry admits none.
	wire, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&layout)
	return wire
}

func queueMessage(group *registry.Group, q registry.Queues, network *registry.Network) *pb.QueueData {
	m := &pb.QueueData{
		BrokerName: group.Name, ReadQueues: q.Read, WriteQueues: q.Write, Perm: q.Perm, SysFlag: q.SysFlag, Writable: q.Writable(),
	}
	if master := group.Master(); master != nil {
		m.MasterAddress = network.AddressOf(&master.Broker)
	}
	if q.Mapping != nil {
		m.Mapping = &pb.StaticMapping{
			Scope: q.Mapping.Scope, TotalQueues: q.Mapping.TotalQueues, Epoch: q.Mapping.Epoch,
			Dirty: q.Mapping.Dirty, QueueIds: q.Mapping.QueueIDs,
		}
	}
	return m
}

func groupMessage(group *registry.Group, network *registry.Network) *pb.BrokerGroup {
	return &pb.BrokerGroup{
		Cluster: group.Cluster, BrokerName: group.Name, Zone: group.Zone(), ActingMaster: group.ActingMaster(),
		Members: convertAll(group.Members, func(b *registry.LiveBroker) *pb.Member {
			return &pb.Member{BrokerId: b.ID, Address: network.AddressOf(&b.Broker), FilterServers: network.FilterServersOf(&b.Broker)}
		}),
	}
}

func standingMessage(standing registry.Standing) *pb.Standing {
	m := &pb.Standing{Standby: standing.StandbyReason != "", StandbyReason: standing.StandbyReason}
	if standing.Group != nil {
		m.Group = groupMessage(standing.Group, nil)
		if master := standing.Group.Master(); master != nil {
			m.MasterAddress, m.MasterHaAddress = master.Address, master.HAAddress
		}
	}
	return m
}

func grantMessage(grant registry.Grant) *pb.Grant {
	return &pb.Grant{
		HoldId: grant.Hold.ID(), Timeout: durationpb.New(grant.Timeout),
		Standing: standingMessage(grant.Standing), TableSkipped: grant.TableSkipped,
	}
}

var holdKinds = map[registry.HoldKind]pb.Hold{
	registry.HoldStream:   pb.Hold_HOLD_STREAM,
	registry.HoldLease:    pb.Hold_HOLD_LEASE,
	registry.HoldRemoting: pb.Hold_HOLD_REMOTING,
	registry.HoldRestored: pb.Hold_HOLD_RESTORED,
}

func brokerMessage(b *registry.Broker) *pb.Broker {
	return &pb.Broker{
		Cluster: b.Cluster, BrokerName: b.Name, BrokerId: new(b.ID), Address: b.Address, HaAddress: b.HAAddress,
		Zone: b.Zone, FilterServers: b.FilterServers, CanActAsMaster: b.CanActAsMaster, Version: b.Version,
	}
}

func liveBrokerMessage(state *registry.State, b *registry.LiveBroker) *pb.LiveBroker {
	standing := state.Standing(b)
	m := &pb.LiveBroker{
		Broker: brokerMessage(&b.Broker),
		DataVersion: &pb.DataVersion{
			Counter: b.DataVersion.Counter, TimestampMs: b.DataVersion.TimestampMS, StateVersion: b.DataVersion.StateVersion,
		},
		Hold: holdKinds[b.Hold.Kind()], Standby: b.Standby, StandbyReason: standing.StandbyReason,
		Drained: standing.Group != nil && standing.Group.Drained, TopicCount: uint32(b.TopicCount()),
		RegisteredAt: timestamppb.New(b.RegisteredAt), Nodes: b.Nodes(),
		Timeout: durationpb.New(b.Timeout), PeerAddress: b.Hold.Peer(),
	}
	if seen := b.Hold.LastSeen(); !seen.IsZero() {
		m.LastSeenAt = timestamppb.New(seen)
	}
	return m
}

// The API's TopicKind and the registry's share their numbers.
func topicSummaryMessage(t registry.TopicSummary) *pb.TopicSummary {
	return &pb.TopicSummary{
		Name: t.Name, Kind: pb.TopicKind(t.Kind), Clusters: t.Clusters, GroupCount: uint32(t.Groups),
		ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, WritableQueues: t.WritableQueues,
	}
}

func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
