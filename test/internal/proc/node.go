package proc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
)

const freePort = "127.0.0.1:0"

// NodeConfig describes a `routebook serve` process.
type NodeConfig struct {
	// Binary is the absolute path of routebook.
	Binary string
	// Args follow "serve". They and Env win over the free loopback ports that a node otherwise takes.
	Args, Env []string
	// Dir is the working directory. If empty, it is a temporary one that Close removes.
	Dir string
	// Wrapper is a command that execs the node, such as {"taskset", "-c", "0"}.
	Wrapper []string
}

// Node is a running `routebook serve`. Its log is JSON, in Stderr.
type Node struct {
	*Process
	// The bound addresses. One is empty if its listener is off.
	GRPCAddr, HTTPAddr, RemotingAddr string
	// Config is what Restart starts, and may be changed before it.
	Config NodeConfig

	temporaryDir string
}

// StartNode returns once the node is serving. The caller must Close it.
func StartNode(ctx context.Context, cfg NodeConfig) (*Node, error) {
	n := &Node{GRPCAddr: freePort, HTTPAddr: freePort, RemotingAddr: freePort, Config: cfg}
	if cfg.Dir == "" {
		dir, err := os.MkdirTemp("", "routebook-node-")
		if err != nil {
			return nil, err
		}
		n.Config.Dir, n.temporaryDir = dir, dir
	}
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(n.temporaryDir))
	}
	return n, nil
}

// Restart kills the node if it still runs, and starts it on the same ports and directory.
// For a clean restart, call Stop first.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	return n.start(ctx)
}

// Close kills the node if it still runs, and removes its temporary directory.
func (n *Node) Close() error {
	n.Kill()
	return os.RemoveAll(n.temporaryDir)
}

func (n *Node) start(ctx context.Context) error {
	argv := slices.Concat(n.Config.Wrapper, []string{n.Config.Binary, "serve"}, n.Config.Args)
	env := append([]string{
		"ROUTEBOOK_LOG_FORMAT=json",
		"ROUTEBOOK_GRPC_ADDR=" + n.GRPCAddr,
		"ROUTEBOOK_HTTP_ADDR=" + n.HTTPAddr,
		"ROUTEBOOK_REMOTING_ADDR=" + n.RemotingAddr,
	}, n.Config.Env...)
	p, err := Start(Command{Path: argv[0], Args: argv[1:], Env: env, Dir: n.Config.Dir})
	if err != nil {
		return err
	}
	var record struct{ Msg, GRPC, HTTP, Remoting string }
	_, err = p.Stderr.WaitFor(ctx, func(line string) bool {
		return json.Unmarshal([]byte(line), &record) == nil && record.Msg == "serving"
	})
	if err != nil {
		p.Kill()
		return fmt.Errorf("wait for the node to serve: %w\n%s", err, p.Stderr)
	}
	n.Process, n.GRPCAddr, n.HTTPAddr, n.RemotingAddr = p, record.GRPC, record.HTTP, record.Remoting
	return nil
}
