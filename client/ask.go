package client

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Ask runs a one-off query on the first node that answers, and returns query's
// error. The connection lasts until query returns.
//
// A query that fails with UNAVAILABLE or DEADLINE_EXCEEDED starts again on the
// next node, so it should set a deadline on each call. When no node is left,
// the error wraps [ErrNoNode] and each node's failure.
func Ask(ctx context.Context, cfg Config, query func(context.Context, grpc.ClientConnInterface) error) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	var failures []error
	for to, err := range (addressBook{}).candidates(ctx, cfg) {
		if err == nil {
			err = askEndpoint(ctx, cfg, to, query)
			if code := status.Code(err); code != codes.Unavailable && code != codes.DeadlineExceeded {
				return err
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, &nodeError{to, err})
	}
	return noNodeAnswered(failures)
}

func askEndpoint(ctx context.Context, cfg Config, to endpoint, query func(context.Context, grpc.ClientConnInterface) error) error {
	conn, err := cfg.dial(to)
	if err != nil {
		return err
	}
	defer conn.Close()
	return query(ctx, conn)
}

func noNodeAnswered(failures []error) error {
	return fmt.Errorf("%w:\n%w", ErrNoNode, errors.Join(failures...))
}

// A nodeError names the node that failed, and leaves out gRPC's "rpc error" preamble.
type nodeError struct {
	from endpoint
	err  error
}

func (e *nodeError) Error() string {
	return fmt.Sprintf("%s: %s", e.from, status.Convert(e.err).Message())
}

func (e *nodeError) Unwrap() error { return e.err }
