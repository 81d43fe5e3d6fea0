package server_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/server"
)

type slowConn struct {
	net.Conn
	perByte time.Duration
}

func (c slowConn) Write(data []byte) (int, error) {
	time.Sleep(time.Duration(len(data)) * c.perByte)
	return c.Conn.Write(data)
}

func withSlowWrites(perByte time.Duration) grpc.DialOption {
	return grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return slowConn{conn, perByte}, err
	})
}

func TestG4BrokerOutlivesAnUploadLongerThanItsTimeout(t *testing.T) {
	// About 1.6 MB a second at best.
	n := start(t, server.Config{DecodeBytes: 1 << 20}).dial(withSlowWrites(600 * time.Nanosecond))
	update := &pb.TopicUpdate{Put: broker("east/b1/0@1", numbered(strings.Repeat("t", 500), 10_000)...).GetTopics()}
	b1 := n.hold(withTimeout(2*time.Second, broker("east/b1/0@1")))
	must(t, b1.update(update))
	equal(t, "topics", n.topicCount(), 10_000)
}

func TestCompressedRequestsMeetTheSameLimit(t *testing.T) {
	n := start(t, server.Config{MaxMessageBytes: 1 << 20})
	register := func(topics int) error {
		reg := broker("east/b1/0@1", numbered(strings.Repeat("t", 100), topics)...)
		return errorOf(n.RegisterBroker(n.ctx, &pb.RegisterBrokerRequest{Registration: reg}, grpc.UseCompressor(gzip.Name)))
	}
	must(t, register(1))
	must(t, register(8000))
	wantStatus(t, register(10_000), codes.ResourceExhausted, "LIMIT_EXCEEDED", "inflates past")
	equal(t, "topics", n.topicCount(), 8000)
}

func TestHealthChecksCannotBeLarge(t *testing.T) {
	n := start(t, server.Config{})
	_, err := healthpb.NewHealthClient(n.conn).Check(n.ctx, &healthpb.HealthCheckRequest{Service: strings.Repeat("x", 20_000)})
	wantStatus(t, err, codes.ResourceExhausted, "LIMIT_EXCEEDED")
}

func TestRESTCountsEntriesBeforeDecoding(t *testing.T) {
	n := start(t, server.Config{MaxTopics: 10})
	for _, body := range []string{
		`{"topics":[` + strings.Repeat(`{},`, 200_001) + `{}]}`,
		`{"topics":[{"mapping":{"queueIds":{` + strings.Repeat(`"1":1,`, 200_020) + `"2":2}}}]}`,
	} {
		req, err := http.NewRequestWithContext(n.ctx, http.MethodPost, "http://"+n.HTTPAddr()+"/v1/brokers", strings.NewReader(body))
		must(t, err)
		reply, err := http.DefaultClient.Do(req)
		must(t, err)
		text, _ := io.ReadAll(reply.Body)
		must(t, reply.Body.Close())
		contains(t, string(text), "lists hold more than 200000 entries")
	}
}

func TestConnectionsPastTheLimitAreClosedUntilOneLeaves(t *testing.T) {
	first := start(t, server.Config{MaxConnections: 1})
	b1 := first.hold(broker("east/b1/0@1", "orders"))
	ask := func() codes.Code {
		n := first.dial()
		defer n.conn.Close()
		return status.Code(errorOf(n.ListTopics(n.ctx, &pb.ListTopicsRequest{})))
	}
	equal(t, "a second connection", ask(), codes.Unavailable)
	must(t, b1.ping())
	must(t, first.conn.Close())
	for ask() != codes.OK {
		must(t, first.ctx.Err())
	}
}

func TestAWatchOfManyTopicsCountsAsSeveral(t *testing.T) {
	n := start(t, server.Config{MaxWatchers: 5})
	n.watchTopic("orders").expect(missing)
	_, err := n.watch(&pb.WatchRoutesRequest{Topics: numbered("t", 600)}).Recv()
	wantStatus(t, err, codes.ResourceExhausted, "LIMIT_EXCEEDED", "--max-watchers")
	n.watchTopic("logs").expect(missing)
}

func TestProfilesAreServedOnlyWhenAsked(t *testing.T) {
	n := start(t, server.Config{PprofAddr: "127.0.0.1:0"})
	get := func(address, host string) int {
		req, err := http.NewRequestWithContext(n.ctx, http.MethodGet, "http://"+address+"/debug/pprof/heap", nil)
		must(t, err)
		req.Close, req.Host = true, host
		reply, err := http.DefaultClient.Do(req)
		must(t, err)
		must(t, reply.Body.Close())
		return reply.StatusCode
	}
	equal(t, "on the HTTP port", get(n.HTTPAddr(), ""), http.StatusNotFound)
	equal(t, "on its own port", get(n.PprofAddr(), ""), http.StatusOK)
	equal(t, "through a tunnel", get(n.PprofAddr(), "localhost:6060"), http.StatusOK)
	equal(t, "by a rebound name", get(n.PprofAddr(), "page.example:6060"), http.StatusForbidden)
}
