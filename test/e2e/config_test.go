package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routebook/routebook/test/internal/proc"
)

func configFile(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "routebook.yaml")
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

func TestFlagsWinOverVariablesOverTheFileOverDefaults(t *testing.T) {
	t.Parallel()
	file, variable := configFile(t, "data-dir: from-file"), "ROUTEBOOK_DATA_DIR=from-variable"
	for _, tc := range []struct {
		folder    string
		args, env []string
	}{
		{"routebook-data", nil, nil},
		{"from-file", []string{"-c", file}, nil},
		{"from-file", nil, []string{"ROUTEBOOK_CONFIG=" + file}},
		{"from-variable", []string{"--config", file}, []string{variable}},
		{"from-flag", []string{"-c", file, "--data-dir", "from-flag"}, []string{variable}},
		{"", []string{"-c", file}, []string{"ROUTEBOOK_DATA_DIR="}},
		{"", []string{"-c", configFile(t, `data-dir: ""`)}, nil},
	} {
		dir := t.TempDir()
		node, err := proc.StartNode(deadline(t), proc.NodeConfig{Binary: binary, Args: tc.args, Env: tc.env, Dir: dir})
		must(t, err)
		must(t, node.Close())
		made, err := filepath.Glob(filepath.Join(dir, "*"))
		must(t, err)
		if got := strings.TrimPrefix(strings.Join(made, " "), dir+string(filepath.Separator)); got != tc.folder {
			t.Errorf("%v with %v made %q, want %q", tc.args, tc.env, got, tc.folder)
		}
	}
}

func TestTheFileReachesTheNode(t *testing.T) {
	t.Parallel()
	node := startNode(t, "-c", configFile(t, "warmup: 1h", "ordered-topics: true"))
	wantAnswer(t, 1, `(?s)"ready": false.*"orderedTopics": true`, "status", "-o", "json", "-n", node.GRPCAddr)
}

func TestABadFileStopsTheStartAndNamesTheLine(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"warm-up: 65s":                 `line 2: unknown key "warm-up"; did you mean warmup?`,
		"log-level: warn":              "line 2: log-level is already set on line 1",
		"max-topics: 0":                `line 2: max-topics cannot be "0"`,
		"grpc-addr: 9886":              `line 2: grpc-addr cannot be "9886"`,
		"access-file: missing.yaml":    "line 2 sets access-file",
		"cors-origin: [http://a/path]": "line 2 sets cors-origin",
	} {
		if got := run(t, "serve", "-c", configFile(t, "log-level: info", line)); got.ExitCode == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q gave %+v, want %q", line, got, want)
		}
	}
}

func TestDemoLeavesNoFolder(t *testing.T) {
	t.Parallel()
	demo := command(t, []string{"demo", "--duration", "200ms"})
	result, err := proc.Run(deadline(t), demo)
	must(t, err)
	if left, err := os.ReadDir(demo.Dir); err != nil || len(left) > 0 || result.ExitCode != 0 {
		t.Errorf("the demo gave %+v and left %v (%v)", result, left, err)
	}
}
