package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

var errWarmingUp = errors.New("the node is warming up")

// ready reports whether the node's routes can be trusted.
func (n *Node) ready() bool { return isClosed(n.warm) && !isClosed(n.registry.Stopped()) }

// routes returns the state to answer from, unless a check of the request failed or brokers may still be missing.
func (n *Node) routes(checks ...error) (*registry.State, error) {
	for _, err := range checks {
		if err != nil {
			return nil, err
		}
	}
	if !isClosed(n.warm) {
		if _, err := n.settings(); err != nil {
			return nil, err
		}
		left := max(time.Until(n.warmAt), 0).Truncate(time.Second) + time.Second
		return nil, fmt.Errorf("%w while its brokers register; ask another node, or again in %v", errWarmingUp, left)
	}
	return n.registry.State(), nil
}

// settings returns the state to read drains and values from, unless they have yet to come from etcd.
func (n *Node) settings() (*registry.State, error) {
	if !n.hasSettings() {
		return nil, fmt.Errorf("%w, and has not read etcd yet (%s); ask another node", errWarmingUp, n.storageError())
	}
	return n.registry.State(), nil
}

func (n *Node) hasSettings() bool { return n.cluster == nil || isClosed(n.cluster.Synced()) }

// beginWarmup runs before any request. Brokers and operators are served from the start.
func (n *Node) beginWarmup() {
	n.startedAt = time.Now()
	n.warmAt = n.startedAt.Add(n.cfg.Warmup)
	n.setHealth(healthpb.HealthCheckResponse_SERVING, pb.BrokerService_ServiceDesc.ServiceName, pb.AdminService_ServiceDesc.ServiceName)
	if n.cluster == nil && (n.restored || n.cfg.Warmup == 0) {
		n.endWarmup()
		return
	}
	n.setHealth(healthpb.HealthCheckResponse_NOT_SERVING, "", pb.RouteService_ServiceDesc.ServiceName)
}

func (n *Node) awaitWarmup(ctx context.Context) {
	if isClosed(n.warm) {
		return
	}
	if n.cluster != nil {
		select {
		case <-n.cluster.Synced():
		case <-ctx.Done():
			return
		}
	}
	if left := time.Until(n.warmAt); left > 0 && (n.cluster == nil || !n.cluster.HadRoutes()) {
		n.log.Info("warming up: no route is served until brokers have had time to register", "warmup", n.cfg.Warmup.String())
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return
		}
	}
	n.endWarmup()
	n.log.Info("warm: routes are served", "brokers", n.registry.State().Counts().Brokers)
}

func (n *Node) endWarmup() {
	close(n.warm)
	n.setHealth(healthpb.HealthCheckResponse_SERVING, "", pb.RouteService_ServiceDesc.ServiceName)
}

func (n *Node) setHealth(status healthpb.HealthCheckResponse_ServingStatus, services ...string) {
	for _, service := range services {
		n.health.SetServingStatus(service, status)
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
