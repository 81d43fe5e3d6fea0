package compare

import (
	"context"

	"google.golang.org/grpc"

	"github.com/routebook/routebook/cmd/routebook/internal/paging"
	pb "github.com/routebook/routebook/gen/routebook/v1"
)

type grpcNode struct {
	name   string
	routes pb.RouteServiceClient
	admin  pb.AdminServiceClient
}

// NewNode returns the routebook node at the other end of conn.
func NewNode(name string, conn grpc.ClientConnInterface) Node {
	return grpcNode{name, pb.NewRouteServiceClient(conn), pb.NewAdminServiceClient(conn)}
}

func (n grpcNode) Name() string { return n.name }

func (n grpcNode) Status(ctx context.Context) (*pb.GetStatusResponse, error) {
	return n.admin.GetStatus(ctx, &pb.GetStatusRequest{})
}

func (n grpcNode) Groups(ctx context.Context) (groups []*pb.BrokerGroup, err error) {
	all, err := paging.All(func(token string) (*pb.ListClustersResponse, error) {
		return n.routes.ListClusters(ctx, &pb.ListClustersRequest{PageToken: token})
	})
	for _, cluster := range all.GetClusters() {
		groups = append(groups, cluster.GetGroups()...)
	}
	return groups, err
}

func (n grpcNode) Topics(ctx context.Context) (names []string, err error) {
	err = paging.Each(func(token string) (*pb.ListTopicsResponse, error) {
		return n.routes.ListTopics(ctx, &pb.ListTopicsRequest{PageToken: token})
	}, func(page *pb.ListTopicsResponse) {
		for _, topic := range page.GetTopics() {
			names = append(names, topic.GetName())
		}
	})
	return names, err
}

func (n grpcNode) Routes(ctx context.Context, topics []string) (routes []*pb.Route, err error) {
	for len(topics) > 0 {
		reply, err := n.routes.BatchGetRoutes(ctx, &pb.BatchGetRoutesRequest{Topics: topics})
		if err != nil {
			return nil, err
		}
		for _, route := range reply.GetRoutes() {
			route.Groups = nil
		}
		routes, topics = append(routes, reply.GetRoutes()...), reply.GetRemaining()
	}
	return routes, nil
}

func (n grpcNode) Drains(ctx context.Context) ([]*pb.Drain, error) {
	all, err := paging.All(func(token string) (*pb.ListDrainsResponse, error) {
		return n.admin.ListDrains(ctx, &pb.ListDrainsRequest{PageToken: token})
	})
	return all.GetDrains(), err
}

func (n grpcNode) Values(ctx context.Context, namespace string) ([]*pb.KeyValue, error) {
	all, err := paging.All(func(token string) (*pb.ListValuesResponse, error) {
		return n.admin.ListValues(ctx, &pb.ListValuesRequest{Namespace: namespace, PageToken: token})
	})
	return all.GetValues(), err
}
