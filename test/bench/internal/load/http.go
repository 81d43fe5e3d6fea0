package load

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
)

// HTTP is a fixed set of HTTP/1.1 connections. It costs less than an http.Client,
// which would be slower than the servers that it measures.
type HTTP struct {
	addr string
	idle chan *httpConn
}

type httpConn struct {
	net.Conn
	reader *bufio.Reader
	body   bytes.Buffer
}

// DialHTTP returns connections that last until ctx ends.
func DialHTTP(ctx context.Context, addr string, count int) (*HTTP, error) {
	h := &HTTP{addr, make(chan *httpConn, count)}
	for range count {
		conn, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		h.idle <- &httpConn{Conn: conn, reader: bufio.NewReaderSize(conn, 64<<10)}
	}
	return h, nil
}

// Get fails unless the status is 200 and inspect accepts the body.
func (h *HTTP) Get(path string, inspect Inspect) error {
	conn := <-h.idle
	defer func() { h.idle <- conn }()
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, h.addr); err != nil {
		return err
	}
	response, err := http.ReadResponse(conn.reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	conn.body.Reset()
	if _, err := conn.body.ReadFrom(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s: %.200q", path, response.Status, conn.body.Bytes())
	}
	return inspect(conn.body.Bytes())
}
