package rocketmq

import (
	"net"
	"strings"
	"testing"
)

func TestAnotherInterfaceIsRefusedByName(t *testing.T) {
	interfaces := []net.Interface{{Name: "lo", Flags: net.FlagUp | net.FlagLoopback}, {Name: "sit0"}}
	if err := onlyLoopback(interfaces); err != nil {
		t.Fatal(err)
	}
	err := onlyLoopback(append(interfaces, net.Interface{Name: "eth0", Flags: net.FlagUp}))
	if err == nil || !strings.Contains(err.Error(), "eth0") {
		t.Fatalf("got %v, want a refusal that names eth0", err)
	}
}
