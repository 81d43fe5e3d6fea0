//go:build unix

package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routebook/routebook/internal/testcert"
	"github.com/routebook/routebook/test/internal/proc"
)

// serveAsImage starts a node with the image's settings, in a folder of its own.
func serveAsImage(t *testing.T, env ...string) *proc.Process {
	config, err := filepath.Abs(deployDir + "routebook.yaml")
	must(t, err)
	return start(t, proc.Command{Path: binary, Args: []string{"serve"}, Dir: t.TempDir(), Env: append(env, "ROUTEBOOK_CONFIG="+config)})
}

func TestImageSettingsNeedAccessControl(t *testing.T) {
	needTools(t)
	node := serveAsImage(t)
	await(t, node.Stderr, "--access-file")
	if code, err := node.Wait(deadline(t)); err != nil || code == 0 {
		t.Errorf("the node exited with %d, %v", code, err)
	}
}

func TestHealthCheckWorksWithTLSAndAccessControl(t *testing.T) {
	needTools(t)
	authority := testcert.Authority(t)
	cert := authority.Issue(t, "node", "routes.example.com")
	// A container's variables reach both the node and its check.
	env := []string{
		"ROUTEBOOK_ACCESS_FILE=" + write(t, filepath.Join(t.TempDir(), "access.yaml"), accessFile),
		"ROUTEBOOK_TLS_CERT=" + cert.CertFile, "ROUTEBOOK_TLS_KEY=" + cert.KeyFile,
		"ROUTEBOOK_TLS_CLIENT_CA=" + authority.CertFile, "ROUTEBOOK_TLS_REQUIRE_CLIENT_CERT=true",
		"ROUTEBOOK_CA_FILE=" + cert.CertFile, "ROUTEBOOK_SERVER_NAME=routes.example.com", "ROUTEBOOK_WARMUP=0s",
	}
	node := serveAsImage(t, env...)
	await(t, node.Stderr, "serving")
	eventually(t, node, "the check passes", func() bool { return run(t, env, binary, "health").ExitCode == 0 })
	if result := run(t, env, binary, "topic", "list"); result.ExitCode == 0 {
		t.Errorf("the check's settings can read topics too:\n%s", result.Stdout)
	}
}

func TestComposeFile(t *testing.T) {
	needTools(t)
	type service struct {
		Environment map[string]string
		Volumes     []struct{ Type, Source string }
		Ports       []struct {
			HostIP string `json:"host_ip"`
		}
	}
	project := decode[struct{ Services map[string]service }](t, succeed(t, nil, "docker-compose", "-f", deployDir+"compose/compose.yaml", "config"))
	for name, service := range project.Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}

	var env []string
	for key, value := range project.Services["routebook"].Environment {
		env = append(env, key+"="+strings.Replace(value, "//jaeger:", "//127.0.0.1:", 1))
	}
	await(t, serveAsImage(t, env...).Stderr, "serving")
	for host, served := range map[string]bool{"routebook:9887": true, "localhost:9887": true, "other.example": false} {
		if code, _ := get(t, http.DefaultClient, "http://127.0.0.1:9887/metrics", host); (code == http.StatusOK) != served {
			t.Errorf("/metrics answers %d to the name %s", code, host)
		}
	}
}

func TestSystemdUnit(t *testing.T) {
	needTools(t)
	// The program must exist.
	text := strings.Replace(string(read(t, deployDir+"systemd/routebook.service")), "/usr/local/bin/routebook", binary, 1)
	unit := write(t, filepath.Join(t.TempDir(), "routebook.service"), text)
	// An unknown key is only a warning.
	if result := run(t, nil, "systemd-analyze", "verify", unit); result.ExitCode != 0 || strings.Contains(result.Stderr, "routebook.service") {
		t.Errorf("verify exited with %d:\n%s", result.ExitCode, result.Stderr)
	}
	succeed(t, nil, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
}
