package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
)

const (
	errorDomain = "routebook"
	// maxMessageBytes bounds the gateway's own messages, which may quote the request.
	maxMessageBytes = 1024
)

// handleCallError answers a call that a service, or the decoding before it, has failed.
func handleCallError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	st := status.Convert(err)
	switch limit, exceeded := bodyLimitExceeded(r); {
	case exceeded:
		refuseLargeBody(w, limit)
	case st.Code() == codes.InvalidArgument && len(st.Proto().GetDetails()) == 0:
		// The generated decoders give no details.
		refuse(w, http.StatusBadRequest, codes.InvalidArgument, "MALFORMED_REQUEST", "cannot read the request: "+st.Message())
	default:
		writeStatus(w, runtime.HTTPStatusFromCode(st.Code()), st)
	}
}

func (g *gateway) handleRoutingError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	if httpStatus == http.StatusMethodNotAllowed {
		refuseMethod(w, r, g.operations.methodsAt(r.URL))
		return
	}
	refuse(w, http.StatusNotFound, codes.NotFound, "UNKNOWN_PATH", fmt.Sprintf(
		"nothing is served at %q; /openapi.json lists the paths, and a / within a name is written %%2F", r.URL.EscapedPath()))
}

func refuseMethod(w http.ResponseWriter, r *http.Request, allowed []string) {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	refuse(w, http.StatusMethodNotAllowed, codes.Unimplemented, "METHOD_NOT_ALLOWED",
		fmt.Sprintf("this path takes %s, not %s", strings.Join(allowed, " or "), r.Method))
}

// refuseField answers that one named part of the request is wrong.
func refuseField(w http.ResponseWriter, reason, field, message string) {
	refuse(w, http.StatusBadRequest, codes.InvalidArgument, reason, message, &errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: clip(field), Description: clip(message)}},
	})
}

// refuse answers with an error of the gateway's own, shaped like those of the services.
func refuse(w http.ResponseWriter, httpStatus int, code codes.Code, reason, message string, details ...protoadapt.MessageV1) {
	st := status.New(code, clip(message))
	info := &errdetails.ErrorInfo{Reason: reason, Domain: errorDomain}
	if detailed, err := st.WithDetails(append([]protoadapt.MessageV1{info}, details...)...); err == nil {
		st = detailed
	}
	writeStatus(w, httpStatus, st)
}

// clip makes text from a request fit to send back.
func clip(text string) string {
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func writeStatus(w http.ResponseWriter, httpStatus int, st *status.Status) {
	body, err := appendMessage(nil, st.Proto())
	if err != nil {
		// The text is not UTF-8 or a detail's type is unknown. The code still holds.
		writeStatus(w, httpStatus, status.New(st.Code(), clip(st.Message())))
		return
	}
	h := w.Header()
	h.Del("Etag")
	h.Set("Content-Type", jsonType)
	h.Set("Cache-Control", "no-store") // a cache may otherwise keep a 404
	if st.Code() == codes.Unauthenticated {
		h.Set("Www-Authenticate", "Bearer")
	}
	w.WriteHeader(httpStatus)
	_, _ = w.Write(body) // fails only if the client has gone
}
