package rocketmq

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// outputDir is where a command that cached runs must put its result.
const outputDir = "out"

// cached returns the folder that command makes from one source file, and runs it only if the
// user's cache has no such folder. That appears whole or not at all, since clones share the cache.
func cached(name, file string, source []byte, command *exec.Cmd) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(source)
	dir := filepath.Join(cache, "routebook", fmt.Sprintf("%s-%x", name, digest[:4]))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	if command.Dir, err = os.MkdirTemp(filepath.Dir(dir), "unfinished-"); err != nil {
		return "", err
	}
	defer os.RemoveAll(command.Dir)
	if err := os.WriteFile(filepath.Join(command.Dir, file), source, 0o644); err != nil {
		return "", err
	}
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	if err := os.Rename(filepath.Join(command.Dir, outputDir), dir); !errors.Is(err, fs.ErrExist) {
		return dir, err
	}
	return dir, nil
}
