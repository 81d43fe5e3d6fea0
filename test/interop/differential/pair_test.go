//go:build interop

package differential

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/internal/proc"
	"github.com/routebook/routebook/test/internal/rocketmq"
)

// hangLimit only turns a hang into a failure.
const hangLimit = time.Minute

// pair is a stock NameServer and a routebook node.
type pair struct {
	t                  *testing.T
	stockAddr, ourAddr string
	// probe carries the requests that wait for a change, which are not compared.
	probe *link
}

func startPair(t *testing.T, version string) *pair {
	t.Helper()
	release := must(rocketmq.Fetch(t.Context(), version))
	stock := must(release.StartNameServer(t.Context(), rocketmq.NameServerConfig{}))
	t.Cleanup(func() { _ = stock.Close() })
	node := must(proc.StartNode(t.Context(), proc.NodeConfig{Binary: must(proc.Binary(t.Context(), t.TempDir()))}))
	t.Cleanup(func() { _ = node.Close() })
	return (&pair{stockAddr: stock.Addr, ourAddr: node.RemotingAddr}).in(t)
}

// in returns the same servers for a subtest.
func (p *pair) in(t *testing.T) *pair {
	sub := &pair{t: t, stockAddr: p.stockAddr, ourAddr: p.ourAddr}
	sub.probe = sub.dial()
	return sub
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// end is a connection to one server, and link one to each.
type (
	end struct {
		t *testing.T
		*wire.Client
	}
	link struct{ stock, ours end }
)

func (p *pair) dial() *link {
	l := &link{end{p.t, must(wire.Dial(p.t.Context(), p.stockAddr))}, end{p.t, must(wire.Dial(p.t.Context(), p.ourAddr))}}
	p.t.Cleanup(l.close)
	return l
}

func (l *link) close() { _, _ = l.stock.Close(), l.ours.Close() }

func (l *link) call(request wire.Frame) (stock, ours *answer) {
	return l.stock.call(request), l.ours.call(request)
}

func (e end) call(request wire.Frame) *answer {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), hangLimit)
	defer cancel()
	reply, err := e.Call(ctx, request)
	if err != nil {
		e.t.Fatalf("%s to %s: %v", describe(request), e.RemoteAddr(), err)
	}
	return parse(reply)
}

func (e end) await(what string, done func() bool) {
	e.t.Helper()
	for deadline := time.Now().Add(hangLimit); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			e.t.Fatalf("%s never saw %s", e.RemoteAddr(), what)
		}
	}
	// Stock answers 322 in the middle of a change, and 105 only after it.
	e.call(request(wire.GetRoute, "topic", "barrier"))
}

func (e end) knows(b *broker) bool { return e.call(b.versionQuery()).Body != nil }

// awaitGone waits for both servers, since stock applies 104 after it replies.
func (p *pair) awaitGone(b *broker) {
	for _, e := range []end{p.probe.stock, p.probe.ours} {
		e.await(b.address+" leave", func() bool { return !e.knows(b) })
	}
}

type object = map[string]any

// answer is what is compared of a reply.
type answer struct {
	Code   int32
	Binary bool
	// Remark is the first line.
	Remark string
	Fields map[string]string
	// Keys says how the body writes integer keys, if it has any.
	Keys string
	// Body is parsed JSON, or the keys of a properties file.
	Body object

	raw wire.Frame
}

var (
	bareKey   = regexp.MustCompile(`[{,]-?\d+:`)
	quotedKey = regexp.MustCompile(`[{,]"(-?\d+)":`)
)

func parse(reply wire.Frame) *answer {
	a := &answer{Code: reply.Code, Binary: reply.Binary, Fields: map[string]string{}, raw: reply}
	a.Remark, _, _ = strings.Cut(reply.Remark, "\n")
	for _, field := range reply.Fields {
		a.Fields[field.Key] = field.Value
	}
	switch {
	case len(reply.Body) == 0:
	case reply.Body[0] != '{':
		a.Body = object{}
		for line := range strings.Lines(string(reply.Body)) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			a.Body[key] = value
		}
	default:
		if err := wire.Unmarshal(reply.Body, &a.Body); err != nil {
			panic(fmt.Sprintf("%v in %s", err, reply.Body))
		}
		if bareKey.Match(reply.Body) {
			a.Keys = "bare"
		}
		if quotedKey.Match(reply.Body) {
			a.Keys += "quoted"
		}
	}
	return a
}

// String is equal for equal answers.
func (a *answer) String() string { return string(must(json.Marshal(a))) }

func describe(f wire.Frame) string {
	return fmt.Sprintf("%d version=%d binary=%t flag=%d %v", f.Code, f.Version, f.Binary, f.Flag, f.Fields)
}
