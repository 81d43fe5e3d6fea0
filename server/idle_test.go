package server

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	pb "github.com/routebook/routebook/gen/routebook/v1"
)

// inVirtualTime connects through memory, since a real socket would stop the clock from jumping.
func inVirtualTime(t *testing.T, test func(*testing.T, *grpc.ClientConn)) {
	synctest.Test(t, func(t *testing.T) {
		n, err := Listen(t.Context(), Config{})
		if err != nil {
			t.Fatal(err)
		}
		pipe := bufconn.Listen(1 << 20)
		n.grpcListener = pipe
		go func() { _ = n.Run(t.Context()) }()
		conn, err := grpc.NewClient("passthrough:///node", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, PermitWithoutStream: true}),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		test(t, conn)
	})
}

func TestKeepaliveEveryTenSecondsIsAcceptedWithNoStream(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, conn *grpc.ClientConn) {
		conn.Connect()
		time.Sleep(5 * time.Minute)
		if state := conn.GetState(); state != connectivity.Ready {
			t.Fatalf("the connection is %v", state)
		}
	})
}

func TestQuietWatchAnswersAtOnceAndThenShowsSignsOfLife(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, conn *grpc.ClientConn) {
		begun := time.Now()
		watch, err := pb.NewRouteServiceClient(conn).WatchRoutes(t.Context(), &pb.WatchRoutesRequest{All: true})
		if err != nil {
			t.Fatal(err)
		}
		for i := range time.Duration(20) {
			reply, err := watch.Recv()
			if err != nil || reply.GetSynced() != (i == 0) || time.Since(begun) != i*15*time.Second {
				t.Fatalf("response %d came after %v: %v, %v", i, time.Since(begun), reply, err)
			}
		}
	})
}

func TestStreamThatNeverRegistersIsEnded(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, conn *grpc.ClientConn) {
		stream, err := pb.NewBrokerServiceClient(conn).Heartbeat(t.Context())
		if err == nil {
			_, err = stream.Recv()
		}
		if status.Code(err) != codes.Unavailable {
			t.Fatalf("got %v", err)
		}
	})
}
