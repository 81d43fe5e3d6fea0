package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

const (
	// assumedTimeout stands in until the node grants one.
	assumedTimeout = 5 * time.Second
	// closeGrace is how long a node has to confirm that the broker left.
	closeGrace = time.Second
	// slowestUpload is the rate, in bytes a second, below which a table counts as lost.
	slowestUpload = 256 << 10
)

// A heartbeatStream is one stream of a link. It has one request under way at a
// time, which is what coalesces changes for a slow node.
type heartbeatStream struct {
	link    *link
	stream  routebookv1.BrokerService_HeartbeatClient
	abort   context.CancelCauseFunc
	timeout time.Duration

	responses chan *routebookv1.HeartbeatResponse
	err       error // why responses closed
}

// heartbeat runs one stream, on a connection of its own, until it fails or ctx ends.
func (l *link) heartbeat(ctx context.Context) error {
	l.offered = nil
	conn, err := l.announcer.cfg.dial(l.to)
	if err != nil {
		return err
	}
	defer conn.Close()

	// An open stream outlives ctx by closeGrace, so that it can end cleanly.
	streamCtx, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	opened := context.AfterFunc(ctx, func() { abort(ErrClosed) })
	stream, err := routebookv1.NewBrokerServiceClient(conn).Heartbeat(streamCtx)
	opened()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closeGrace, func() { abort(ErrClosed) }) })()

	s := &heartbeatStream{link: l, stream: stream, abort: abort, responses: make(chan *routebookv1.HeartbeatResponse)}
	go s.receive(streamCtx)
	err = s.converse(ctx)
	if ctx.Err() == nil || stream.CloseSend() != nil {
		abort(err)
	}
	for range s.responses {
		// Waits for the node to end the stream, and for receive to return.
	}
	return err
}

func (s *heartbeatStream) receive(ctx context.Context) {
	defer close(s.responses)
	for {
		response, err := s.stream.Recv()
		if errors.Is(err, io.EOF) {
			err = status.Error(codes.Unavailable, "the node closed the stream")
		}
		if err != nil {
			s.err = cmp.Or(context.Cause(ctx), err)
			return
		}
		s.responses <- response
	}
}

// converse sends each change as it comes, and a ping when there has been none.
func (s *heartbeatStream) converse(ctx context.Context) error {
	var nextPing time.Time
	for ctx.Err() == nil {
		want, changed := s.link.wanted()
		if now := time.Now(); want != s.link.held || !now.Before(nextPing) {
			if err := s.exchange(want); err != nil {
				return err
			}
			nextPing = now.Add(s.timeout / 3)
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(time.Until(nextPing)):
		case response, open := <-s.responses:
			if !open {
				return s.err
			}
			s.noteStanding(response)
		}
	}
	return ctx.Err()
}

// exchange brings the node to want, or pings it, and waits for the ack.
func (s *heartbeatStream) exchange(want declaration) error {
	request := want.requestAfter(s.link.held)
	patience := cmp.Or(s.timeout, want.claim.timeout, assumedTimeout)
	if request.GetPing() == nil {
		patience += s.link.announcer.timings.queueAllowance + time.Duration(proto.Size(request)/slowestUpload)*time.Second
	}
	// Aborting also frees a Send that flow control has blocked.
	defer time.AfterFunc(patience, func() {
		s.abort(status.Errorf(codes.DeadlineExceeded, "the node sent no ack within %v", patience))
	}).Stop()

	s.link.offered = want.table
	// EOF means that the node has ended the stream; receive learns why.
	if err := s.stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for response := range s.responses {
		ack := response.GetAck()
		if ack == nil {
			s.noteStanding(response)
			continue
		}
		s.link.offered = nil
		if request.GetRegistration() != nil {
			s.timeout = max(ack.GetGrant().GetTimeout().AsDuration(), minTimeout)
		}
		if request.GetPing() == nil {
			s.link.confirm(want, ack.GetGrant())
		}
		return nil
	}
	return s.err
}

func (s *heartbeatStream) noteStanding(response *routebookv1.HeartbeatResponse) {
	if standing := response.GetStanding(); standing != nil {
		s.link.setStanding(standing)
	}
}
