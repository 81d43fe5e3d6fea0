package server

import (
	"cmp"
	"fmt"
	"log/slog"
)

// The defaults of [Config].
const (
	DefaultMaxMessageBytes = 64 << 20
	DefaultCacheBytes      = 32 << 20
)

// Config describes a node. A zero limit takes its default.
type Config struct {
	// GRPCAddr and HTTPAddr are where to listen. An empty address turns that listener off.
	GRPCAddr string
	HTTPAddr string
	// CORSOrigins are the web origins that may call the REST API.
	CORSOrigins []string

	MaxMessageBytes int
	// MaxTopics counts the topics of one broker.
	MaxTopics   int
	MaxBrokers  int
	MaxWatchers int
	// CacheBytes bounds the encoded routes that the node keeps.
	CacheBytes int

	// Version is reported in telemetry.
	Version string
	// Log may be nil, for no log.
	Log *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	for name, limit := range map[string]int{
		"max-message-bytes": c.MaxMessageBytes, "max-topics": c.MaxTopics, "max-brokers": c.MaxBrokers,
		"max-watchers": c.MaxWatchers, "cache-bytes": c.CacheBytes,
	} {
		if limit < 0 {
			return c, fmt.Errorf("%s is %d; it cannot be negative", name, limit)
		}
	}
	c.MaxMessageBytes = cmp.Or(c.MaxMessageBytes, DefaultMaxMessageBytes)
	c.CacheBytes = cmp.Or(c.CacheBytes, DefaultCacheBytes)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return c, nil
}
