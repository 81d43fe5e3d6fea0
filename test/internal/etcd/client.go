package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const retryPeriod = 50 * time.Millisecond

// URLs lists the members' client URLs.
func (c *Cluster) URLs() (urls []string) {
	for _, m := range c.Members {
		urls = append(urls, m.URL)
	}
	return urls
}

// Client has no credentials, and finds a restarted member at once. The caller must Close it.
func (c *Cluster) Client() (*clientv3.Client, error) {
	redial := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: retryPeriod, MaxDelay: retryPeriod}, MinConnectTimeout: time.Minute}
	return clientv3.New(clientv3.Config{Endpoints: c.URLs(), Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithConnectParams(redial)}})
}

// Compact drops all history.
func (c *Cluster) Compact(ctx context.Context, client *clientv3.Client) error {
	reply, err := client.Get(ctx, "/")
	if err == nil {
		_, err = client.Compact(ctx, reply.Header.Revision, clientv3.WithCompactPhysical())
	}
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// Leader waits until a running member says that it leads.
func (c *Cluster) Leader(ctx context.Context, client *clientv3.Client) (*Member, error) {
	for ; ctx.Err() == nil; time.Sleep(retryPeriod) {
		for _, m := range c.Members {
			select {
			case <-m.Done():
				continue
			default:
			}
			if status, err := client.Status(ctx, m.URL); err == nil && status.Leader == status.Header.MemberId {
				return m, nil
			}
		}
	}
	return nil, fmt.Errorf("wait for etcd to have a leader: %w", ctx.Err())
}
