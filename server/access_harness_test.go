package server_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/routebook/routebook/server"
)

// tokenMark is in every token of these tests, so one search finds any that leaks.
const tokenMark = "-s3cr3t-0123456789"

func principalLine(name, role string) string {
	return fmt.Sprintf("- {name: %s, role: %s, tokens: %s}\n", name, role, name+tokenMark)
}

// everyRole has a principal named after each role, and one limited to the cluster east.
var everyRole = "principals:\n" + principalLine("reader", "reader") + principalLine("broker", "broker") +
	principalLine("admin", "admin") + principalLine("east", "broker, clusters: [east]")

type sharedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// guardedNode is a node whose log is kept, and is searched for tokens when the test ends.
type guardedNode struct {
	*node
	logged     *sharedLog
	accessFile string
	web        *http.Client
	url        string
}

func startGuarded(t *testing.T, cfg server.Config, accessFile string) *guardedNode {
	t.Helper()
	g := &guardedNode{logged: &sharedLog{}, web: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	if accessFile != "" {
		g.accessFile = filepath.Join(t.TempDir(), "access.yaml")
		must(t, os.WriteFile(g.accessFile, []byte(accessFile), 0o600))
	}
	cfg.Access.AccessFile = g.accessFile
	cfg.Log = slog.New(slog.NewTextHandler(g.logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	t.Cleanup(func() {
		if strings.Contains(g.logged.String(), tokenMark) {
			t.Errorf("the log holds a token:\n%s", g.logged)
		}
	})
	g.node = start(t, cfg)
	g.url = "http://" + g.HTTPAddr()
	return g
}

// as returns clients that send the token of a principal, or none for an empty name.
func (g *guardedNode) as(name string) *node {
	n := *g.node
	if name != "" {
		n.ctx = metadata.AppendToOutgoingContext(n.ctx, "authorization", "Bearer "+name+tokenMark)
	}
	return &n
}

// request sends an HTTP request as a principal. headers are names and values in turn.
func (g *guardedNode) request(name, method, path string, body io.Reader, headers ...string) *http.Response {
	g.t.Helper()
	r, err := http.NewRequestWithContext(g.ctx, method, g.url+path, body)
	must(g.t, err)
	if name != "" {
		r.Header.Set("Authorization", "Bearer "+name+tokenMark)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := g.web.Do(r)
	must(g.t, err)
	return response
}

func (g *guardedNode) statusOf(name, method, path, body string, headers ...string) int {
	g.t.Helper()
	response := g.request(name, method, path, strings.NewReader(body), headers...)
	defer response.Body.Close()
	return response.StatusCode
}

func (g *guardedNode) textOf(name, path string) string {
	g.t.Helper()
	response := g.request(name, http.MethodGet, path, nil)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(g.t, err)
	return string(text)
}

// awaitLog waits for a line that holds all of parts.
func (g *guardedNode) awaitLog(parts ...string) {
	g.t.Helper()
	pollUntil(g.ctx, g.t, fmt.Sprintf("a log line with %q", parts), func() bool {
	lines:
		for line := range strings.Lines(g.logged.String()) {
			for _, part := range parts {
				if !strings.Contains(line, part) {
					continue lines
				}
			}
			return true
		}
		return false
	})
}

func pollUntil(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	for !holds() {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
