package server

import (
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
			var sent bool
			if sent, err = n.sendBatch(stream, batch); !sent {
				continue
			}
			if err == nil && !batch.Initial {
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
// It sends nothing if no route differs after all.
func (n *Node) sendBatch(stream pb.RouteService_WatchRoutesServer, batch registry.Batch) (sent bool, err error) {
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
