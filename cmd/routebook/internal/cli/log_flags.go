package cli

import (
	"io"
	"log/slog"

	"github.com/spf13/cobra"
)

// logFlags configures the log of a command that keeps running.
type logFlags struct {
	level, format *choice
}

func addLogFlags(cmd *cobra.Command, level string) logFlags {
	return logFlags{
		level:  addChoice(cmd, "log-level", "", level, "the least severe level to log", "debug", "info", "warn", "error"),
		format: addChoice(cmd, "log-format", "", "text", "the format of log lines", "text", "json"),
	}
}

// logger also becomes the default logger, which is where libraries log.
func (f logFlags) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	must(level.UnmarshalText([]byte(f.level.value)))
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewTextHandler(w, options))
	if f.format.value == "json" {
		log = slog.New(slog.NewJSONHandler(w, options))
	}
	slog.SetDefault(log)
	return log
}
