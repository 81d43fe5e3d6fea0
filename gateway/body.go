package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
)

// bodyTimeout is how long a client has to send a body.
const bodyTimeout = 2 * time.Minute

// limitBody bounds a body in size and time. One that declares too great a length is not read.
func (g *gateway) limitBody(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, pathParams map[string]string) {
		if r.ContentLength > g.maxBodyBytes {
			refuseLargeBody(w, g.maxBodyBytes)
			return
		}
		if r.ContentLength != 0 {
			// net/http lifts the deadline at the end of the body, so it cannot end a stream.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
			r.Body = http.MaxBytesReader(w, r.Body, g.maxBodyBytes)
		}
		next(w, r, pathParams)
	}
}

// bodyLimitExceeded recovers what the generated handlers flatten into text: an empty read of
// an http.MaxBytesReader repeats its error.
func bodyLimitExceeded(r *http.Request) (limit int64, exceeded bool) {
	if r.ContentLength >= 0 {
		return 0, false // limitBody has judged it
	}
	_, err := r.Body.Read(nil)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge.Limit, true
	}
	return 0, false
}

func refuseLargeBody(w http.ResponseWriter, limit int64) {
	w.Header().Set("Connection", "close") // or net/http would read on, to reuse the connection
	refuse(w, http.StatusRequestEntityTooLarge, codes.ResourceExhausted, "BODY_TOO_LARGE",
		fmt.Sprintf("the request body is over the limit of %d bytes; send less or raise --max-message-bytes", limit))
}
