package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
)

// grpcLog hands what gRPC and its gateway log to the default slog logger, so that the log has one format.
// Their warnings come with every redial, so they are debug detail here. Their errors concern
// one connection and not the process, so they are warnings.
type grpcLog struct{}

func (grpcLog) Info(args ...any)   { relay(slog.LevelDebug, fmt.Sprint(args...)) }
func (grpcLog) Infoln(args ...any) { relay(slog.LevelDebug, fmt.Sprintln(args...)) }
func (grpcLog) Infof(format string, args ...any) {
	relay(slog.LevelDebug, fmt.Sprintf(format, args...))
}
func (grpcLog) Warning(args ...any)   { relay(slog.LevelDebug, fmt.Sprint(args...)) }
func (grpcLog) Warningln(args ...any) { relay(slog.LevelDebug, fmt.Sprintln(args...)) }
func (grpcLog) Warningf(format string, args ...any) {
	relay(slog.LevelDebug, fmt.Sprintf(format, args...))
}
func (grpcLog) Error(args ...any)   { relay(slog.LevelWarn, fmt.Sprint(args...)) }
func (grpcLog) Errorln(args ...any) { relay(slog.LevelWarn, fmt.Sprintln(args...)) }
func (grpcLog) Errorf(format string, args ...any) {
	relay(slog.LevelWarn, fmt.Sprintf(format, args...))
}
func (grpcLog) Fatal(args ...any)                 { fatal(fmt.Sprint(args...)) }
func (grpcLog) Fatalln(args ...any)               { fatal(fmt.Sprintln(args...)) }
func (grpcLog) Fatalf(format string, args ...any) { fatal(fmt.Sprintf(format, args...)) }

// V turns off gRPC's verbose logs, which it checks for on hot paths.
func (grpcLog) V(verbosity int) bool { return verbosity <= 0 }

func relay(level slog.Level, message string) {
	slog.Log(context.Background(), level, strings.TrimSuffix(message, "\n"), "library", "grpc")
}

func fatal(message string) {
	relay(slog.LevelError, message)
	os.Exit(1)
}
