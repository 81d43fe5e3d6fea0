package main

import (
	"bytes"
	"context"
	"fmt"

	etcdpb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/routebook/routebook/test/bench/internal/load"
)

// etcdQuerier stores value under each of the fleet's topics, and asks with serializable Gets.
func (b *bench) etcdQuerier(ctx context.Context, s *server, f fleet, value []byte) (*querier, error) {
	conns, err := load.DialGRPC(ctx, s.grpc, b.conns)
	if err != nil {
		return nil, err
	}
	err = load.Each(ctx, f.topics, b.callers, func(i int) error { return etcdPut(ctx, conns[0], f.topic(i), value) })
	if err != nil {
		return nil, err
	}
	ask := func(topic string, inspect load.Inspect) error {
		return pick(conns).Invoke(ctx, "/etcdserverpb.KV/Range", &etcdpb.RangeRequest{Key: []byte(topic), Serializable: true}, inspect)
	}
	return (&querier{fleet: f, ask: ask, verify: func(topic int, reply []byte) error {
		var response etcdpb.RangeResponse
		if err := proto.Unmarshal(reply, &response); err != nil {
			return err
		}
		if found := response.GetKvs(); len(found) != 1 || string(found[0].Key) != f.topic(topic) || !bytes.Equal(found[0].Value, value) {
			return fmt.Errorf("etcd has the wrong value for %s", f.topic(topic))
		}
		return nil
	}}).prime()
}

func etcdPut(ctx context.Context, conn *grpc.ClientConn, key string, value []byte) error {
	_, err := etcdpb.NewKVClient(conn).Put(ctx, &etcdpb.PutRequest{Key: []byte(key), Value: value})
	return err
}

// etcdWatch returns once the watch is created.
func etcdWatch(ctx context.Context, conn *grpc.ClientConn, key string) (grpc.ClientStream, error) {
	stream, err := etcdpb.NewWatchClient(conn).Watch(ctx)
	if err != nil {
		return nil, err
	}
	create := &etcdpb.WatchRequest_CreateRequest{CreateRequest: &etcdpb.WatchCreateRequest{Key: []byte(key)}}
	if err := stream.Send(&etcdpb.WatchRequest{RequestUnion: create}); err != nil {
		return nil, err
	}
	_, err = stream.Recv()
	return stream, err
}
