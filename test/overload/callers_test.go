//go:build overload

package overload

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/routebook/routebook/internal/wire"
)

// errClosed is how a port refuses a connection.
var errClosed = errors.New("closed")

func (r *run) dialGRPC(ctx context.Context) *grpc.ClientConn {
	// A static window keeps a stalled reader from buffering on the node's behalf.
	conn, err := grpc.NewClient(r.node.GRPCAddr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	if err != nil {
		panic(err)
	}
	conn.Connect()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn
}

// dial returns a connection that ends with ctx.
func dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// restCaller keeps one connection. It reads a reply that comes before the body is sent, as a refusal may.
type restCaller struct {
	address string
	conn    net.Conn
	reader  *bufio.Reader
}

// open returns once the reply's headers have come.
func (c *restCaller) open(ctx context.Context, path string, body ...[]byte) (_ io.Reader, err error) {
	if c.conn == nil {
		if c.conn, err = dial(ctx, c.address); err != nil {
			return nil, err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	method, size := http.MethodGet, 0
	for _, part := range body {
		method, size = http.MethodPost, size+len(part)
	}
	head := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", method, path, c.address, size)
	go func(conn net.Conn, request net.Buffers) { _, _ = request.WriteTo(conn) }(c.conn, append(net.Buffers{head}, body...))
	reply, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // It ends with the connection.
	if err != nil {
		c.hangUp()
		return nil, errClosed
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	text, _ := io.ReadAll(reply.Body)
	if reply.Close {
		c.hangUp()
	}
	return nil, errors.New(string(bytes.TrimSpace(text)))
}

func (c *restCaller) call(ctx context.Context, path string, body ...[]byte) error {
	reply, err := c.open(ctx, path, body...)
	if err == nil {
		_, err = io.Copy(io.Discard, reply)
	}
	return err
}

func (c *restCaller) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
	}
	c.conn = nil
}

// remotingCaller keeps one connection.
type remotingCaller struct {
	address string
	conn    net.Conn
	reader  *bufio.Reader
}

func (c *remotingCaller) call(ctx context.Context, code int32, fields wire.Fields, body ...[]byte) (err error) {
	if c.conn == nil {
		if c.conn, err = dial(ctx, c.address); err != nil {
			return err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	size := 0
	for _, part := range body {
		size += len(part)
	}
	request := append(net.Buffers{wire.AppendHead(nil, &wire.Header{Code: code, Version: wire.Version533, Fields: fields}, size)}, body...)
	var reply wire.Frame
	if _, err = request.WriteTo(c.conn); err == nil {
		reply, err = wire.ReadFrame(c.reader, 1<<20)
	}
	if err != nil {
		_ = c.conn.Close()
		c.conn = nil
		return errClosed
	}
	if reply.Code != wire.Success {
		return errors.New(reply.Remark)
	}
	return nil
}

func identity(name, address string) wire.Fields {
	return wire.Fields{{Key: "clusterName", Value: cluster}, {Key: "brokerName", Value: name}, {Key: "brokerAddr", Value: address}, {Key: "brokerId", Value: "0"}}
}

func topicField(topic string) wire.Fields { return wire.Fields{{Key: "topic", Value: topic}} }

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
