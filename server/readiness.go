package server

import (
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/routebook/routebook/gen/routebook/v1"
)

// ready reports whether the node's routes can be trusted.
func (n *Node) ready() bool { return !isClosed(n.registry.Stopped()) }

func (n *Node) announceHealth() {
	for _, service := range []string{"", pb.RouteService_ServiceDesc.ServiceName, pb.BrokerService_ServiceDesc.ServiceName} {
		n.health.SetServingStatus(service, healthpb.HealthCheckResponse_SERVING)
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
