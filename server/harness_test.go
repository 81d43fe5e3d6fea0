package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only turns a hang into a failure. No test measures speed with it.
const patience = 2 * time.Minute

// node is a real node on loopback, and clients of it.
type node struct {
	*server.Node
	pb.BrokerServiceClient
	pb.RouteServiceClient
	t    *testing.T
	ctx  context.Context
	conn *grpc.ClientConn
	stop func()
}

func start(t *testing.T, cfg server.Config) *node {
	t.Helper()
	cfg.GRPCAddr, cfg.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0"
	running, err := server.Listen(t.Context(), cfg)
	must(t, err)
	runCtx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- running.Run(runCtx) }()
	n := &node{Node: running, t: t, stop: sync.OnceFunc(func() { cancel(); must(t, <-done) })}
	t.Cleanup(n.stop)
	return n.dial()
}

// dial returns the same node over a connection of its own.
func (n node) dial(options ...grpc.DialOption) *node {
	conn, err := grpc.NewClient(n.GRPCAddr(), append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)...)
	must(n.t, err)
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	n.t.Cleanup(func() { cancel(); _ = conn.Close() })
	n.ctx, n.conn = ctx, conn
	n.BrokerServiceClient, n.RouteServiceClient = pb.NewBrokerServiceClient(conn), pb.NewRouteServiceClient(conn)
	return &n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q lacks %q", text, part)
		}
	}
}

func wantStatus(t *testing.T, err error, code codes.Code, reason string, parts ...string) {
	t.Helper()
	s, got := status.Convert(err), ""
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			got = info.GetReason()
		}
	}
	if s.Code() != code || got != reason {
		t.Fatalf("got %v with reason %q, want %v with %q", err, got, code, reason)
	}
	contains(t, s.Message(), parts...)
}

func topic(name string) *pb.TopicConfig {
	return &pb.TopicConfig{Name: name, ReadQueues: 4, WriteQueues: 4}
}

// broker reads "east/b1/0@1" as cluster, name, id and loopback port.
func broker(spec string, topics ...string) *pb.Registration {
	b, port := &pb.Broker{BrokerId: new(int64)}, 0
	if _, err := fmt.Sscan(strings.NewReplacer("/", " ", "@", " ").Replace(spec), &b.Cluster, &b.BrokerName, b.BrokerId, &port); err != nil {
		panic(err)
	}
	b.Address, b.HaAddress = fmt.Sprintf("127.0.0.1:%d", port), fmt.Sprintf("127.0.0.2:%d", port)
	reg := &pb.Registration{Broker: b, Timeout: durationpb.New(5 * time.Minute)}
	for _, name := range topics {
		reg.Topics = append(reg.Topics, topic(name))
	}
	return reg
}

func withTimeout(timeout time.Duration, reg *pb.Registration) *pb.Registration {
	reg.Timeout = durationpb.New(timeout)
	return reg
}

func withEpoch(epoch int64, reg *pb.Registration) *pb.Registration {
	reg.DataVersion = &pb.DataVersion{StateVersion: epoch}
	return reg
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%06d", prefix, i)
	}
	return names
}

// stream is one broker's heartbeat stream.
type stream struct {
	pb.BrokerService_HeartbeatClient
	t        *testing.T
	kill     context.CancelFunc
	standing *pb.Standing
}

func (n *node) open() *stream {
	ctx, cancel := context.WithCancel(n.ctx)
	n.t.Cleanup(cancel)
	s, err := n.Heartbeat(ctx)
	must(n.t, err)
	return &stream{BrokerService_HeartbeatClient: s, t: n.t, kill: cancel}
}

func (n *node) hold(reg *pb.Registration) *stream {
	n.t.Helper()
	s := n.open()
	must(n.t, s.register(reg))
	return s
}

func (s *stream) call(req *pb.HeartbeatRequest) error {
	_ = s.Send(req) // Recv has the reason for a failure.
	for {
		reply, err := s.next()
		if err != nil || reply.GetAck() != nil {
			return err
		}
	}
}

func (s *stream) next() (*pb.HeartbeatResponse, error) {
	reply, err := s.Recv()
	for _, standing := range []*pb.Standing{reply.GetStanding(), reply.GetAck().GetGrant().GetStanding()} {
		if standing != nil {
			s.standing = standing
		}
	}
	return reply, err
}

func (s *stream) register(reg *pb.Registration) error {
	return s.call(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Registration{Registration: reg}})
}

func (s *stream) update(update *pb.TopicUpdate) error {
	return s.call(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Update{Update: update}})
}

func (s *stream) ping() error {
	return s.call(&pb.HeartbeatRequest{Kind: &pb.HeartbeatRequest_Ping{Ping: &pb.Ping{}}})
}

// end waits for the stream's status.
func (s *stream) end() error {
	for {
		if _, err := s.next(); err != nil {
			return err
		}
	}
}

// leave closes the stream and waits until the node has seen that.
func (s *stream) leave() {
	must(s.t, s.CloseSend())
	equal(s.t, "the end of a closed stream", s.end().Error(), "EOF")
}

const missing = "missing"

// describe renders a route as "b1[0@1 1@2]rw b2[1@3]r".
func describe(route *pb.Route) string {
	var parts []string
	for i, group := range route.GetGroups() {
		var members []string
		for _, m := range group.GetMembers() {
			members = append(members, fmt.Sprintf("%d@%s", m.GetBrokerId(), strings.TrimPrefix(m.GetAddress(), "127.0.0.1:")))
		}
		access := map[bool]string{true: "rw", false: "r"}[route.GetQueues()[i].GetWritable()]
		parts = append(parts, fmt.Sprintf("%s%v%s", group.GetBrokerName(), members, access))
	}
	return strings.Join(parts, " ")
}

func (n *node) route(name string) string {
	n.t.Helper()
	reply, err := n.GetRoute(n.ctx, &pb.GetRouteRequest{Topic: name})
	if status.Code(err) == codes.NotFound {
		return missing
	}
	must(n.t, err)
	return describe(reply.GetRoute())
}

func (n *node) wantRoute(name, want string) {
	n.t.Helper()
	equal(n.t, "route of "+name, n.route(name), want)
}

type watch struct {
	pb.RouteService_WatchRoutesClient
	t *testing.T
}

func (n *node) watch(req *pb.WatchRoutesRequest) watch {
	w, err := n.WatchRoutes(n.ctx, req)
	must(n.t, err)
	return watch{w, n.t}
}

func (n *node) watchTopic(name string) watch {
	return n.watch(&pb.WatchRoutesRequest{Topics: []string{name}})
}

// next describes the next route of a watch on one topic.
func (w watch) next() string {
	w.t.Helper()
	for {
		reply, err := w.Recv()
		must(w.t, err)
		if len(reply.GetRoutes()) > 0 {
			return describe(reply.GetRoutes()[0])
		} else if len(reply.GetMissing()) > 0 {
			return missing
		}
	}
}

func (w watch) expect(want string) {
	w.t.Helper()
	equal(w.t, "the watched route", w.next(), want)
}

// change reads the responses that make up one change, as one.
func (w watch) change() *pb.WatchRoutesResponse {
	w.t.Helper()
	whole := &pb.WatchRoutesResponse{}
	for {
		reply, err := w.Recv()
		must(w.t, err)
		whole.Routes, whole.Missing = append(whole.Routes, reply.GetRoutes()...), append(whole.Missing, reply.GetMissing()...)
		whole.Synced = reply.GetSynced()
		if !reply.GetMore() && (whole.Synced || len(whole.Routes)+len(whole.Missing) > 0) {
			return whole
		}
	}
}

func (n *node) topicCount() int {
	reply, err := n.ListTopics(n.ctx, &pb.ListTopicsRequest{PageSize: 1})
	must(n.t, err)
	return int(reply.GetTotalSize())
}
