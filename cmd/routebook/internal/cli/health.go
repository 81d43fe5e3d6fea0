package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/routebook/routebook/client"
	"github.com/routebook/routebook/cmd/routebook/internal/output"
)

type nodeHealth struct {
	Node   string `json:"node"`
	Status string `json:"status"`
	Error  string `json:"error"`
}

func newHealth() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check every node, and fail unless all are serving",
		Args:  cobra.NoArgs,
	}
	query := addQueryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := query.config()
		if err != nil {
			return err
		}
		nodes := make([]nodeHealth, len(cfg.Nodes))
		var checks sync.WaitGroup
		for i, node := range cfg.Nodes {
			checks.Go(func() { nodes[i] = checkHealth(cmd.Context(), cfg, node) })
		}
		checks.Wait()

		var unwell []string
		table := output.NewTable(cmd.OutOrStdout(), "NODE", "STATUS", "ERROR")
		for _, node := range nodes {
			table.Row(node.Node, node.Status, node.Error)
			if node.Status != healthpb.HealthCheckResponse_SERVING.String() {
				unwell = append(unwell, node.Node)
			}
		}
		if query.format.json() {
			err = output.JSON(cmd.OutOrStdout(), map[string]any{"nodes": nodes})
		} else {
			err = table.Flush()
		}
		if err == nil && len(unwell) > 0 {
			err = fmt.Errorf("not serving: %s", strings.Join(unwell, ", "))
		}
		return err
	}
	return cmd
}

func checkHealth(ctx context.Context, cfg client.Config, node string) nodeHealth {
	cfg.Nodes = []string{node}
	var reply *healthpb.HealthCheckResponse
	err := client.Ask(ctx, cfg, func(ctx context.Context, conn grpc.ClientConnInterface) (err error) {
		reply, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
		return err
	})
	if err != nil {
		return nodeHealth{Node: node, Status: "UNREACHABLE", Error: strings.ReplaceAll(status.Convert(err).Message(), "\n", " ")}
	}
	return nodeHealth{Node: node, Status: reply.GetStatus().String()}
}
