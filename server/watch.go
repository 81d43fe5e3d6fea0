package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

// quietLimit is how long a watch goes without a message, so that proxies and clients see it live.
const quietLimit = 15 * time.Second

// watchReplyBytes is far below what a reply may take, since every stalled watcher holds one.
const watchReplyBytes = 64 << 10

func (s *routeService) WatchRoutes(req *pb.WatchRoutesRequest, stream pb.RouteService_WatchRoutesServer) error {
	n := s.node
	watcher, err := n.registry.Watch(registry.WatchRequest{
		Topics: req.GetTopics(), Prefix: req.GetPrefix(), All: req.GetAll(), View: viewFrom(req.GetView()), Known: req.GetKnown(),
	})
	if err != nil {
		return err
	}
	defer watcher.Close()
	req.Reset() // The generated handler would keep it alive as long as the stream.
	err = stream.SendHeader(nil)

	// Everything wakes the watcher's one channel. A select over five is most of what a delivery would cost.
	ctx := stream.Context()
	defer context.AfterFunc(ctx, watcher.Wake)()
	defer context.AfterFunc(n.stopping, watcher.Wake)()
	lastSent, alarm := time.Now(), time.AfterFunc(quietLimit, watcher.Wake)
	defer alarm.Stop()
	if err == nil {
		err = n.awaitWarmth(stream)
	}
	for alarmAt := lastSent.Add(quietLimit); err == nil; {
		<-watcher.Ready()
		switch {
		case isClosed(n.registry.Stopped()):
			return registry.ErrStopped
		case ctx.Err() != nil:
			return ctx.Err()
		}
		batch := watcher.Take()
		var sent bool
		sent, err = n.sendBatch(stream, &batch)
		now := time.Now()
		switch {
		case sent && err == nil && !batch.Initial:
			n.telemetry.Delivered(now.Sub(batch.Since))
		case !sent && now.Sub(lastSent) >= quietLimit:
			sent, err = true, stream.Send(&pb.WatchRoutesResponse{})
		}
		if sent {
			lastSent = now
		}
		if !now.Before(alarmAt) {
			alarmAt = lastSent.Add(quietLimit)
			alarm.Reset(alarmAt.Sub(now))
		}
	}
	return err
}

// awaitWarmth sends only signs of life.
func (n *Node) awaitWarmth(stream pb.RouteService_WatchRoutesServer) error {
	for !isClosed(n.warm) {
		if err := stream.Send(&pb.WatchRoutesResponse{}); err != nil {
			return err
		}
		select {
		case <-n.warm:
		case <-time.After(quietLimit):
		case <-n.registry.Stopped():
			return registry.ErrStopped
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
	return nil
}

// sendBatch encodes one response at a time, so a stalled reader holds no more than one.
// It sends nothing if no route differs after all.
func (n *Node) sendBatch(stream pb.RouteService_WatchRoutesServer, batch *registry.Batch) (sent bool, err error) {
	reply, bytes := &pb.WatchRoutesResponse{}, 0
	for route, routed := range batch.Changes {
		var m *pb.Route
		size := len(route.Topic) + fieldOverhead
		if routed {
			m = n.routeMessage(route)
			size = proto.Size(m) + fieldOverhead
		}
		if bytes > 0 && bytes+size >= watchReplyBytes {
			reply.More = true
			if err := stream.Send(reply); err != nil {
				return true, err
			}
			reply, bytes = &pb.WatchRoutesResponse{}, 0
		}
		if bytes += size; routed {
			reply.Routes = append(reply.Routes, m)
		} else {
			reply.Missing = append(reply.Missing, route.Topic)
		}
	}
	if bytes == 0 && !batch.Initial {
		return false, nil
	}
	reply.Synced = batch.Initial
	return true, stream.Send(reply)
}
