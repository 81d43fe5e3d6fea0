package gateway

import (
	"io"
	"net/http"

	"google.golang.org/grpc/codes"

	"github.com/routebook/routebook/gen"
)

// newPages returns, by path, what the port serves besides the API. A page that is not guarded
// needs no credentials, so it must hold nothing of the registry.
func (g *gateway) newPages(cfg Config) map[string]http.Handler {
	ok := constantPage("text/plain; charset=utf-8", "ok\n")
	pages := map[string]http.Handler{
		"/openapi.json": constantPage(jsonType, gen.OpenAPI),
		"/livez":        ok,
		"/readyz": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if cfg.Ready != nil && !cfg.Ready() {
				refuse(w, http.StatusServiceUnavailable, codes.Unavailable, "NOT_READY",
					"this node is starting or stopping; ask another")
				return
			}
			ok.ServeHTTP(w, r)
		}),
	}
	if cfg.Metrics != nil {
		pages["/metrics"] = g.guardPage("/metrics", cfg.Metrics)
	}
	return pages
}

func constantPage(contentType, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body) // fails only if the client has gone
	})
}

func servePage(w http.ResponseWriter, r *http.Request, page http.Handler) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		refuseMethod(w, r, []string{http.MethodGet, http.MethodHead})
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	page.ServeHTTP(&replyWriter{ResponseWriter: w, request: r}, r)
}
