package client

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// A TokenSource returns the bearer token for one call or stream, so a token can change while
// a program runs. It must be safe for concurrent use.
type TokenSource func(context.Context) (string, error)

// StaticToken returns a source of one token.
func StaticToken(token string) TokenSource {
	return func(context.Context) (string, error) { return token, nil }
}

// TokenFile returns a source that reads the token from a file each time.
func TokenFile(path string) TokenSource {
	return func(context.Context) (string, error) {
		text, err := os.ReadFile(path)
		if err != nil {
			// The path is left out, since it may be the token itself, given by mistake.
			return "", fmt.Errorf("the token file cannot be read: %w", errors.Unwrap(err))
		}
		token, err := cleanToken(string(text))
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		return token, nil
	}
}

// cleanToken drops what an editor or a shell adds around a token.
func cleanToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	switch {
	case token == "":
		return "", errors.New("the token is empty")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("a token is one word of ASCII; remove anything around it, and save a file as UTF-8")
	}
	return token, nil
}

// bearer sends a token with each call to one address.
type bearer struct {
	source TokenSource
	// mayBePlain lets the token travel without TLS.
	mayBePlain bool
}

func (c Config) bearerFor(to endpoint) bearer {
	address, _ := netip.ParseAddrPort(to.address)
	return bearer{source: c.Token, mayBePlain: c.AllowPlaintextToken || address.Addr().IsLoopback()}
}

// RequireTransportSecurity leaves that decision to GetRequestMetadata, which can explain it.
func (bearer) RequireTransportSecurity() bool { return false }

func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	request, _ := credentials.RequestInfoFromContext(ctx)
	if strings.HasPrefix(request.Method, "/grpc.health.v1.Health/") {
		return nil, nil
	}
	if !b.mayBePlain && credentials.CheckSecurityLevel(request.AuthInfo, credentials.PrivacyAndIntegrity) != nil {
		return nil, status.Error(codes.Unauthenticated, "the token was not sent, since it would cross the network in clear; "+
			"use TLS, or allow that with --allow-plaintext-token (Config.AllowPlaintextToken in Go)")
	}
	token, err := b.source(ctx)
	if err == nil {
		token, err = cleanToken(token)
	}
	if err != nil {
		return nil, status.Errorf(codes.Unauthenticated, "cannot get the token: %v", err)
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

// isDenial reports whether a call failed for its credentials.
func isDenial(err error) bool {
	code := status.Code(err)
	return code == codes.Unauthenticated || code == codes.PermissionDenied
}
