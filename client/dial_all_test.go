package client

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

type hostsFile map[string][]string

func (h hostsFile) LookupHost(_ context.Context, host string) ([]string, error) {
	if h[host] == nil {
		return nil, errors.New("no such host")
	}
	return h[host], nil
}

func TestDialAllListsEachAddressOnceAndKeepsANameThatFails(t *testing.T) {
	conns, closeAll, err := DialAll(t.Context(), Config{
		Nodes:    []string{"nodes.test:1", "127.0.0.2:1", "local.test:1", "gone.test:1"},
		Resolver: hostsFile{"nodes.test": {"127.0.0.3", "127.0.0.2"}, "local.test": {net.IPv6loopback.String(), "127.0.0.1"}},
	})
	check(t, err)
	defer closeAll()
	var got []string
	for _, conn := range conns {
		got = append(got, conn.Node)
	}
	if want := []string{"nodes.test:1 (127.0.0.2:1)", "nodes.test:1 (127.0.0.3:1)", "local.test:1 (127.0.0.1:1)", "gone.test:1"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	_, err = routebookv1.NewAdminServiceClient(conns[3]).GetStatus(t.Context(), &routebookv1.GetStatusRequest{})
	if status.Code(err) != codes.Unavailable {
		t.Errorf("a call to a name that does not resolve gave %v", err)
	}
}
