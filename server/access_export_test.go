package server

import (
	"context"
	"maps"
	"slices"
)

// ServiceNames lists what the gRPC port serves.
func (n *Node) ServiceNames() []string { return slices.Sorted(maps.Keys(n.grpc.GetServiceInfo())) }

// Admit decides on a call that need not exist.
func (n *Node) Admit(ctx context.Context, method string) error {
	_, err := n.admitCall(ctx, method)
	return err
}

// CheckExposure judges an address without binding it.
func (n *Node) CheckExposure(address string) error { return n.checkExposure("grpc-addr", address) }
