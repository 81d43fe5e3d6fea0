package rocketmq

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed Shell.java
var shellSource []byte

// endOfOutput is the line that Shell.java prints after each command.
const endOfOutput = "-- end of output --"

// Shell is one JVM that runs many commands, one at a time: mqadmin, and the Java producer
// and consumer. Shell.java lists them.
type Shell struct {
	*Program
	input *os.File
}

// CompileShell returns the folder of the shell's classes, which it compiles on first use.
func (r *Release) CompileShell(ctx context.Context) (string, error) {
	dir, err := cached("shell-"+r.Version, "Shell.java", shellSource, exec.CommandContext(ctx,
		"javac", "-Xlint:all", "-Werror", "-proc:none", "-cp", r.ClassPath, "-d", outputDir, "Shell.java"))
	if err != nil {
		return "", fmt.Errorf("compile Shell.java for RocketMQ %s: %w", r.Version, err)
	}
	return dir, nil
}

// StartShell returns at once. The caller must Close the shell.
func (r *Release) StartShell(ctx context.Context, jvm JVM, nameServers string) (*Shell, error) {
	classes, err := r.CompileShell(ctx)
	if err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	withShell := Release{Version: r.Version, ClassPath: classes + string(os.PathListSeparator) + r.ClassPath}
	p, err := withShell.start(jvm, launch{mainClass: "Shell", nameServers: nameServers, stdin: stdin})
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	return &Shell{Program: p, input: input}, nil
}

// Run returns all that a command printed, stack traces included. No word may hold a tab or a line break.
func (s *Shell) Run(ctx context.Context, words ...string) (string, error) {
	if _, err := fmt.Fprintln(s.input, strings.Join(words, "\t")); err != nil {
		return "", err
	}
	var lines []string
	_, err := s.Stdout.WaitFor(ctx, func(line string) bool {
		if line != endOfOutput {
			lines = append(lines, line)
		}
		return line == endOfOutput
	})
	return strings.TrimSpace(strings.Join(lines, "\n")), err
}

// Close kills the shell.
func (s *Shell) Close() error { return errors.Join(s.input.Close(), s.Program.Close()) }
