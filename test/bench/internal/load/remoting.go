package load

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/routebook/routebook/internal/wire"
)

// ErrBusy is a server's SYSTEM_BUSY.
var ErrBusy = errors.New("the server is busy")

// Inspect looks at a reply's bytes, which it must not keep.
type Inspect func(reply []byte) error

// Remoting is a connection that many callers share, as a stock client's is.
type Remoting struct {
	conn net.Conn

	mu      sync.Mutex
	opaque  int32
	waiting map[int32]pending
	broken  error
}

type pending struct {
	inspect Inspect
	done    chan error
}

// DialRemoting returns a connection that lasts until ctx ends.
func DialRemoting(ctx context.Context, addr string) (*Remoting, error) {
	conn, err := dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	r := &Remoting{conn: conn, waiting: map[int32]pending{}}
	go func() {
		err := r.readReplies()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.broken = fmt.Errorf("the Remoting connection ended: %w", err)
		for _, p := range r.waiting {
			p.done <- r.broken
		}
	}()
	return r, nil
}

func dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// Call fails unless the result is SUCCESS, and inspect, if there is one, accepts the body.
func (r *Remoting) Call(request wire.Frame, inspect Inspect) error {
	p := pending{inspect, make(chan error, 1)}
	r.mu.Lock()
	if r.broken != nil {
		defer r.mu.Unlock()
		return r.broken
	}
	r.opaque++
	request.Opaque, request.Version = r.opaque, wire.Version533
	r.waiting[r.opaque] = p
	r.mu.Unlock()
	parts := net.Buffers{wire.AppendHead(make([]byte, 0, 256), &request.Header, len(request.Body)), request.Body}
	if _, err := parts.WriteTo(r.conn); err != nil {
		return err
	}
	return <-p.done
}

func (r *Remoting) readReplies() error {
	reader := bufio.NewReaderSize(r.conn, 64<<10)
	var header wire.Header
	var data []byte
	for {
		prefix, err := wire.ReadPrefix(reader, 16<<20)
		if err != nil {
			return err
		}
		size := prefix.HeaderBytes + prefix.BodyBytes
		data = slices.Grow(data[:0], size)[:size]
		if _, err := io.ReadFull(reader, data); err != nil {
			return err
		}
		if err := header.Decode(data[:prefix.HeaderBytes], prefix.Binary); err != nil {
			return err
		}
		r.mu.Lock()
		p, asked := r.waiting[header.Opaque]
		delete(r.waiting, header.Opaque)
		r.mu.Unlock()
		if !asked {
			return fmt.Errorf("a reply has opaque %d, which no request had", header.Opaque)
		}
		p.done <- p.outcome(&header, data[prefix.HeaderBytes:])
	}
}

// ErrNoRoute is a server's TOPIC_NOT_EXIST.
var ErrNoRoute = errors.New("the topic has no route")

func (p pending) outcome(header *wire.Header, body []byte) error {
	switch {
	case header.Code == wire.SystemBusy:
		return ErrBusy
	case header.Code == wire.TopicNotExist:
		return ErrNoRoute
	case header.Code != wire.Success:
		return fmt.Errorf("result code %d: %q", header.Code, header.Remark)
	case p.inspect != nil:
		return p.inspect(body)
	}
	return nil
}
