package client

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

// The rules that hold on every node. A node ends the stream that breaks one,
// so they are checked here first.
const (
	maxNameBytes     = 512
	maxQueues        = 1 << 16
	maxPerm          = 15
	maxFilterServers = 64
	maxWatchTopics   = 100_000
	minTimeout       = 500 * time.Millisecond
	maxTimeout       = 10 * time.Minute
)

func checkName(field, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%w: %s is empty", ErrInvalid, field)
	case len(name) > maxNameBytes:
		return fmt.Errorf("%w: %s %.32q… has %d bytes; the limit is %d", ErrInvalid, field, name, len(name), maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%w: %s %q must be UTF-8 with no control characters", ErrInvalid, field, name)
	}
	return nil
}

func checkOptionalName(field, name string) error {
	if name == "" {
		return nil
	}
	return checkName(field, name)
}

// checkAddress splits at the last colon, as nodes do, so an IPv6 host needs no brackets.
func checkAddress(field, address string) error {
	if err := checkName(field, address); err != nil {
		return err
	}
	colon := strings.LastIndexByte(address, ':')
	port, err := strconv.ParseUint(address[colon+1:], 10, 16)
	if colon < 0 || err != nil || port == 0 || !validHost(address[:colon]) {
		return fmt.Errorf("%w: %s %q must be host:port, with a port from 1 to 65535", ErrInvalid, field, address)
	}
	return nil
}

func validHost(host string) bool {
	if !strings.Contains(host, ":") {
		return host != "" && !strings.ContainsFunc(host, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
		})
	}
	if host[0] == '[' && host[len(host)-1] == ']' {
		host = host[1 : len(host)-1]
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && (ip.Zone() == "" || validHost(ip.Zone()))
}

// checkNode is stricter than checkAddress, since this process dials it.
func checkNode(node string) error {
	if err := checkAddress("node", node); err != nil {
		return err
	}
	if _, _, err := net.SplitHostPort(node); err != nil {
		return fmt.Errorf("%w: node %q needs brackets around its IPv6 address", ErrInvalid, node)
	}
	return nil
}

func checkTimeout(timeout time.Duration) error {
	if timeout != 0 && (timeout < minTimeout || timeout > maxTimeout) {
		return fmt.Errorf("%w: timeout %v must be from %v to %v", ErrInvalid, timeout, minTimeout, maxTimeout)
	}
	return nil
}

func checkBroker(b *routebookv1.Broker) error {
	if b == nil || b.BrokerId == nil {
		return fmt.Errorf("%w: broker_id is not set; use 0 for a master", ErrInvalid)
	}
	checks := []error{
		checkName("cluster", b.GetCluster()),
		checkName("broker_name", b.GetBrokerName()),
		checkAddress("address", b.GetAddress()),
		checkOptionalName("zone", b.GetZone()),
		checkOptionalName("version", b.GetVersion()),
	}
	if b.GetHaAddress() != "" {
		checks = append(checks, checkAddress("ha_address", b.GetHaAddress()))
	}
	if count := len(b.GetFilterServers()); count > maxFilterServers {
		return fmt.Errorf("%w: %d filter servers; the limit is %d", ErrInvalid, count, maxFilterServers)
	}
	for _, address := range b.GetFilterServers() {
		checks = append(checks, checkAddress("filter server", address))
	}
	return cmp.Or(checks...)
}

func checkTopic(t *routebookv1.TopicConfig) error {
	if err := checkName("topic name", t.GetName()); err != nil {
		return err
	}
	switch queues := max(t.GetReadQueues(), t.GetWriteQueues()); {
	case queues == 0:
		return fmt.Errorf("%w: topic %q has no queues; set read_queues or write_queues", ErrInvalid, t.GetName())
	case queues > maxQueues || len(t.GetMapping().GetQueueIds()) > maxQueues:
		return fmt.Errorf("%w: topic %q has more than %d queues", ErrInvalid, t.GetName(), maxQueues)
	case t.GetPerm() > maxPerm:
		return fmt.Errorf("%w: topic %q has perm %d; use 6 for read and write, 4 for read or 2 for write", ErrInvalid, t.GetName(), t.GetPerm())
	}
	return checkOptionalName("mapping scope", t.GetMapping().GetScope())
}
