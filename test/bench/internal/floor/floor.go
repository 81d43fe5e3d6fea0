// Package floor holds servers that answer every request with the same bytes. Each is the
// least that its protocol can cost in Go.
package floor

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/routebook/routebook/internal/wire"
)

// Serve answers in a protocol: "remoting", "grpc" or "http".
func Serve(protocol string, listener net.Listener, reply []byte) error {
	switch protocol {
	case "remoting":
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			go serveRemoting(conn, reply)
		}
	case "grpc":
		return serveGRPC(listener, reply)
	case "http":
		length, kind := []string{strconv.Itoa(len(reply))}, []string{"application/json"}
		return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Length"], w.Header()["Content-Type"] = length, kind
			_, _ = w.Write(reply) // The caller notices a failure.
		}))
	}
	return fmt.Errorf("there is no floor for %q", protocol)
}

// serveRemoting reads nothing of a request but its lengths and its opaque.
func serveRemoting(conn net.Conn, reply []byte) {
	defer conn.Close()
	reader := bufio.NewReader(conn)
	var out []byte
	for {
		prefix, err := wire.ReadPrefix(reader, reader.Size())
		if err != nil {
			return
		}
		request, err := reader.Peek(prefix.HeaderBytes + prefix.BodyBytes)
		if err != nil {
			return
		}
		_, rest, _ := bytes.Cut(request, []byte(`"opaque":`))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		opaque, err := strconv.ParseInt(string(digits), 10, 32)
		if err != nil {
			return
		}
		header := wire.Header{Opaque: int32(opaque), Flag: wire.FlagReply, Version: wire.Version533}
		out = append(wire.AppendHead(out, &header, len(reply)), reply...)
		_, _ = reader.Discard(len(request)) // Peek has buffered them.
		if reader.Buffered() > 0 {
			continue // Requests that came together share one write.
		}
		if _, err := conn.Write(out); err != nil {
			return
		}
		out = out[:0]
	}
}

func serveGRPC(listener net.Listener, reply []byte) error {
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(constantCodec{mem.BufferSlice{mem.SliceBuffer(reply)}}),
		// Enough that no request waits for a new goroutine's stack to grow.
		grpc.NumStreamWorkers(uint32(64*runtime.GOMAXPROCS(0))),
		grpc.StaticStreamWindowSize(64<<10), grpc.StaticConnWindowSize(1<<20),
	)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "routebook.v1.RouteService",
		Methods: []grpc.MethodDesc{{
			MethodName: "GetRoute",
			Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				return struct{}{}, decode(nil)
			},
		}},
	}, nil)
	return server.Serve(listener)
}

type constantCodec struct{ reply mem.BufferSlice }

func (c constantCodec) Marshal(any) (mem.BufferSlice, error) { return c.reply, nil }
func (constantCodec) Unmarshal(mem.BufferSlice, any) error   { return nil }
func (constantCodec) Name() string                           { return "proto" }
