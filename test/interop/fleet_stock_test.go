//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/routebook/routebook/test/internal/rocketmq"
)

// The control: if this fails, the fault is in how the stock programs are run, not in routebook.
func TestStockProgramsRunWithoutRoutebook(t *testing.T) {
	for _, version := range rocketmq.Versions {
		t.Run(version, func(t *testing.T) {
			release, err := rocketmq.Fetch(t.Context(), version)
			if err != nil {
				t.Fatal(err)
			}
			server, err := release.StartNameServer(t.Context(), rocketmq.NameServerConfig{})
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			broker, err := release.StartBroker(t.Context(), rocketmq.BrokerConfig{NameServers: server.Addr, Cluster: "c", Name: "b"})
			if err != nil {
				t.Fatal(err)
			}
			defer broker.Close()
			result, err := release.Admin(t.Context(), rocketmq.JVM{}, server.Addr, "topicRoute", "-t", "b")
			if err != nil || !strings.Contains(result.Stdout, broker.Addr) {
				t.Fatalf("topicRoute: %v\n%s%s", err, result.Stdout, result.Stderr)
			}
			if !strings.Contains(server.Log(), "new broker registered") {
				t.Errorf("the name server logged:\n%s", server.Log())
			}
		})
	}
}
