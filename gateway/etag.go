package gateway

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

// tagRoute gives a route its ETag, and answers 304 if the client holds that route already.
func tagRoute(_ context.Context, w http.ResponseWriter, response proto.Message) error {
	found, ok := response.(*routebookv1.GetRouteResponse)
	if !ok {
		return nil
	}
	etag := `"` + found.GetRoute().GetEtag() + `"`
	h := w.Header()
	h["Etag"], h["Cache-Control"] = []string{etag}, []string{"no-cache"}
	if holdsETag(w.(*replyWriter).request, etag) {
		w.WriteHeader(http.StatusNotModified) // net/http drops the body that follows
	}
	return nil
}

// holdsETag compares weakly, as If-None-Match requires: proxies that compress weaken a tag.
func holdsETag(r *http.Request, etag string) bool {
	for _, list := range r.Header["If-None-Match"] {
		for held := range strings.SplitSeq(list, ",") {
			held = strings.TrimSpace(held)
			if held == "*" || strings.TrimPrefix(held, "W/") == etag {
				return true
			}
		}
	}
	return false
}
