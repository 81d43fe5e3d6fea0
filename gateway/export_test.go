package gateway

import (
	"context"

	"google.golang.org/grpc/status"
)

// OpenGate admits every request, for tests of a gateway with no node behind it.
type OpenGate struct{}

func (OpenGate) Admit(ctx context.Context, _ string, _ []string) (Pass, error) {
	return Pass{Context: ctx, ByToken: true}, nil
}

func (OpenGate) Refused(context.Context, string, *status.Status) {}
