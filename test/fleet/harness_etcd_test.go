//go:build fleet

package fleet

import (
	"context"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/routebook/routebook/test/internal/etcd"
)

const prefix = "/routebook/"

// store is an etcd cluster, with a client of the test's own.
type store struct {
	*etcd.Cluster
	client *clientv3.Client
	t      *testing.T
}

func startEtcd(t *testing.T, cfg etcd.Config) *store {
	t.Helper()
	cfg.Binary = etcdBinary
	cluster, err := etcd.Start(deadline(t), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	client, err := cluster.Client()
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return &store{cluster, client, t}
}

func (s *store) flag() string { return "--etcd=" + strings.Join(s.URLs(), ",") }

// in is the store for a subtest.
func (s *store) in(t *testing.T) *store { return &store{s.Cluster, s.client, t} }

// addNode returns once the node is ready, and has stored both of its own keys.
func (s *store) addNode(args ...string) *node {
	s.t.Helper()
	n := launch(s.t, append(args, s.flag())...).awaitReady()
	name := "/" + n.status().GetNode()
	eventually(s.t, func(ctx context.Context) error {
		reply, err := s.client.Get(ctx, "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		own := slices.DeleteFunc(reply.Kvs, func(kv *mvccpb.KeyValue) bool { return !strings.HasSuffix(string(kv.Key), name) })
		return expect(nil, len(own) == 2, "the node has stored %v", own)
	})
	return n
}

// list returns the keys that begin with start, under the prefix, and etcd's revision.
func (s *store) list(start string) (keys []*mvccpb.KeyValue, revision int64) {
	s.t.Helper()
	eventually(s.t, func(ctx context.Context) error {
		reply, err := s.client.Get(ctx, prefix+start, clientv3.WithPrefix())
		if err == nil {
			keys, revision = reply.Kvs, reply.Header.Revision
		}
		return err
	})
	return keys, revision
}

func (s *store) revision() int64 {
	s.t.Helper()
	_, revision := s.list("format")
	return revision
}

func (s *store) awaitKeys(start string, want int) {
	s.t.Helper()
	eventually(s.t, func(context.Context) error {
		keys, _ := s.list(start)
		return expect(nil, len(keys) == want, "etcd has %d keys in %s, want %d", len(keys), start, want)
	})
}

func (s *store) do(op clientv3.Op) {
	s.t.Helper()
	eventually(s.t, func(ctx context.Context) error {
		_, err := s.client.Do(ctx, op)
		return err
	})
}

func (s *store) revive(members ...*etcd.Member) {
	s.t.Helper()
	for _, m := range members {
		must(s.t, m.Restart())
	}
	for _, m := range members {
		must(s.t, m.AwaitReady(deadline(s.t)))
	}
}
