package server_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/server"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadRegistrationNamesTheFieldAndChangesNothing(t *testing.T) {
	n := start(t, server.Config{})
	s := n.hold(broker("east/b1/0@1", "orders"))
	for _, tc := range []struct {
		field string
		spoil func(*pb.Registration)
	}{
		{"broker:", func(r *pb.Registration) { r.Broker = nil }},
		{"broker.cluster", func(r *pb.Registration) { r.Broker.Cluster = "" }},
		{"broker.broker_name", func(r *pb.Registration) { r.Broker.BrokerName = strings.Repeat("x", 513) }},
		{"broker.broker_id", func(r *pb.Registration) { r.Broker.BrokerId = nil }},
		{"broker.address", func(r *pb.Registration) { r.Broker.Address = "localhost" }},
		{"broker.ha_address", func(r *pb.Registration) { r.Broker.HaAddress = "localhost:99999" }},
		{"broker.filter_servers[0]", func(r *pb.Registration) { r.Broker.FilterServers = []string{""} }},
		{"broker.zone", func(r *pb.Registration) { r.Broker.Zone = "a\x1b[31m" }},
		{"topics[1].name", func(r *pb.Registration) { r.Topics[1].Name = "a\nb" }},
		{"topics[1].name", func(r *pb.Registration) { r.Topics[1].Name = "new" }},
		{"topics[0].read_queues", func(r *pb.Registration) { r.Topics[0] = &pb.TopicConfig{Name: "new"} }},
		{"topics[0].perm", func(r *pb.Registration) { r.Topics[0].Perm = new(uint32(666)) }},
		{"timeout", func(r *pb.Registration) { withTimeout(499*time.Millisecond, r) }},
		{"timeout", func(r *pb.Registration) { withTimeout(11*time.Minute, r) }},
		{"timeout", func(r *pb.Registration) { withTimeout(0, r) }},
		{"claimed_at", func(r *pb.Registration) { r.ClaimedAt = &timestamppb.Timestamp{Nanos: -1} }},
	} {
		reg := broker("east/b1/0@1", "new", "newer")
		tc.spoil(reg)
		wantStatus(t, n.open().register(reg), codes.InvalidArgument, "INVALID_FIELD", tc.field)
		wantStatus(t, errorOf(n.RegisterBroker(n.ctx, &pb.RegisterBrokerRequest{Registration: reg})), codes.InvalidArgument, "INVALID_FIELD", tc.field)
	}
	must(t, s.ping())
	n.wantRoute("orders", "b1[0@1]rw")
	equal(t, "topics", n.topicCount(), 1)
}

func TestBadRequestsNameTheField(t *testing.T) {
	n := start(t, server.Config{})
	n.hold(broker("east/b1/0@1", "a", "b"))
	page, err := n.ListTopics(n.ctx, &pb.ListTopicsRequest{PageSize: 1})
	must(t, err)
	notUTF8 := &pb.GetRouteRequest{}
	notUTF8.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), "\xff"))

	for field, err := range map[string]error{
		"registration: must be the first": n.open().ping(),
		"registration: is required":       errorOf(n.RegisterBroker(n.ctx, &pb.RegisterBrokerRequest{})),
		"kind: is required":               n.open().call(&pb.HeartbeatRequest{}),
		"broker: names another":           n.hold(broker("east/b2/0@2")).register(broker("east/b2/0@3")),
		"remove[0]":                       n.hold(broker("east/b3/0@4")).update(&pb.TopicUpdate{Put: []*pb.TopicConfig{topic("x")}, Remove: []string{"x"}}),
		"address":                         errorOf(n.UnregisterBroker(n.ctx, &pb.UnregisterBrokerRequest{Cluster: "east"})),
		"topic: is required":              errorOf(n.GetRoute(n.ctx, &pb.GetRouteRequest{})),
		"UTF-8":                           errorOf(n.GetRoute(n.ctx, notUTF8)),
		"topics[1]":                       errorOf(n.BatchGetRoutes(n.ctx, &pb.BatchGetRoutesRequest{Topics: []string{"a", ""}})),
		"set topics, prefix or all":       errorOf(n.watch(&pb.WatchRoutesRequest{}).Recv()),
		"page_size":                       errorOf(n.ListTopics(n.ctx, &pb.ListTopicsRequest{PageSize: -1})),
		"kind: 9":                         errorOf(n.ListTopics(n.ctx, &pb.ListTopicsRequest{Kind: 9})),
		"page_token":                      errorOf(n.ListTopics(n.ctx, &pb.ListTopicsRequest{PageToken: "b3JkZXJz"})),
		"a list of brokers":               errorOf(n.ListBrokers(n.ctx, &pb.ListBrokersRequest{PageToken: page.GetNextPageToken()})),
	} {
		wantStatus(t, err, codes.InvalidArgument, "INVALID_FIELD", field)
	}
}

func TestRequestsOverALimitAreRefused(t *testing.T) {
	n := start(t, server.Config{MaxMessageBytes: 1 << 20, MaxTopics: 10})
	err := n.open().register(broker("east/b1/0@1", numbered("t", 100_000)...))
	equal(t, "code for a message over the limit", status.Code(err), codes.ResourceExhausted)

	emptyTopics := broker("east/b1/0@1")
	emptyTopics.ProtoReflect().SetUnknown(bytes.Repeat([]byte{2<<3 | byte(protowire.BytesType), 0}, 300_000))
	for message, err := range map[string]error{
		"topics: 11 topics":           n.open().register(broker("east/b1/0@1", numbered("t", 11)...)),
		"topics: the request's lists": n.open().register(emptyTopics),
		"topics: has 1001":            errorOf(n.BatchGetRoutes(n.ctx, &pb.BatchGetRoutesRequest{Topics: numbered("t", 1001)})),
	} {
		wantStatus(t, err, codes.ResourceExhausted, "LIMIT_EXCEEDED", message)
	}
	equal(t, "topics", n.topicCount(), 0)
}
