package server

import (
	"context"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

type brokerService struct {
	pb.UnimplementedBrokerServiceServer
	node *Node
}

func (s *brokerService) RegisterBroker(ctx context.Context, req *pb.RegisterBrokerRequest) (*pb.RegisterBrokerResponse, error) {
	if req.GetRegistration() == nil {
		return nil, registry.Invalid("registration", "is required")
	}
	reg, err := registrationFrom(ctx, req.GetRegistration())
	if err != nil {
		return nil, err
	}
	if err := s.node.authorizeBroker(ctx, reg.Broker.Cluster, reg.Broker.Name); err != nil {
		return nil, err
	}
	grant, err := s.node.registry.Register(ctx, registry.HoldLease, reg)
	if err != nil {
		return nil, err
	}
	return &pb.RegisterBrokerResponse{Grant: grantMessage(grant)}, nil
}

func (s *brokerService) UnregisterBroker(ctx context.Context, req *pb.UnregisterBrokerRequest) (*pb.UnregisterBrokerResponse, error) {
	if err := s.node.authorizeCluster(ctx, req.GetCluster()); err != nil {
		return nil, err
	}
	removed, err := s.node.registry.Unregister(req.GetCluster(), req.GetAddress(), req.GetHoldId())
	if err != nil {
		return nil, err
	}
	return &pb.UnregisterBrokerResponse{Removed: removed}, nil
}
