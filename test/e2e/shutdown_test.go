//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/routebook/routebook/gen/routebook/v1"
)

func TestG7SIGTERMEndsOpenStreamsAndTellsNoWatcherThatABrokerDied(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	announce(t, node, "east", "broker-a", "127.0.0.1:10911", "--topic", "orders", "--timeout", neverExpires)
	watch := watchOrders(t, node)
	overGRPC, err := pb.NewRouteServiceClient(dial(t, node)).WatchRoutes(deadline(t), &pb.WatchRoutesRequest{All: true})
	must(t, err)
	_, err = overGRPC.Recv()
	must(t, err)
	request, err := http.NewRequestWithContext(deadline(t), http.MethodGet, "http://"+node.HTTPAddr+"/v1/routes:watch?all=true", nil)
	must(t, err)
	overREST, err := http.DefaultClient.Do(request)
	must(t, err)
	defer overREST.Body.Close()
	lines := json.NewDecoder(overREST.Body)
	must(t, lines.Decode(new(any)))

	must(t, node.Stop(deadline(t)))

	if response, err := overGRPC.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the gRPC watch got %v, %v; want only UNAVAILABLE", response, err)
	}
	rest, err := io.ReadAll(io.MultiReader(lines.Buffered(), overREST.Body))
	if err != nil || strings.Contains(string(rest), "orders") || !strings.Contains(string(rest), "NODE_STOPPING") {
		t.Errorf("the REST watch got %q, %v; want only NODE_STOPPING", rest, err)
	}
	await(t, watch.Stderr, "stale")
	must(t, watch.Stop(deadline(t)))
	if printed := watch.Stdout.String(); strings.Count(printed, "\n") != 1 {
		t.Errorf("routebook watch printed more than the first route:\n%s", printed)
	}
	if log := node.Stderr.String(); strings.Contains(log, `"event":"left"`) {
		t.Errorf("the node logged a removal:\n%s", log)
	}
}

func TestAnnouncerRegistersAgainWithARestartedNode(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	announce(t, node, "east", "broker-a", "127.0.0.1:10911", "--topic", "orders")

	must(t, node.Restart(deadline(t)))
	await(t, start(t, "watch", "orders", "-n", node.GRPCAddr).Stdout, "orders", "broker-a=")
}

func TestLibrariesLogInTheNodesFormat(t *testing.T) {
	t.Parallel()
	node := startNode(t, "--log-level", "debug")
	succeed(t, "health", "-n", node.GRPCAddr)
	must(t, node.Stop(deadline(t)))

	log := node.Stderr.String()
	if !strings.Contains(log, `"library":"grpc"`) {
		t.Error("gRPC's own lines are not in the debug log")
	}
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line is not JSON: %s", line)
		}
	}
}
