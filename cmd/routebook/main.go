// Command routebook runs a route registry node, announces brokers to one and queries it.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"google.golang.org/grpc/grpclog"

	"github.com/routebook/routebook/cmd/routebook/internal/cli"
)

// version is set by the linker: -X main.version=….
var version string

func main() {
	grpclog.SetLoggerV2(grpcLog{})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal has its default effect, in case the clean stop hangs.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Process{Version: buildVersion(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
