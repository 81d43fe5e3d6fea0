package remoting

import (
	"net/netip"

	"github.com/routebook/routebook/registry"
)

// ClientNetworks names the address view for each block of clients, which cannot ask for one.
type ClientNetworks map[netip.Prefix]string

// of goes by the narrowest block that has the host.
func (c ClientNetworks) of(host netip.Addr) (name string) {
	narrowest := -1
	for prefix, candidate := range c {
		if prefix.Bits() > narrowest && prefix.Contains(host.WithZone("")) {
			name, narrowest = candidate, prefix.Bits()
		}
	}
	return name
}

// networkName is empty for a broker, which must reach its peers where they advertise.
func (r *request) networkName() string {
	if r.conn.network == "" || r.conn.brokers.any() {
		return ""
	}
	return r.conn.network
}

func (r *request) network(state *registry.State) *registry.Network {
	network, _ := state.Network(r.networkName()) // The names come from one config.
	return network
}
