//go:build etcd

package etcd

import (
	"context"
	"testing"
	"time"
)

func TestAKilledMemberRejoinsItsCluster(t *testing.T) {
	binary, err := Binary(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cluster, err := Start(ctx, Config{Binary: binary, Members: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if err := cluster.Members[2].Restart(); err != nil {
		t.Fatal(err)
	}
	if err := cluster.Members[2].AwaitReady(ctx); err != nil {
		t.Fatal(err)
	}
}
