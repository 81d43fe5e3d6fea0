package cli

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/routebook/routebook/cmd/routebook/internal/compare"
)

// openSources returns the Remoting ports among the nodes, and then the rest.
func openSources(ctx context.Context, query *queryFlags) (sources []compare.Source, closeAll func(), err error) {
	var nodes, ports []string
	for _, node := range query.nodes.config().Nodes {
		address, isRemoting := cutRemotingScheme(node)
		if !isRemoting {
			nodes = append(nodes, node)
		} else if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
			return nil, nil, usagef("%.80q must be %sHOST:PORT", node, compare.RemotingScheme)
		} else if !slices.Contains(ports, address) {
			ports = append(ports, address)
		}
	}
	var closers []func()
	for _, address := range ports {
		server := compare.NewNameServer(address, query.timeout)
		sources, closers = append(sources, server), append(closers, server.Close)
	}
	if len(nodes) > 0 || len(ports) == 0 {
		query.nodes.lists = nodes
		conns, closeConns, err := query.dialAll(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, conn := range conns {
			sources = append(sources, compare.NewNode(conn.Node, conn))
		}
		closers = append(closers, closeConns)
	}
	return sources, func() {
		for _, closeOne := range closers {
			closeOne()
		}
	}, nil
}

func cutRemotingScheme(node string) (address string, found bool) {
	if !strings.HasPrefix(strings.ToLower(node), compare.RemotingScheme) {
		return node, false
	}
	return strings.TrimSuffix(node[len(compare.RemotingScheme):], "/"), true
}
