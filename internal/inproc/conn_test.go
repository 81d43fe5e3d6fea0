package inproc_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/inproc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type watchStream = grpc.ServerStreamingServer[routebookv1.WatchRoutesResponse]

// service answers as its test tells it to.
type service struct {
	routebookv1.UnimplementedRouteServiceServer
	get   func(context.Context, *routebookv1.GetRouteRequest) (*routebookv1.GetRouteResponse, error)
	watch func(*routebookv1.WatchRoutesRequest, watchStream) error
}

func (s service) GetRoute(ctx context.Context, r *routebookv1.GetRouteRequest) (*routebookv1.GetRouteResponse, error) {
	return s.get(ctx, r)
}

func (s service) WatchRoutes(r *routebookv1.WatchRoutesRequest, stream watchStream) error {
	return s.watch(r, stream)
}

func serve(conn *inproc.Conn, s service) routebookv1.RouteServiceClient {
	routebookv1.RegisterRouteServiceServer(conn, s)
	return routebookv1.NewRouteServiceClient(conn)
}

func mustWatch(ctx context.Context, t *testing.T, client routebookv1.RouteServiceClient) routebookv1.RouteService_WatchRoutesClient {
	t.Helper()
	stream, err := client.WatchRoutes(ctx, &routebookv1.WatchRoutesRequest{Topics: []string{"a", "b"}})
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func TestInterceptorsSeeTheCallersMetadataAndValues(t *testing.T) {
	type callerKey struct{}
	var seen []string
	refuse := func(ctx context.Context, method string) error {
		seen = append(seen, method, ctx.Value(callerKey{}).(string))
		seen = append(seen, metadata.ValueFromIncomingContext(ctx, "authorization")...)
		if md, _ := metadata.FromOutgoingContext(ctx); len(md) > 0 {
			t.Errorf("a handler's own calls would carry %v", md)
		}
		return status.Error(codes.PermissionDenied, "no")
	}
	client := serve(inproc.NewConn(
		func(ctx context.Context, _ any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
			return nil, refuse(ctx, info.FullMethod)
		},
		func(_ any, s grpc.ServerStream, info *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
			return refuse(s.Context(), info.FullMethod)
		}), service{})
	ctx := metadata.AppendToOutgoingContext(context.WithValue(t.Context(), callerKey{}, "value"), "authorization", "token")

	_, unaryErr := client.GetRoute(ctx, &routebookv1.GetRouteRequest{})
	stream := mustWatch(ctx, t, client)
	_, headerErr := stream.Header()
	_, recvErr := stream.Recv()
	for _, err := range []error{unaryErr, headerErr, recvErr} {
		if status.Code(err) != codes.PermissionDenied {
			t.Errorf("got %v, want the interceptor's refusal", err)
		}
	}
	want := []string{
		routebookv1.RouteService_GetRoute_FullMethodName, "value", "token",
		routebookv1.RouteService_WatchRoutes_FullMethodName, "value", "token",
	}
	if !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestMessagesAreSharedNotCopied(t *testing.T) {
	unknown := []byte{0xf8, 0x01, 0x01}
	sent := &routebookv1.GetRouteResponse{Route: &routebookv1.Route{}}
	sent.ProtoReflect().SetUnknown(unknown)
	client := serve(inproc.NewConn(nil, nil), service{
		get: func(_ context.Context, r *routebookv1.GetRouteRequest) (*routebookv1.GetRouteResponse, error) {
			sent.Route.Topic = r.GetTopic()
			return sent, nil
		},
	})
	got, err := client.GetRoute(t.Context(), &routebookv1.GetRouteRequest{Topic: "orders"})
	if err != nil {
		t.Fatal(err)
	}
	if got.GetRoute() != sent.GetRoute() || got.GetRoute().GetTopic() != "orders" {
		t.Errorf("route = %v, want the very one that was sent", got.GetRoute())
	}
	if kept := got.ProtoReflect().GetUnknown(); len(kept) != len(unknown) || &kept[0] != &unknown[0] {
		t.Error("the unknown fields were dropped or copied")
	}
}

func TestErrorsGetTheCodesThatGRPCWouldGive(t *testing.T) {
	for result, want := range map[error]codes.Code{
		status.Error(codes.NotFound, "none"): codes.NotFound,
		context.DeadlineExceeded:             codes.DeadlineExceeded,
		errors.New("plain"):                  codes.Unknown,
	} {
		client := serve(inproc.NewConn(nil, nil), service{
			get: func(context.Context, *routebookv1.GetRouteRequest) (*routebookv1.GetRouteResponse, error) {
				return nil, result
			},
			watch: func(*routebookv1.WatchRoutesRequest, watchStream) error { return result },
		})
		_, unaryErr := client.GetRoute(t.Context(), &routebookv1.GetRouteRequest{})
		_, streamErr := mustWatch(t.Context(), t, client).Recv()
		if status.Code(unaryErr) != want || status.Code(streamErr) != want {
			t.Errorf("%v became %v and %v, want %v", result, unaryErr, streamErr, want)
		}
	}
}

func TestUnknownAndClientStreamingMethodsAreUnimplemented(t *testing.T) {
	conn := inproc.NewConn(nil, nil)
	routebookv1.RegisterBrokerServiceServer(conn, routebookv1.UnimplementedBrokerServiceServer{})
	_, unknownErr := routebookv1.NewRouteServiceClient(conn).GetRoute(t.Context(), &routebookv1.GetRouteRequest{})
	_, streamingErr := routebookv1.NewBrokerServiceClient(conn).Heartbeat(t.Context())
	if status.Code(unknownErr) != codes.Unimplemented || status.Code(streamingErr) != codes.Unimplemented {
		t.Errorf("got %v and %v", unknownErr, streamingErr)
	}
}

func TestStreamDeliversInOrderThenEnds(t *testing.T) {
	stream := mustWatch(t.Context(), t, serve(inproc.NewConn(nil, nil), service{
		watch: func(r *routebookv1.WatchRoutesRequest, s watchStream) error {
			for _, topic := range r.GetTopics() {
				if err := s.Send(&routebookv1.WatchRoutesResponse{Missing: []string{topic}}); err != nil {
					return err
				}
			}
			return nil
		},
	}))
	if _, err := stream.Header(); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a", "b"} {
		if got, err := stream.Recv(); err != nil || !slices.Equal(got.GetMissing(), []string{want}) {
			t.Fatalf("got %v, %v; want %s", got, err, want)
		}
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("ended with %v, want io.EOF", err)
	}
}

func TestStalledCallerHoldsOneMessageUntilItCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		built := 0
		ended := make(chan error, 1)
		ctx, cancel := context.WithCancel(t.Context())
		stream := mustWatch(ctx, t, serve(inproc.NewConn(nil, nil), service{
			watch: func(_ *routebookv1.WatchRoutesRequest, s watchStream) (err error) {
				for err == nil {
					built++
					err = s.Send(&routebookv1.WatchRoutesResponse{})
				}
				ended <- err
				return err
			},
		}))
		synctest.Wait()
		if built != 1 {
			t.Errorf("the handler got %d messages ahead, want 1", built)
		}
		cancel()
		handlerErr := <-ended
		if _, err := stream.Recv(); status.Code(err) != codes.Canceled || status.Code(handlerErr) != codes.Canceled {
			t.Errorf("caller got %v and handler %v, want CANCELLED", err, handlerErr)
		}
	})
}
