package client

import (
	"cmp"
	"net/url"
	"time"

	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	maxMessageBytes = 64 << 20
	connectTimeout  = 5 * time.Second
	// Nodes cut off clients that send keepalives more often than this.
	keepaliveInterval = 10 * time.Second
	keepaliveTimeout  = 10 * time.Second
)

// dial returns an idle connection to one address. Every stream that follows a
// fault gets a new one, since the old one may be dead without knowing it.
func (c Config) dial(to endpoint) (*grpc.ClientConn, error) {
	options, err := c.credentials(to)
	if err != nil {
		return nil, err
	}
	options = append(options,
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveInterval, Timeout: keepaliveTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           grpcbackoff.Config{BaseDelay: firstRetry, Multiplier: 2, Jitter: 0.5, MaxDelay: slowestRetry},
			MinConnectTimeout: connectTimeout,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
	)
	target := url.URL{Scheme: "passthrough", Path: "/" + to.address}
	return grpc.NewClient(target.String(), append(options, c.DialOptions...)...)
}

// credentials is the one place that decides how a connection is secured and
// how its calls are authenticated.
func (c Config) credentials(to endpoint) ([]grpc.DialOption, error) {
	// A certificate names the host, not the address that it resolved to.
	transport, authority := insecure.NewCredentials(), to.authority()
	if c.TLS != nil {
		cfg, err := c.TLS.load()
		if err != nil {
			return nil, err
		}
		transport, authority = credentials.NewTLS(cfg), cmp.Or(cfg.ServerName, authority)
	}
	options := append(explainMismatches(c.TLS != nil), grpc.WithTransportCredentials(transport), grpc.WithAuthority(authority))
	if c.Token != nil {
		options = append(options, grpc.WithPerRPCCredentials(c.bearerFor(to)))
	}
	return options, nil
}
