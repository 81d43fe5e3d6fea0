package server

import (
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

// quietLimit is how long a watch goes without a message, so that proxies and clients see it live.
const quietLimit = 15 * time.Second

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

	quiet := time.NewTimer(quietLimit)
	defer quiet.Stop()
	// Until the node is warm, the watch gets only signs of life.
	warm, ready := n.warm, (<-chan struct{})(nil)
	if err == nil && !isClosed(warm) {
		err = stream.Send(&pb.WatchRoutesResponse{})
	}
	for err == nil {
		select {
		case <-warm:
			warm, ready = nil, watcher.Ready()
		case <-ready:
			batch := watcher.Take()
			if !batch.Initial && len(batch.Routes)+len(batch.Missing) == 0 {
				continue
			}
			if err = n.sendBatch(stream, batch); err == nil && !batch.Initial {
				n.telemetry.Delivered(time.Since(batch.Since))
			}
		case <-quiet.C:
			err = stream.Send(&pb.WatchRoutesResponse{})
		case <-n.registry.Stopped():
			err = registry.ErrStopped
		case <-stream.Context().Done():
			err = stream.Context().Err()
		}
		quiet.Reset(quietLimit)
	}
	return err
}

// sendBatch encodes one response at a time, so a stalled reader holds no more than one.
func (n *Node) sendBatch(stream pb.RouteService_WatchRoutesServer, batch registry.Batch) error {
	reply, bytes := &pb.WatchRoutesResponse{}, 0
	makeRoom := func(size int) (err error) {
		if size += fieldOverhead; bytes > 0 && bytes+size >= registry.MaxReplyBytes-fieldOverhead {
			reply.More = true
			err = stream.Send(reply)
			reply, bytes = &pb.WatchRoutesResponse{}, 0
		}
		bytes += size
		return err
	}
	for _, route := range batch.Routes {
		m := n.routeMessage(route)
		if err := makeRoom(proto.Size(m)); err != nil {
			return err
		}
		reply.Routes = append(reply.Routes, m)
	}
	for _, topic := range batch.Missing {
		if err := makeRoom(len(topic)); err != nil {
			return err
		}
		reply.Missing = append(reply.Missing, topic)
	}
	reply.Synced = batch.Initial
	return stream.Send(reply)
}
