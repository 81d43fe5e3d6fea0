//go:build overload

package overload

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"testing"
	"time"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/internal/proc"
)

// TestCosts prints what each thing adds to the live heap and stacks, and fails if it is over what docs/limits.md sizes by.
func TestCosts(t *testing.T) {
	binary, err := proc.Binary(t.Context(), t.TempDir())
	must(t, err)
	watch := func(ctx context.Context, r *run, request *pb.WatchRoutesRequest) error {
		stream, err := pb.NewRouteServiceClient(r.dialGRPC(ctx)).WatchRoutes(ctx, request)
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	register := func(ctx context.Context, r *run, i int, prefix string) error {
		return (&remotingCaller{address: r.node.RemotingAddr}).call(ctx, wire.RegisterBroker, identity(fmt.Sprint("b", i), fmt.Sprint("127.0.0.3:", 1+i)),
			stockBody(residentTopics, func(topic int) string { return fmt.Sprintf("%s-%026d", prefix, topic) }))
	}
	for _, cost := range []struct {
		what              string
		count, each, most int
		add               func(context.Context, *run, int) error
	}{
		{"gRPC connection", 500, 1, 64 << 10, func(ctx context.Context, r *run, _ int) error {
			_, err := pb.NewRouteServiceClient(r.dialGRPC(ctx)).ListClusters(ctx, &pb.ListClustersRequest{})
			return err
		}},
		{"HTTP connection", 500, 1, 64 << 10, func(ctx context.Context, r *run, _ int) error {
			return (&restCaller{address: r.node.HTTPAddr}).call(ctx, "/v1/clusters")
		}},
		{"Remoting connection", 500, 1, 64 << 10, func(ctx context.Context, r *run, _ int) error {
			return (&remotingCaller{address: r.node.RemotingAddr}).call(ctx, wire.GetClusterInfo, nil)
		}},
		{"watcher, with its connection", 150, 1, 128 << 10, func(ctx context.Context, r *run, _ int) error {
			return watch(ctx, r, &pb.WatchRoutesRequest{Topics: []string{residentTopic(0)}})
		}},
		{"stalled watcher", 150, 1, 1 << 20, func(ctx context.Context, r *run, _ int) error {
			return watch(ctx, r, &pb.WatchRoutesRequest{Prefix: residentPrefix + "000"})
		}},
		{"topic with a 30-byte name", 20, residentTopics, 128 + 30 + 8, func(ctx context.Context, r *run, i int) error {
			return register(ctx, r, i, fmt.Sprintf("%03d", i))
		}},
		{"that topic on another group", 200, residentTopics, 12, func(ctx context.Context, r *run, i int) error { return register(ctx, r, i, "all") }},
	} {
		t.Run(cost.what, func(t *testing.T) {
			r := start(t, binary, "--pprof-addr", "127.0.0.1:0")
			r.settle(t)
			before := r.liveBytes(t)
			for i := range cost.count {
				must(t, cost.add(t.Context(), r, i))
			}
			each := (r.liveBytes(t) - before) / (cost.count * cost.each)
			if fmt.Printf("  %d bytes\n", each); each > cost.most {
				t.Errorf("that is over %d", cost.most)
			}
		})
	}
}

// liveBytes is the least of a few readings, each after a collection, since pools empty over several.
func (r *run) liveBytes(t *testing.T) (least int) {
	address := regexp.MustCompile(`"pprof":"([^"]+)"`).FindStringSubmatch(r.node.Stderr.String())[1]
	for i := range 4 {
		pause(t.Context(), 200*time.Millisecond)
		reply, err := (&restCaller{address: address}).open(t.Context(), "/debug/pprof/heap?gc=1&debug=1")
		must(t, err)
		text, err := io.ReadAll(reply)
		must(t, err)
		live := 0
		for _, match := range regexp.MustCompile(`# (?:HeapAlloc|Stack) = (\d+)`).FindAllSubmatch(text, -1) {
			bytes, _ := strconv.Atoi(string(match[1]))
			live += bytes
		}
		if i == 0 || live < least {
			least = live
		}
	}
	return least
}
