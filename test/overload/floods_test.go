//go:build overload

package overload

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
)

// Each flood starts its callers and returns. They go on until ctx ends.

// repeat starts callers that rest between tries. One of the wanted outcomes must come.
func (r *run) repeat(ctx context.Context, flood string, callers int, rest time.Duration, newCaller func() func() error, wanted ...string) {
	r.wanted[flood] = wanted
	for range callers {
		try := newCaller()
		r.callers.Go(func() {
			for <-r.begin; ctx.Err() == nil; pause(ctx, rest) {
				_ = r.tally.attempt(ctx, flood, try) // The tally has it.
			}
		})
	}
}

// floodConnections makes three times as many as each port takes, and keeps those that it gets.
func (r *run) floodConnections(ctx context.Context) {
	const callers, each = 10, 300
	route := wire.Frame{Header: wire.Header{Code: wire.GetRoute, Fields: topicField(residentTopic(0))}}
	for _, port := range []struct{ name, address, greeting string }{
		{"gRPC", r.node.GRPCAddr, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"},
		{"REST", r.node.HTTPAddr, "GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"},
		{"Remoting", r.node.RemotingAddr, string(route.Append(nil))},
	} {
		flood := "connections " + port.name
		r.wanted[flood] = []string{closed}
		connect := func() error {
			conn, err := dial(ctx, port.address)
			if err != nil {
				return err
			}
			_, _ = io.WriteString(conn, port.greeting) // The read shows a failure.
			if _, err := conn.Read(make([]byte, 1)); err != nil {
				_ = conn.Close()
				return errClosed
			}
			return nil
		}
		for range callers {
			r.callers.Go(func() {
				<-r.begin
				// The other floods connect first, so that they reach their own limits.
				pause(ctx, *duration/4)
				for range each {
					_ = r.tally.attempt(ctx, flood, connect) // The tally has it.
				}
			})
		}
	}
}

// floodStalledWatches asks for more than the buffers on the way hold, and reads nothing.
func (r *run) floodStalledWatches(ctx context.Context) {
	r.floodWatches(ctx, "stalled watches", 100, &pb.WatchRoutesRequest{Prefix: residentPrefix + "000"})
}

// floodHeavyWatches names as many topics as a request has room for, or asks for all.
func (r *run) floodHeavyWatches(ctx context.Context) {
	names := make([]string, 30_000)
	for i := range names {
		names[i] = fmt.Sprintf("%0100d", i)
	}
	r.floodWatches(ctx, "heavy watches", 10, &pb.WatchRoutesRequest{Topics: names})
	r.floodWatches(ctx, "watches of all", 20, &pb.WatchRoutesRequest{All: true})
}

func (r *run) floodWatches(ctx context.Context, flood string, callers int, request *pb.WatchRoutesRequest) {
	const rest, streams = time.Second, 7
	r.repeat(ctx, flood+" gRPC", callers, rest, func() func() error {
		routes, open := pb.NewRouteServiceClient(r.dialGRPC(ctx)), 0
		return func() error {
			if open == streams {
				<-ctx.Done()
			}
			stream, err := routes.WatchRoutes(ctx, request)
			if err == nil {
				_, err = stream.Recv()
			}
			if err == nil {
				open++
			}
			return err
		}
	}, "--max-watchers", "--decode-bytes")
	body, _ := json.Marshal(request)
	r.repeat(ctx, flood+" REST", callers, rest, func() func() error {
		caller := &restCaller{address: r.node.HTTPAddr}
		return func() error {
			_, err := caller.open(ctx, "/v1/routes:watch", body)
			if err == nil {
				caller = &restCaller{address: r.node.HTTPAddr}
			}
			return err
		}
	}, "--max-watchers", "--decode-bytes")
}

// A large registration has nearly the most topics and the most bytes. There are more distinct tables than the node can hold.
const largeTopics, largeTables = 20_000, 12

func largeTopic(protocol string, table, i int) string {
	return fmt.Sprintf("%s-%02d-%0140d", protocol, table, i)
}

var (
	grpcTables = tables(func(table int) (topics []*pb.TopicConfig) {
		for i := range largeTopics {
			topics = append(topics, &pb.TopicConfig{Name: largeTopic("grpc", table, i) + strings.Repeat("x", 48), ReadQueues: 4, WriteQueues: 4})
		}
		return topics
	})
	restTables = tables(func(table int) []byte {
		return joined(largeTopics, func(i int) string {
			return fmt.Sprintf(`{"name":%q,"readQueues":4,"writeQueues":4}`, largeTopic("rest", table, i)+"xxxxxxxxxxxx")
		})
	})
	remotingTables = tables(func(table int) []byte {
		return stockBody(largeTopics, func(i int) string { return largeTopic("remoting", table, i) + strings.Repeat("x", 24) })
	})
)

func tables[T any](build func(int) T) func() []T {
	return sync.OnceValue(func() (all []T) {
		for table := range largeTables {
			all = append(all, build(table))
		}
		return all
	})
}

func joined(count int, entry func(int) string) []byte {
	var text bytes.Buffer
	for i := range count {
		text.WriteString("," + entry(i))
	}
	return text.Bytes()[1:]
}

func stockBody(topics int, name func(int) string) []byte {
	table := joined(topics, func(i int) string { return fmt.Sprintf(`"%d":{"topicName":%q}`, i, name(i)) })
	return fmt.Appendf(nil, `{"topicConfigSerializeWrapper":{"topicConfigTable":{%s}}}`, table)
}

// floodRegistrations registers a new broker each time.
func (r *run) floodRegistrations(ctx context.Context) {
	const callers, rest = 40, 2 * time.Second
	grpcTopics, restTopics, stockBodies := grpcTables(), restTables(), remotingTables()
	next := func() (name, address string, table int) {
		n := int(r.brokers.Add(1))
		return fmt.Sprint("flood-", n), fmt.Sprintf("127.1.%d.%d:1", n/250, n%250), n % largeTables
	}
	refusals := []string{"--max-table-bytes", "--decode-bytes"}
	r.repeat(ctx, "registrations gRPC", callers, rest, func() func() error {
		brokers := pb.NewBrokerServiceClient(r.dialGRPC(ctx))
		return func() error {
			name, address, table := next()
			_, err := brokers.RegisterBroker(ctx, &pb.RegisterBrokerRequest{Registration: &pb.Registration{Broker: broker(name, address), Topics: grpcTopics[table]}})
			return err
		}
	}, refusals...)
	r.repeat(ctx, "registrations REST", callers, rest, func() func() error {
		caller := &restCaller{address: r.node.HTTPAddr}
		return func() error {
			name, address, table := next()
			head := fmt.Appendf(nil, `{"broker":{"cluster":%q,"brokerName":%q,"brokerId":0,"address":%q},"topics":[`, cluster, name, address)
			return caller.call(ctx, "/v1/brokers", head, restTopics[table], []byte("]}"))
		}
	}, refusals...)
	r.repeat(ctx, "registrations Remoting", callers, rest, func() func() error {
		caller := &remotingCaller{address: r.node.RemotingAddr}
		return func() error {
			name, address, table := next()
			return caller.call(ctx, wire.RegisterBroker, identity(name, address), stockBodies[table])
		}
	}, refusals...)
}

// floodMisses asks for names of nearly the greatest length, each once.
func (r *run) floodMisses(ctx context.Context) {
	const callers = 8
	name := func() string { return rand.Text() + strings.Repeat("x", 480) }
	r.repeat(ctx, "misses gRPC", callers, time.Millisecond, func() func() error {
		routes := pb.NewRouteServiceClient(r.dialGRPC(ctx))
		return func() error {
			_, err := routes.GetRoute(ctx, &pb.GetRouteRequest{Topic: name()})
			return err
		}
	}, missing)
	r.repeat(ctx, "misses REST", callers, time.Millisecond, func() func() error {
		caller := &restCaller{address: r.node.HTTPAddr}
		return func() error { return caller.call(ctx, "/v1/topics/"+name()+"/route") }
	}, missing)
	r.repeat(ctx, "misses Remoting", callers, time.Millisecond, func() func() error {
		caller := &remotingCaller{address: r.node.RemotingAddr}
		return func() error { return caller.call(ctx, wire.GetRoute, topicField(name())) }
	}, missing)
}
