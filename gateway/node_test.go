package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/routebook/routebook/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a running node and an HTTP client of it.
type node struct {
	*server.Node
	t      testing.TB
	client *http.Client
}

func startNode(t testing.TB, cfg server.Config) *node {
	t.Helper()
	cfg.GRPCAddr, cfg.HTTPAddr, cfg.Log = "127.0.0.1:0", "127.0.0.1:0", slog.New(slog.DiscardHandler)
	ctx, stop := context.WithCancel(context.Background())
	listening, err := server.Listen(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- listening.Run(ctx) }()
	n := &node{Node: listening, t: t, client: &http.Client{Transport: &http.Transport{}, Timeout: 30 * time.Second}}
	t.Cleanup(func() {
		n.client.CloseIdleConnections()
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return n
}

// reply is a response whose body may still be arriving.
type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   io.ReadCloser
}

// call sends "METHOD /target" with headers given as name, value pairs.
func (n *node) call(line, body string, headers ...string) reply {
	n.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	return send(n.t, n.client, method, fmt.Sprint("http://", n.HTTPAddr(), target), strings.NewReader(body), headers...)
}

func send(t testing.TB, client *http.Client, method, url string, body io.Reader, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return reply{t, response.StatusCode, response.Header, response.Body}
}

func (r reply) text() string {
	r.t.Helper()
	body, err := io.ReadAll(r.body)
	if err != nil {
		r.t.Fatal(err)
	}
	return string(body)
}

// ok returns the body of a reply that must have succeeded.
func (r reply) ok() string {
	r.t.Helper()
	body := r.text()
	if r.status != http.StatusOK {
		r.t.Fatalf("status %d: %s", r.status, body)
	}
	return body
}

// refused checks for a JSON status with a reason, whose message mentions something.
func (r reply) refused(httpStatus int, code codes.Code, mention string) {
	r.t.Helper()
	body := r.text()
	st := status.FromProto(decode(r.t, body, &statuspb.Status{}))
	if r.status != httpStatus || st.Code() != code || !strings.Contains(st.Message(), mention) {
		r.t.Errorf("got %d %s, want %d %v with %q", r.status, body, httpStatus, code, mention)
	}
	if r.header.Get("Content-Type") != "application/json" || r.header.Get("X-Content-Type-Options") != "nosniff" {
		r.t.Errorf("headers = %v", r.header)
	}
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetReason() != "" {
			return
		}
	}
	r.t.Errorf("no reason in %s", body)
}

func decode[M proto.Message](t testing.TB, text string, into M) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(text), into); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return into
}

// registration is the body that registers the master of group number n.
func registration(n int, topics ...string) string {
	var configs []string
	for _, topic := range topics {
		name, _ := json.Marshal(topic)
		configs = append(configs, fmt.Sprintf(`{"name":%s,"readQueues":4,"writeQueues":4}`, name))
	}
	return fmt.Sprintf(`{"broker":{"cluster":"east","brokerName":"b%d","brokerId":0,"address":"127.0.0.1:%d"},"topics":[%s]}`,
		n, 10000+n, strings.Join(configs, ","))
}

func (n *node) register(group int, topics ...string) {
	n.t.Helper()
	n.call("POST /v1/brokers", registration(group, topics...)).ok()
}
