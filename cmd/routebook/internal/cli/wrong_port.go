package cli

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/routebook/routebook/client"
)

const (
	restPort     = "this port speaks HTTP, so it is probably the REST port"
	wrongPortFix = "give -n the gRPC address, " + defaultGRPCAddr + " by default"
)

// wrongPorts pairs what gRPC says of a node's other ports with what that means.
var wrongPorts = []struct{ symptom, cause string }{
	{"looked like an HTTP/1.1 header", restPort},
	{"unexpected HTTP status code received from server: 404", restPort},
}

// explainWrongPorts replaces gRPC's symptom with its cause.
func explainWrongPorts(cfg client.Config) client.Config {
	cfg.DialOptions = append(cfg.DialOptions,
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return explainWrongPort(invoke(ctx, method, request, reply, conn, options...))
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, options...)
			return stream, explainWrongPort(err)
		}),
	)
	return cfg
}

func explainWrongPort(err error) error {
	for _, port := range wrongPorts {
		if err != nil && strings.Contains(err.Error(), port.symptom) {
			return status.Error(codes.Unavailable, port.cause+"; "+wrongPortFix)
		}
	}
	return err
}
