package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/testcert"
	"github.com/routebook/routebook/test/internal/proc"
)

// tokenMark is in every token here, so one search finds any that leaks.
const tokenMark = "-s3cr3t-0123456789"

// saveSecret writes a file whole, as a secret store does.
func saveSecret(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

func tokenFile(t *testing.T, name string) string {
	return saveSecret(t, filepath.Join(t.TempDir(), "token"), name+tokenMark+"\n")
}

// accessRules gives each "NAME ROLE" a token made from its name.
func accessRules(principals ...string) string {
	text := "principals:\n"
	for _, principal := range principals {
		name, role, _ := strings.Cut(principal, " ")
		text += fmt.Sprintf("  - name: %s\n    role: %s\n    tokens: [%s]\n", name, role, name+tokenMark)
	}
	return text
}

func accessFile(t *testing.T, text string) string {
	return saveSecret(t, filepath.Join(t.TempDir(), "access.yaml"), text)
}

func wantRefusal(t *testing.T, result proc.Result, exitCode int, part string) {
	t.Helper()
	if result.ExitCode != exitCode || !strings.Contains(result.Stderr, part) || strings.Contains(result.Stdout+result.Stderr, tokenMark) {
		t.Errorf("got %+v, want exit code %d, %q and no token", result, exitCode, part)
	}
}

// collectTraces returns the variables that send a node's spans here, and what has arrived.
func collectTraces(t *testing.T) (env []string, received func() string) {
	var mu sync.Mutex
	var spans strings.Builder
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body, err := gzip.NewReader(r.Body); err == nil {
			_, _ = io.Copy(&spans, body)
		}
	}))
	t.Cleanup(collector.Close)
	env = []string{
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL + "/v1/traces", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_TRACES_SAMPLER=always_on",
	}
	return env, func() string { mu.Lock(); defer mu.Unlock(); return spans.String() }
}

func TestChangesNeedTheirRoleAndAreLogged(t *testing.T) {
	t.Parallel()
	env, traces := collectTraces(t)
	node, err := proc.StartNode(deadline(t), proc.NodeConfig{
		Binary: binary, Env: env, Args: []string{"--log-level", "debug", "--access-file", accessFile(t, accessRules("app reader", "ops admin"))},
	})
	must(t, err)
	defer node.Close()
	announce(t, node, "east", "b1", "127.0.0.1:1", "--topic", "orders", "--token-file", tokenFile(t, "ops"))
	conn := dial(t, node)

	const registration = `{"broker":{"cluster":"east","brokerName":"b2","brokerId":0,"address":"127.0.0.1:2"}}`
	changes := []struct{ service, rpc, method, path, body string }{
		{"BrokerService", "RegisterBroker", "POST", "/v1/brokers", registration},
		{"AdminService", "DrainGroup", "POST", "/v1/groups/b1:drain", `{"reason":"new disk"}`},
		{"AdminService", "PutValue", "PUT", "/v1/kv/ns/k", `{"value":"private` + tokenMark + `"}`},
		{"AdminService", "DeleteTopic", "DELETE", "/v1/topics/orders", ""},
	}
	overREST := func(caller, method, path, body string) int {
		request, err := http.NewRequestWithContext(deadline(t), method, "http://"+node.HTTPAddr+path, strings.NewReader(body))
		must(t, err)
		if caller != "anonymous" {
			request.Header.Set("Authorization", "Bearer "+caller+tokenMark)
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, refused := range []struct {
		caller, logged string
		code           codes.Code
		status         int
	}{{"anonymous", "anonymous", codes.Unauthenticated, 401}, {"stranger", "anonymous", codes.Unauthenticated, 401}, {"app", "app", codes.PermissionDenied, 403}} {
		ctx := deadline(t)
		if refused.caller != "anonymous" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+refused.caller+tokenMark)
		}
		for _, c := range changes {
			err := conn.Invoke(ctx, "/routebook.v1."+c.service+"/"+c.rpc, &routebookv1.GetStatusRequest{}, &routebookv1.GetStatusResponse{})
			if got := overREST(refused.caller, c.method, c.path, c.body); status.Code(err) != refused.code || got != refused.status {
				t.Errorf("%s as %s: %v over gRPC and %d over REST", c.rpc, refused.caller, err, got)
			}
			for range 2 {
				await(t, node.Stderr, `"msg":"refused"`, `"who":"`+refused.logged+`"`, `"from":"127.0.0.1:`, `"action":"`+c.rpc+`"`)
			}
		}
	}
	if route := succeed(t, "route", "orders", "-o", "json", "-n", node.GRPCAddr, "--token-file", tokenFile(t, "app")); !strings.Contains(route, "b1") {
		t.Errorf("after the refusals the route is %s", route)
	}

	for _, c := range changes {
		if got := overREST("ops", c.method, c.path, c.body); got != http.StatusOK {
			t.Fatalf("%s as an admin: %d", c.rpc, got)
		}
	}
	await(t, node.Stderr, `"msg":"admin change"`, `"who":"ops"`, `"action":"DrainGroup"`, `"broker_name":"b1"`, `"reason":"new disk"`)
	await(t, node.Stderr, `"msg":"admin change"`, `"action":"PutValue"`, `"namespace":"ns"`, `"key":"k"`)
	await(t, node.Stderr, `"msg":"admin change"`, `"action":"DeleteTopic"`, `"topic":"orders"`, `"result":"OK"`)
	drains, err := routebookv1.NewAdminServiceClient(conn).ListDrains(
		metadata.AppendToOutgoingContext(deadline(t), "authorization", "Bearer app"+tokenMark), &routebookv1.ListDrainsRequest{})
	if !strings.Contains(drains.String(), "ops at 127.0.0.1:") {
		t.Errorf("drains = %v, %v", drains, err)
	}

	must(t, node.Stop(deadline(t)))
	if !strings.Contains(traces(), "PERMISSION_DENIED") {
		t.Error("no refusal was traced")
	}
	if all := traces() + node.Stderr.String(); strings.Contains(all, tokenMark) {
		t.Errorf("a token or a value is in the traces or the log:\n%q", all)
	}
}

func TestRotatingAndRevokingTokens(t *testing.T) {
	t.Parallel()
	rules, token := accessFile(t, accessRules("app reader", "old broker", "new broker")), tokenFile(t, "old")
	node := startNode(t, "--access-file", rules)
	sidecar := announce(t, node, "east", "b1", "127.0.0.1:1", "--topic", "orders", "--token-file", token)
	watch := start(t, "watch", "orders", "-n", node.GRPCAddr, "--token-file", tokenFile(t, "app"))
	await(t, watch.Stdout, "orders", "b1")

	saveSecret(t, rules, "principals:\n  - name: app\n    rol")
	await(t, node.Stderr, "keeping the last good version", "line 3")

	saveSecret(t, token, "new"+tokenMark)
	saveSecret(t, rules, accessRules("app reader", "new broker"))
	await(t, sidecar.Stderr, "WARN", "access rules changed")
	await(t, sidecar.Stderr, "msg=registered")

	revoked := time.Now()
	saveSecret(t, rules, accessRules("app reader"))
	await(t, node.Stderr, `"msg":"refused"`, `"who":"new"`)
	await(t, node.Stderr, `"event":"left"`)
	if stayed := time.Since(revoked); stayed < 2*time.Second {
		t.Errorf("the broker left after %v, without its time to come back with another token", stayed)
	}
	await(t, sidecar.Stderr, "ERROR", "credentials were refused")
	await(t, watch.Stdout, "no route")
	saveSecret(t, rules, "principals: []")
	await(t, watch.Stderr, "revoked")
	wantRefusal(t, run(t, "watch", "-n", node.GRPCAddr, "--token-file", token), 1, "revoked")
}

func TestCommandLineOverMutualTLS(t *testing.T) {
	t.Parallel()
	ca := testcert.Authority(t)
	own, mine := ca.Issue(t, "", "routes.example"), ca.Issue(t, "laptop")
	node := startNode(t, "--access-file", accessFile(t, accessRules("app reader")),
		"--tls-cert", own.CertFile, "--tls-key", own.KeyFile, "--tls-client-ca", ca.CertFile, "--tls-require-client-cert")
	secure := []string{"-n", node.GRPCAddr, "--ca-file", ca.CertFile, "--server-name", "routes.example"}
	list := slices.Concat([]string{"topic", "list"}, secure)
	certified := slices.Concat(list, []string{"--client-cert", mine.CertFile, "--client-key", mine.KeyFile})

	succeed(t, append([]string{"health"}, secure...)...)
	wantRefusal(t, run(t, "topic", "list", "-n", node.GRPCAddr), 1, "must use TLS")
	wantRefusal(t, run(t, "topic", "list", "--tls", "-n", startNode(t).GRPCAddr), 1, "the node does not")
	wantRefusal(t, run(t, list...), 1, "requires a client certificate")
	wantRefusal(t, run(t, certified...), 1, "ROUTEBOOK_TOKEN")

	// The node's own variables must mean nothing to a client in the same container.
	withVariables := command(t, certified)
	withVariables.Env = append(withVariables.Env, "ROUTEBOOK_TOKEN=app"+tokenMark, "ROUTEBOOK_TLS_CERT=absent", "ROUTEBOOK_TLS_KEY=absent")
	result, err := proc.Run(deadline(t), withVariables)
	if err != nil || result.ExitCode != 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestServeRefusesAnUnsafeStart(t *testing.T) {
	t.Parallel()
	// No interface has this documentation address, so a failed check would open no port.
	for _, flag := range []string{"--grpc-addr", "--http-addr"} {
		wantRefusal(t, run(t, "serve", flag, "192.0.2.1:0"), 1, "give --access-file, or --insecure")
	}
	wantRefusal(t, run(t, "serve", "--access-file", accessFile(t, "principals:\n  - name: a\n    token: a"+tokenMark)), 1, `line 3: unknown key "token"`)
	wantRefusal(t, run(t, "serve", "--access-file", "absent.yaml"), 1, "--access-file")
	wantRefusal(t, run(t, "serve", "--tls-cert", "node.pem"), 2, "go together")
}
