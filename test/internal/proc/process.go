// Package proc runs routebook, and other programs, as real processes. It does not
// import testing, so benchmarks and fault programs can use it too.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// pipeGrace is how long a grandchild may keep the output of an ended process open.
const pipeGrace = 2 * time.Second

// Command describes a process to start.
type Command struct {
	Path string
	Args []string
	// Env holds KEY=value pairs. They are added to this process's environment, less
	// the ROUTEBOOK_* and OTEL_* variables, which would change what is under test.
	Env []string
	// Dir is the working directory; empty means this process's.
	Dir string
	// Stdin may be nil, for no input.
	Stdin io.Reader
}

// Process is a started command. On Linux it is killed when this program dies.
type Process struct {
	Stdout, Stderr *Output

	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts a command and captures its output. The caller must Stop or Kill it.
func Start(c Command) (*Process, error) {
	p := &Process{Stdout: newOutput(), Stderr: newOutput(), cmd: c.prepare(), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p.Stdout, p.Stderr
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that forked it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = p.cmd.Wait() // The outcome is in ProcessState.
		p.Stdout.end()
		p.Stderr.end()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (c Command) prepare() *exec.Cmd {
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay, cmd.SysProcAttr = c.Dir, c.Stdin, pipeGrace, dieWithParent()
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "ROUTEBOOK_") || strings.HasPrefix(pair, "OTEL_")
	})
	cmd.Env = slices.Concat(inherited, c.Env)
	return cmd
}

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal to the process.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Done is closed once the process has ended and all its output is captured.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit code once the process has ended: -1 if a signal ended it.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.cmd, ctx.Err())
	}
}

// Kill is kill -9. It returns once the process has ended, and may be called again.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended already.
	<-p.done
}

// Stop sends SIGTERM and fails unless the process exits with 0. When ctx ends, it kills the process.
func (p *Process) Stop(ctx context.Context) error {
	defer p.Kill()
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		return fmt.Errorf("%s: %s", p.cmd, p.cmd.ProcessState)
	}
	return err
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a command to its end. An exit code other than 0 is not an error.
func Run(ctx context.Context, c Command) (Result, error) {
	p, err := Start(c)
	if err != nil {
		return Result{}, err
	}
	code, err := p.Wait(ctx)
	p.Kill()
	return Result{Stdout: p.Stdout.String(), Stderr: p.Stderr.String(), ExitCode: code}, err
}
