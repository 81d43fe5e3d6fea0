package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const module = "github.com/routebook/routebook"

// Binary returns the absolute path of a routebook binary: $ROUTEBOOK_BINARY if that is
// set, or else one that it builds into dir. Building needs a working directory inside
// the repository. The test cache does not see the binary's sources: test with -count=1.
func Binary(ctx context.Context, dir string) (string, error) {
	if given := os.Getenv("ROUTEBOOK_BINARY"); given != "" {
		return filepath.Abs(given)
	}
	path, err := filepath.Abs(filepath.Join(dir, "routebook"))
	if err != nil {
		return "", err
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find %s (run inside the repository, or set ROUTEBOOK_BINARY): %w", module, err)
	}
	// It is built in its own module, so that it has the dependency versions that ship.
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "./cmd/routebook")
	build.Dir = strings.TrimSpace(string(root))
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build routebook: %w\n%s", err, output)
	}
	return path, nil
}
