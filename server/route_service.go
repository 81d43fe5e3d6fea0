package server

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

const (
	maxBatchTopics = 1000
	// fieldOverhead is the most that a tag and a length add to a list entry.
	fieldOverhead = 6
)

type routeService struct {
	pb.UnimplementedRouteServiceServer
	node *Node
}

func (s *routeService) GetRoute(ctx context.Context, req *pb.GetRouteRequest) (*pb.GetRouteResponse, error) {
	view := viewFrom(req.GetView())
	state, err := s.node.routes(registry.CheckField("topic", req.GetTopic()), s.node.registry.State().CheckView(view))
	if err != nil {
		return nil, err
	}
	route, ok := state.Route(req.GetTopic(), view)
	if !ok {
		return nil, s.node.topicNotFound(ctx, state, req.GetTopic())
	}
	return &pb.GetRouteResponse{Route: s.node.routeMessage(route)}, nil
}

func (n *Node) topicNotFound(ctx context.Context, state *registry.State, topic string) error {
	n.registry.NoteMiss(topic, peerHost(ctx))
	message := fmt.Sprintf("Topic %q has no route. %s", topic, state.WhyMissing(topic).Message)
	return newStatus(codes.NotFound, "TOPIC_NOT_FOUND", message, nil)
}

func (s *routeService) BatchGetRoutes(ctx context.Context, req *pb.BatchGetRoutesRequest) (*pb.BatchGetRoutesResponse, error) {
	topics, view := req.GetTopics(), viewFrom(req.GetView())
	switch {
	case len(topics) == 0:
		return nil, registry.Invalid("topics", "is required")
	case len(topics) > maxBatchTopics:
		return nil, registry.OverLimit("topics", "has %d names; the limit is %d. Ask in several calls", len(topics), maxBatchTopics)
	}
	state, err := s.node.routes(registry.CheckFields("topics", topics), s.node.registry.State().CheckView(view))
	if err != nil {
		return nil, err
	}
	reply := &pb.BatchGetRoutesResponse{}
	// Any name may come back as missing or remaining, so room is kept for all of them.
	bytes := proto.Size(req)
	asked := make(map[string]bool, len(topics))
	for _, topic := range topics {
		if asked[topic] {
			continue
		}
		asked[topic] = true
		if len(reply.Remaining) > 0 {
			reply.Remaining = append(reply.Remaining, topic)
			continue
		}
		route, ok := state.Route(topic, view)
		if !ok {
			s.node.registry.NoteMiss(topic, peerHost(ctx))
			reply.Missing = append(reply.Missing, topic)
			continue
		}
		m := s.node.routeMessage(route)
		if bytes += proto.Size(m) + fieldOverhead; bytes >= registry.MaxReplyBytes && len(reply.Routes) > 0 {
			reply.Remaining = []string{topic}
			continue
		}
		reply.Routes = append(reply.Routes, m)
	}
	return reply, nil
}

func (s *routeService) ListTopics(_ context.Context, req *pb.ListTopicsRequest) (*pb.ListTopicsResponse, error) {
	if _, known := pb.TopicKind_name[int32(req.GetKind())]; !known {
		return nil, registry.Invalid("kind", "%d is not a TopicKind", req.GetKind())
	}
	state, err := s.node.routes()
	if err != nil {
		return nil, err
	}
	filter := registry.TopicFilter{
		Cluster: req.GetCluster(), BrokerName: req.GetBrokerName(), Prefix: req.GetPrefix(), Contains: req.GetContains(),
		Kind: registry.TopicKind(req.GetKind()), Unwritable: req.GetUnwritable(),
	}
	page, err := state.ListTopics(filter, pageFrom(req))
	if err != nil {
		return nil, err
	}
	reply := &pb.ListTopicsResponse{Topics: convertAll(page.Items, topicSummaryMessage), NextPageToken: page.NextToken}
	if req.GetPageToken() == "" {
		reply.TotalSize = uint32(state.CountTopics(filter))
	}
	return reply, nil
}

func (s *routeService) GetTopicClusters(ctx context.Context, req *pb.GetTopicClustersRequest) (*pb.GetTopicClustersResponse, error) {
	state, err := s.node.routes(registry.CheckField("topic", req.GetTopic()))
	if err != nil {
		return nil, err
	}
	clusters := state.TopicClusters(req.GetTopic())
	if clusters == nil {
		return nil, s.node.topicNotFound(ctx, state, req.GetTopic())
	}
	return &pb.GetTopicClustersResponse{Clusters: clusters}, nil
}

func (s *routeService) ListClusters(_ context.Context, req *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	state, err := s.node.routes()
	if err != nil {
		return nil, err
	}
	network, err := state.Network(req.GetNetwork())
	if err != nil {
		return nil, err
	}
	page, err := state.ListGroups(pageFrom(req))
	if err != nil {
		return nil, err
	}
	reply := &pb.ListClustersResponse{NextPageToken: page.NextToken}
	var cluster *pb.Cluster
	for _, group := range page.Items {
		if cluster.GetName() != group.Cluster {
			cluster = &pb.Cluster{Name: group.Cluster, TopicCount: uint32(state.ClusterTopicCount(group.Cluster))}
			reply.Clusters = append(reply.Clusters, cluster)
		}
		cluster.Groups = append(cluster.Groups, groupMessage(group, network))
	}
	return reply, nil
}

func (s *routeService) ListBrokers(_ context.Context, req *pb.ListBrokersRequest) (*pb.ListBrokersResponse, error) {
	state := s.node.registry.State()
	filter := registry.BrokerFilter{Cluster: req.GetCluster(), BrokerName: req.GetBrokerName(), StandbyOnly: req.GetStandbyOnly()}
	page, err := state.ListBrokers(filter, pageFrom(req))
	if err != nil {
		return nil, err
	}
	return &pb.ListBrokersResponse{
		Brokers:       convertAll(page.Items, func(b *registry.LiveBroker) *pb.LiveBroker { return liveBrokerMessage(state, b) }),
		NextPageToken: page.NextToken,
	}, nil
}
