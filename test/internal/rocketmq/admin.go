package rocketmq

import (
	"context"
	"errors"

	"github.com/routebook/routebook/test/internal/proc"
)

// Admin runs one mqadmin command to its end. That exits with 0 even when it fails, so check what it printed.
func (r *Release) Admin(ctx context.Context, jvm JVM, nameServers string, args ...string) (proc.Result, error) {
	p, err := r.start(jvm, launch{
		mainClass:   "org.apache.rocketmq.tools.command.MQAdminStartup",
		args:        args,
		nameServers: nameServers,
	})
	if err != nil {
		return proc.Result{}, err
	}
	code, err := p.Wait(ctx)
	err = errors.Join(err, p.Close())
	return proc.Result{Stdout: p.Stdout.String(), Stderr: p.Stderr.String(), ExitCode: code}, err
}
