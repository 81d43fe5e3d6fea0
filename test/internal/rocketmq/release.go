// Package rocketmq runs stock Apache RocketMQ programs, which it takes from Maven. It does
// not import testing, so benchmarks can use it too.
//
// Those programs listen on every interface and have an outside host built in, so they start
// only where loopback is the only interface: run the caller under test/isolate. Maven has no
// network there, so call Fetch outside first, as `make interop-prepare` does.
package rocketmq

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The releases that routebook is tested against.
const (
	V5 = "5.5.0"
	V4 = "4.9.7"
)

// Versions lists them, newest first.
var Versions = []string{V5, V4}

//go:embed pom.xml
var pom []byte

// Release is one version of RocketMQ, on disk.
type Release struct {
	Version string
	// ClassPath holds the name server, the broker, the client, the tools and all that they need.
	ClassPath string
}

// Fetch returns a release from the user's cache folder. Maven fills that on first use.
func Fetch(ctx context.Context, version string) (*Release, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(pom)
	dir := filepath.Join(cache, "routebook", fmt.Sprintf("rocketmq-%s-%x", version, digest[:4]))
	if _, err = os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		err = resolve(ctx, version, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch RocketMQ %s (`make interop-prepare` does it, with Maven and a network): %w", version, err)
	}
	jars, err := filepath.Glob(filepath.Join(dir, "*.jar"))
	return &Release{Version: version, ClassPath: strings.Join(jars, string(os.PathListSeparator))}, err
}

// resolve makes dir appear whole or not at all, since clones share the cache.
func resolve(ctx context.Context, version, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "fetching-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o644); err != nil {
		return err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies",
		"-Drocketmq.version="+version, "-DincludeScope=runtime", "-DoutputDirectory=jars")
	maven.Dir = work
	if output, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Rename(filepath.Join(work, "jars"), dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
