//go:build fleet

package fleet

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
	"github.com/routebook/routebook/test/internal/etcd"
)

// storeCases is what users may expect of a node, wherever it keeps its data.
var storeCases = map[string]func(*testing.T, *node){
	"values are visible at their ack and outlast a kill": func(t *testing.T, n *node) {
		largest := strings.Repeat("x", registry.MaxValueBytes)
		for key, value := range map[string]string{"a": "old", "a/b": "slash", "a%2Fb": "escape", "empty": "", "gone": "1", "large": largest, "订单": "é\n\x00"} {
			n.put(key, value)
			reply, err := n.GetValue(deadline(t), &pb.GetValueRequest{Namespace: "ns", Key: key})
			must(t, expect(err, reply.GetValue() == value, "%s is %.20q", key, reply.GetValue()))
		}
		n.put("a", "new")
		for _, key := range []string{"gone", "never-there"} {
			eventually(t, func(ctx context.Context) error {
				_, err := n.DeleteValue(ctx, &pb.DeleteValueRequest{Namespace: "ns", Key: key})
				return err
			})
		}
		want := []string{"ns/a=new", "ns/a%2Fb=escape", "ns/a/b=slash", "ns/empty=", "ns/large=" + largest, "ns/订单=é\n\x00"}
		n.expectSettings(want...)
		n.restart()
		n.expectSettings(want...)
	},
	"a value over the limit is refused": func(t *testing.T, n *node) {
		n.put("a", "kept")
		_, err := n.PutValue(deadline(t), &pb.PutValueRequest{Namespace: "ns", Key: "a", Value: new(strings.Repeat("x", registry.MaxValueBytes+1))})
		must(t, expect(nil, status.Code(err) == codes.ResourceExhausted, "got %v", err))
		n.restart()
		n.expectSettings("ns/a=kept")
	},
	"a drain outlasts its group and a kill, and so does its end": func(t *testing.T, n *node) {
		n.drain(&pb.DrainGroupRequest{BrokerName: "b1", Reason: "disk"})
		n.drain(&pb.DrainGroupRequest{BrokerName: "b2", ValidateOnly: true})
		n.restart()
		n.expectSettings("b1:disk")
		b1 := announce(t, n.GRPCAddr, identity("b1", 0))
		must(t, n.routes(deadline(t), "b1*"))
		eventually(t, func(ctx context.Context) error {
			_, err := n.UndrainGroup(ctx, &pb.UndrainGroupRequest{BrokerName: "b1"})
			return err
		})
		must(t, n.routes(deadline(t), "b1"))
		b1.Close()
		n.restart()
		n.expectSettings()
	},
	"a drain that its master's restart ended stays ended": func(t *testing.T, n *node) {
		b1 := announce(t, n.GRPCAddr, identity("b1", 0))
		n.drain(&pb.DrainGroupRequest{BrokerName: "b1", UntilRestart: true})
		b1.Close()
		awaitRoute(t, "", n)
		announce(t, n.GRPCAddr, identity("b1", 0))
		must(t, n.routes(deadline(t), "b1"))
		must(t, n.Stop(deadline(t)))
		n.restart()
		n.expectSettings()
	},
	"routes outlast a stop, and need no warm-up": func(t *testing.T, n *node) {
		n.lease(registration(identity("b1", 0), longTimeout))
		n.lease(registration(identity("b1", 1), longTimeout))
		n.lease(registration(identity("b2", 0), longTimeout))
		before := n.status().GetDigest()
		must(t, n.Stop(deadline(t)))
		n.Config.Args = append(n.Config.Args, "--warmup=1h")
		n.restart()
		must(t, expect(n.routes(deadline(t), "b1 b2"), n.status().GetDigest() == before, "the digest has changed"))
	},
	"a restored broker leaves after its timeout": func(t *testing.T, n *node) {
		n.lease(registration(identity("alive", 0), longTimeout))
		n.lease(registration(identity("dead", 0), time.Second))
		must(t, n.Stop(deadline(t)))
		n.restart()
		awaitRoute(t, "alive", n)
	},
}

func TestBothStores(t *testing.T) {
	s := startEtcd(t, etcd.Config{Members: 3})
	for name, check := range storeCases {
		t.Run("folder/"+name, func(t *testing.T) { check(t, launch(t, "--data-dir=data").awaitReady()) })
		t.Run("etcd/"+name, func(t *testing.T) { check(t, s.in(t).addNode("--etcd-prefix=/"+name)) })
	}
}
