package server

import (
	"context"
	"net"
	"net/netip"

	"google.golang.org/grpc/peer"
)

// callerOf says who made a call, for people to read.
func callerOf(ctx context.Context) string { return peerAddress(ctx) }

func peerAddress(ctx context.Context) string {
	if p, ok := peer.FromContext(ctx); ok && p.Addr != nil {
		return p.Addr.String()
	}
	return ""
}

func peerHost(ctx context.Context) netip.Addr {
	if p, ok := peer.FromContext(ctx); ok {
		if tcp, ok := p.Addr.(*net.TCPAddr); ok {
			return tcp.AddrPort().Addr()
		}
	}
	return netip.Addr{}
}
