//go:build overload

package overload

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/internal/proc"
)

func TestTheNodeTakesItsMemoryLimitFromItsCgroup(t *testing.T) {
	binary, err := proc.Binary(t.Context(), t.TempDir())
	must(t, err)
	r := start(t, binary, "--log-level", "debug")
	if r.cgroup == nil {
		t.Skip("there is no cgroup")
	}
	if log := r.node.Stderr.String(); !strings.Contains(log, fmt.Sprint(`"bytes":`, memoryCap*8/10)) {
		t.Fatal(log)
	}
}

func TestSendersThatStallAreDropped(t *testing.T) {
	const declared = 1 << 20
	executable, err := proc.Binary(t.Context(), t.TempDir())
	must(t, err)
	r, part := start(t, executable), strings.Repeat(" ", declared/4)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	untilClosed := func(address, request string) string {
		conn, err := dial(ctx, address)
		if err != nil {
			return err.Error()
		}
		_, _ = io.WriteString(conn, request+part) // The read shows a failure.
		reply, err := io.ReadAll(conn)
		return fmt.Sprintf("%s, then %v", reply, err)
	}
	overGRPC := func() string {
		body, sender := io.Pipe()
		defer sender.Close()
		go func() { _, _ = sender.Write(append(binary.BigEndian.AppendUint32([]byte{0}, declared), part...)) }()
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.node.GRPCAddr+"/routebook.v1.BrokerService/RegisterBroker", body)
		request.Header.Set("Content-Type", "application/grpc")
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		reply, err := transport.RoundTrip(request)
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		return reply.Header.Get("Grpc-Message")
	}
	var senders sync.WaitGroup
	defer senders.Wait()
	for want, send := range map[string]func() string{
		"the request stalled": overGRPC,
		"REQUEST_STALLED": func() string {
			return untilClosed(r.node.HTTPAddr, fmt.Sprintf("POST /v1/brokers HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", declared))
		},
		", then <nil>": func() string {
			return untilClosed(r.node.RemotingAddr, string(wire.AppendHead(nil, &wire.Header{Code: wire.RegisterBroker}, declared)))
		},
	} {
		senders.Go(func() {
			if got := send(); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
