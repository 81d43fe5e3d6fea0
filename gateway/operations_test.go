package gateway

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/routebook/routebook/internal/budget"
	"github.com/routebook/routebook/internal/bytecache"
	"github.com/routebook/routebook/internal/inproc"
)

func TestNameBeforeACustomVerb(t *testing.T) {
	handler, err := New(Config{Conn: inproc.NewConn(nil, nil), Gate: OpenGate{}, Cache: bytecache.New(1), MaxBodyBytes: 1, MaxEntries: 1, Budget: budget.New(1)})
	if err != nil {
		t.Fatal(err)
	}
	g := handler.(*gateway)
	g.operations, err = parseOperations(
		`{"paths":{"/v1/things/{thingName}:poke":{"post":{"parameters":[{"name":"dryRun","in":"query"}]}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	err = g.api.HandlePath(http.MethodPost, "/v1/things/{thing_name}:poke", func(w http.ResponseWriter, _ *http.Request, path map[string]string) {
		_, _ = io.WriteString(w, path["thing_name"])
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "a:b", "a:poke", ":poke", "a/b", "a/b:poke", "%3A", "100%", "a+b|c", ".", ".."} {
		for _, escaped := range []string{url.PathEscape(name), url.QueryEscape(name)} {
			w := httptest.NewRecorder()
			g.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/things/"+escaped+":poke?dry_run=true", nil))
			if got := w.Body.String(); got != name {
				t.Errorf("%s arrived as %q, want %q", escaped, got, name)
			}
		}
	}
}
