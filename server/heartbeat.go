package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
)

// registrationTimeout is how long a new stream has to deliver its first message.
const registrationTimeout = time.Minute

// revocationGrace is how long a broker stays routed after its stream's credentials are revoked.
// One that has new credentials comes back within it, so a rotation moves no route.
const revocationGrace = 2 * time.Second

var errNoRegistration = errors.New("no registration came within a minute of opening the stream")

var plainAck = &pb.HeartbeatResponse{Kind: &pb.HeartbeatResponse_Ack{Ack: &pb.Ack{}}}

// heartbeat is one broker's stream.
type heartbeat struct {
	node   *Node
	stream pb.BrokerService_HeartbeatServer
	intake intake
	// resume lets receive go on, once a large request has been read.
	resume chan struct{}
	hold   *registry.Hold
	told   *pb.Standing
}

type arrival struct {
	request envelope
	err     error
}

func (s *brokerService) Heartbeat(stream pb.BrokerService_HeartbeatServer) error {
	h := heartbeat{node: s.node, stream: stream, intake: s.node.intakeOf(stream.Context(), s.node.cfg.MaxMessageBytes), resume: make(chan struct{}, 1)}
	arrivals := make(chan arrival)
	go h.receive(arrivals)

	err := h.awaitRegistration(arrivals)
	if h.hold != nil {
		defer h.release()
	}
	for err == nil {
		select {
		case a := <-arrivals:
			err = h.handle(a)
		case <-h.hold.Changed():
			err = h.pushStanding()
		case <-h.hold.Done():
			err = h.hold.Err()
		case <-stream.Context().Done():
			err = stream.Context().Err()
		}
	}
	return ignoring(err, io.EOF)
}

func (h *heartbeat) release() {
	if revocationOf(h.stream.Context()) != nil {
		time.AfterFunc(revocationGrace, h.hold.Release)
		return
	}
	h.hold.Release()
}

// receive ends with the stream, which gRPC cancels when the handler returns.
func (h *heartbeat) receive(arrivals chan<- arrival) {
	for {
		var a arrival
		a.request, a.err = h.intake.next()
		select {
		case arrivals <- a:
		case <-h.stream.Context().Done():
			return
		}
		if a.err != nil {
			return
		}
		if a.request.unread() {
			select {
			case <-h.resume:
			case <-h.stream.Context().Done():
				return
			}
		}
	}
}

func (h *heartbeat) awaitRegistration(arrivals <-chan arrival) error {
	select {
	case a := <-arrivals:
		return h.handle(a)
	case <-time.After(registrationTimeout):
		return errNoRegistration
	case <-h.node.registry.Stopped():
		return registry.ErrStopped
	case <-h.stream.Context().Done():
		return h.stream.Context().Err()
	}
}

func (h *heartbeat) handle(a arrival) error {
	if a.err != nil {
		return a.err
	}
	ack, err := h.apply(a.request)
	if err != nil {
		return err
	}
	return h.stream.Send(ack)
}

func (h *heartbeat) apply(e envelope) (*pb.HeartbeatResponse, error) {
	lease := h.node.budget.Lease()
	defer lease.Release()
	var req pb.HeartbeatRequest
	if err := h.intake.decode(e, &req, &lease, h.hold); err != nil {
		return nil, err
	}
	if e.unread() {
		h.resume <- struct{}{}
	}
	if h.hold != nil {
		defer h.hold.Occupy()()
	}
	switch {
	case req.GetRegistration() != nil:
		ctx, end := h.node.telemetry.Span(h.stream.Context(), "Heartbeat registration")
		ack, err := h.register(ctx, req.GetRegistration())
		end(statusOf(err))
		return ack, err
	case req.GetKind() == nil:
		return nil, registry.Invalid("kind", "is required: a registration, an update or a ping")
	case h.hold == nil:
		return nil, registry.Invalid("registration", "must be the first message on a stream, before any ping or update")
	case req.GetUpdate() != nil:
		ctx, end := h.node.telemetry.Span(h.stream.Context(), "Heartbeat update")
		err := h.hold.Update(ctx, updateFrom(req.GetUpdate()))
		end(statusOf(err))
		return plainAck, err
	default:
		return plainAck, h.hold.Ping()
	}
}

func (h *heartbeat) register(ctx context.Context, m *pb.Registration) (*pb.HeartbeatResponse, error) {
	reg, err := registrationFrom(ctx, m)
	if err != nil {
		return nil, err
	}
	if err := h.node.authorizeBroker(ctx, reg.Broker.Cluster, reg.Broker.Name); err != nil {
		return nil, err
	}
	var grant registry.Grant
	if h.hold == nil {
		grant, err = h.node.registry.Register(ctx, registry.HoldStream, reg)
	} else {
		grant, err = h.hold.Renew(ctx, reg)
	}
	if err != nil {
		return nil, err
	}
	granted := grantMessage(grant)
	h.hold, h.told = grant.Hold, granted.GetStanding()
	return &pb.HeartbeatResponse{Kind: &pb.HeartbeatResponse_Ack{Ack: &pb.Ack{Grant: granted}}}, nil
}

func (h *heartbeat) pushStanding() error {
	standing, live := h.hold.Standing()
	m := standingMessage(standing)
	if !live || proto.Equal(m, h.told) {
		return nil
	}
	h.told = m
	return h.stream.Send(&pb.HeartbeatResponse{Kind: &pb.HeartbeatResponse_Standing{Standing: m}})
}
