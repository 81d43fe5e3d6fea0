package cli

import (
	"bytes"
	"context"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	must(os.Setenv("ROUTEBOOK_DATA_DIR", "")) // Nodes leave no folder in the source tree.
	goleak.VerifyTestMain(m)
}

// giveUp bounds every wait. No test is meant to come near it.
const giveUp = 30 * time.Second

// A transcript is output that may be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

// await returns the submatches of pattern, once it has appeared.
func (tr *transcript) await(t *testing.T, pattern string) []string {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(giveUp); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if match := expression.FindStringSubmatch(tr.String()); match != nil {
			return match
		}
	}
	t.Fatalf("%q never appeared in:\n%s", pattern, tr)
	return nil
}

// A command is one run of routebook.
type command struct {
	stdout, stderr transcript
	cancel         context.CancelFunc
	wait           func() int
}

func start(t *testing.T, line string, more ...string) *command {
	return startWithInput(t, "", line, more...)
}

func startWithInput(t *testing.T, input, line string, more ...string) *command {
	ctx, cancel := context.WithTimeout(context.Background(), 2*giveUp)
	c, code := &command{cancel: cancel}, make(chan int, 1)
	c.wait = sync.OnceValue(func() int { return <-code })
	go func() {
		code <- Run(ctx, append(strings.Fields(line), more...), Process{Version: "v1.2.3", Stdin: strings.NewReader(input), Stdout: &c.stdout, Stderr: &c.stderr})
	}()
	t.Cleanup(func() { cancel(); c.wait() })
	return c
}

func (c *command) wantExit(t *testing.T, want int) *command {
	t.Helper()
	if got := c.wait(); got != want {
		t.Fatalf("exit code %d, want %d; stderr:\n%s", got, want, &c.stderr)
	}
	return c
}

func (c *command) interrupt(t *testing.T) {
	t.Helper()
	c.cancel()
	c.wantExit(t, exitOK)
}

// succeed runs a command and returns its output, with each run of spaces made one.
func succeed(t *testing.T, line string) string {
	t.Helper()
	return regexp.MustCompile(` +`).ReplaceAllString(start(t, line).wantExit(t, exitOK).stdout.String(), " ")
}

// serve starts a node, and returns it with its gRPC address.
func serve(t *testing.T, flags ...string) (node *command, address string) {
	t.Helper()
	node = start(t, "serve --grpc-addr 127.0.0.1:0 --http-addr= --remoting-addr=", flags...)
	return node, node.stderr.await(t, `grpc"?[=:]"?(127[0-9.:]+)`)[1]
}

func announce(t *testing.T, node, flags string, more ...string) *command {
	t.Helper()
	c := start(t, "announce -n "+node+" "+flags, more...)
	c.stderr.await(t, "msg=registered")
	return c
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// closedAddress returns an address that this test has stopped listening on.
func closedAddress(t *testing.T) string {
	listener := listen(t, "127.0.0.1:0")
	listener.Close()
	return listener.Addr().String()
}

func wantContains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}
