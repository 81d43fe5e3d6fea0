package e2e

import (
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
)

func TestG2EveryProtocolSeesTheAnnouncedRoute(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	announce(t, node, "east", "broker-a", "127.0.0.1:10911", "--topic", "orders:4")
	announce(t, node, "west", "broker-b", "127.0.0.1:10921", "--topic", "orders:8")

	want, err := pb.NewRouteServiceClient(dial(t, node)).GetRoute(deadline(t), &pb.GetRouteRequest{Topic: "orders"})
	must(t, err)
	code, overREST := get(t, node, "/v1/topics/orders/route")
	if code != http.StatusOK {
		t.Fatalf("REST answered %d: %s", code, overREST)
	}
	for source, text := range map[string]string{
		"REST":            overREST,
		"routebook route": succeed(t, "route", "orders", "-n", node.GRPCAddr, "-o", "json"),
	} {
		got := new(pb.GetRouteResponse)
		must(t, protojson.Unmarshal([]byte(text), got))
		if !proto.Equal(got, want) {
			t.Errorf("%s gave %v, but gRPC gave %v", source, got, want)
		}
	}
	if got := succeed(t, "topicClusterList", "-n", node.GRPCAddr, "-t", "orders"); got != "east\nwest\n" {
		t.Errorf("topicClusterList printed %q, want both clusters", got)
	}
	if got := run(t, "route", "refunds", "-n", node.GRPCAddr); got.ExitCode != 1 || got.Stdout != "" {
		t.Errorf("a topic with no route gave %+v, want only an error and exit code 1", got)
	}
}
