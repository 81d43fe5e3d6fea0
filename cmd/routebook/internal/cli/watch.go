package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/routebook/routebook/client"
	"github.com/routebook/routebook/cmd/routebook/internal/output"
	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

const clockLayout = "15:04:05.000"

func newWatch() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [TOPIC...]",
		Short: "Print routes as they change",
		Long: "Print the routes of the topics, then every change, until interrupted.\n" +
			"With no topic and no --prefix, it watches all topics.",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	nodes, format, view := addNodeFlags(cmd), addFormatFlag(cmd), addViewFlags(cmd)
	prefix := cmd.Flags().String("prefix", "", "also watch the topics that start with this")
	cmd.RunE = func(cmd *cobra.Command, topics []string) error {
		cfg, err := explainWrongPorts(nodes.config())
		if err != nil {
			return err
		}
		routes, err := client.Watch(cfg, client.Selection{
			Topics: topics, Prefix: *prefix, All: len(topics) == 0 && *prefix == "", View: view,
		})
		if err != nil {
			return err
		}
		defer routes.Close()
		node, synced := "", false
		for change := range routes.Changes(cmd.Context()) {
			switch now := change.Status; {
			case status.Code(now.Err) == codes.InvalidArgument:
				return nodeReply(now.Err)
			case !synced && errors.Is(now.Err, client.ErrDenied):
				return now.Err
			case now.Err != nil:
				printError(cmd.ErrOrStderr(), fmt.Errorf("routes are stale; retrying: %w", now.Err))
			case now.Node != node:
				fmt.Fprintf(cmd.ErrOrStderr(), "routebook: watching %s\n", output.Safe(now.Node))
			}
			node = change.Status.Node
			first := !synced && !change.Status.Stale
			synced = synced || first
			if err := printChange(cmd.OutOrStdout(), format, change, first); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// nodeReply returns the node's own error, without the "no node answered" that wraps it.
func nodeReply(err error) error {
	var reply interface {
		error
		GRPCStatus() *status.Status
	}
	if errors.As(err, &reply) {
		return reply
	}
	return err
}

func printChange(w io.Writer, format formatFlag, change client.Change, first bool) error {
	if len(change.Routes)+len(change.Missing) == 0 && !first {
		return nil
	}
	if format.json() {
		return output.JSONLine(w, &routebookv1.WatchRoutesResponse{Routes: change.Routes, Missing: change.Missing, Synced: first})
	}
	now := time.Now().Format(clockLayout)
	var lines []byte
	for _, route := range change.Routes {
		lines = fmt.Appendf(lines, "%s  %s  %s\n", now, output.Safe(route.GetTopic()), output.RouteLine(route))
	}
	for _, topic := range change.Missing {
		lines = fmt.Appendf(lines, "%s  %s  no route\n", now, output.Safe(topic))
	}
	_, err := w.Write(lines)
	return err
}
