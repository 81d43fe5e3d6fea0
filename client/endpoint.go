package client

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"time"
)

const lookupTimeout = 5 * time.Second

// An endpoint is one address of an entry in Config.Nodes.
type endpoint struct {
	node    string
	address string
}

func (e endpoint) String() string {
	if e.address == "" || e.address == e.node {
		return e.node
	}
	return fmt.Sprintf("%s (%s)", e.node, e.address)
}

// authority escapes the zone of an IPv6 literal, as URLs require.
func (e endpoint) authority() string { return strings.ReplaceAll(e.node, "%", "%25") }

// resolve returns at least one endpoint for node, or an error.
func (c Config) resolve(ctx context.Context, node string) ([]endpoint, error) {
	host, port, err := net.SplitHostPort(node)
	if err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return []endpoint{{node: node, address: node}}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := c.Resolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("lookup %s: no addresses", host)
	}
	endpoints := make([]endpoint, len(ips))
	for i, ip := range ips {
		endpoints[i] = endpoint{node: node, address: net.JoinHostPort(ip, port)}
	}
	return endpoints, nil
}

// An addressBook remembers what each node last resolved to, to outlast a DNS failure.
type addressBook map[string][]endpoint

// candidates yields the nodes in the order given and each one's addresses at
// random, which spreads readers. A name that has never resolved yields its error.
func (b addressBook) candidates(ctx context.Context, cfg Config) iter.Seq2[endpoint, error] {
	return func(yield func(endpoint, error) bool) {
		for _, node := range cfg.Nodes {
			if found, err := cfg.resolve(ctx, node); err == nil {
				b[node] = found
			} else if len(b[node]) == 0 && !yield(endpoint{node: node}, err) {
				return
			}
			for _, i := range rand.Perm(len(b[node])) {
				if !yield(b[node][i], nil) {
					return
				}
			}
		}
	}
}
