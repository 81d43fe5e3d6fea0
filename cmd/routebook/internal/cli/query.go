package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/routebook/routebook/client"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

// queryFlags are the flags of a command that asks one question and prints the answer.
type queryFlags struct {
	nodes   *nodeFlags
	format  formatFlag
	timeout time.Duration
}

func addQueryFlags(cmd *cobra.Command) *queryFlags {
	f := &queryFlags{nodes: addNodeFlags(cmd), format: addFormatFlag(cmd)}
	cmd.Flags().DurationVar(&f.timeout, "request-timeout", 5*time.Second, "how long a node has to answer each request")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return f
}

type formatFlag struct{ *choice }

func addFormatFlag(cmd *cobra.Command) formatFlag {
	return formatFlag{addChoice(cmd, "output", "o", "table", "the output format", "table", "json")}
}

func (f formatFlag) json() bool { return f.value == "json" }

// config gives each request the timeout, so that a long list is not cut short.
func (f *queryFlags) config() (client.Config, error) {
	if f.timeout <= 0 {
		return client.Config{}, usagef("--request-timeout is %v; it must be above 0", f.timeout)
	}
	limit := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		ctx, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		err := invoke(ctx, method, request, reply, conn, options...)
		if status.Code(err) == codes.DeadlineExceeded {
			return status.Errorf(codes.DeadlineExceeded, "no answer within %v (--request-timeout)", f.timeout)
		}
		return err
	}
	cfg := f.nodes.config()
	cfg.DialOptions = append(cfg.DialOptions, grpc.WithChainUnaryInterceptor(limit))
	return cfg, cfg.Validate()
}

// ask returns the reply of the first node that answers.
func ask[Reply any](ctx context.Context, f *queryFlags, query func(context.Context, routebookv1.RouteServiceClient) (Reply, error)) (Reply, error) {
	var reply Reply
	cfg, err := f.config()
	if err != nil {
		return reply, err
	}
	err = client.Ask(ctx, cfg, func(ctx context.Context, conn grpc.ClientConnInterface) (err error) {
		reply, err = query(ctx, routebookv1.NewRouteServiceClient(conn))
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	return reply, err
}

type page interface {
	proto.Message
	GetNextPageToken() string
}

// askAllPages returns one node's pages merged into one, which has no next page token.
func askAllPages[Page page](ctx context.Context, f *queryFlags, fetch func(context.Context, routebookv1.RouteServiceClient, string) (Page, error)) (Page, error) {
	return ask(ctx, f, func(ctx context.Context, routes routebookv1.RouteServiceClient) (Page, error) {
		all, err := fetch(ctx, routes, "")
		for last := all; err == nil && last.GetNextPageToken() != ""; {
			if last, err = fetch(ctx, routes, last.GetNextPageToken()); err == nil {
				proto.Merge(all, last)
			}
		}
		if err == nil {
			message := all.ProtoReflect()
			message.Clear(message.Descriptor().Fields().ByName("next_page_token"))
		}
		return all, err
	})
}

// takesOne accepts exactly one argument, and names it when it is missing.
func takesOne(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usagef("%q takes one %s, and was given %d", cmd.CommandPath(), name, len(args))
		}
		return nil
	}
}
