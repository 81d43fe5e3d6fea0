package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"
)

// allowOrigins lets web pages from origins call next.
func allowOrigins(origins []string, next http.Handler) (http.Handler, error) {
	if len(origins) == 0 {
		return next, nil // to rs/cors, an empty list means every origin
	}
	for _, origin := range origins {
		if !validOrigin(origin) {
			return nil, fmt.Errorf("--cors-origin %q is not an origin; write it as "+
				"https://app.example.com, http://localhost:3000, https://*.example.com or *", origin)
		}
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete},
		AllowedHeaders: []string{"Accept", "Authorization", "Cache-Control", "Content-Type", "If-None-Match", "Traceparent", "Tracestate"},
		ExposedHeaders: []string{"ETag"},
		MaxAge:         600,
	}).Handler(next), nil
}

// validOrigin refuses what no browser would send, and any wildcard but one for subdomains:
// "https://example.*" would match a stranger's site.
func validOrigin(origin string) bool {
	if origin == "*" {
		return true
	}
	origin = strings.ToLower(strings.Replace(origin, "://*.", "://subdomain.", 1))
	u, err := url.Parse(origin)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		origin == u.Scheme+"://"+u.Host && !strings.ContainsAny(origin, "*,")
}
