//go:build unix

package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/routebook/routebook/internal/testcert"
	"github.com/routebook/routebook/test/internal/proc"
)

// secrets holds the keys of each Secret.
type secrets map[string]map[string]string

// pod is a rendered pod's container, in a root folder that has only the binary and its volumes.
type pod struct {
	container
	root string
}

func newPod(t *testing.T, r release, secrets secrets) pod {
	spec := r.workload().Spec.Template.Spec
	p := pod{spec.Containers[0], t.TempDir()}
	must(t, os.WriteFile(filepath.Join(p.root, "routebook"), read(t, binary), 0o700))
	for _, mount := range p.VolumeMounts {
		must(t, os.MkdirAll(filepath.Join(p.root, mount.MountPath), 0o700))
		for _, volume := range spec.Volumes {
			if volume.Name != mount.Name {
				continue
			}
			files := secrets[volume.Secret.SecretName]
			if volume.ConfigMap.Name != "" {
				files = r["ConfigMap/"+volume.ConfigMap.Name].Data
			}
			for name, content := range files {
				write(t, filepath.Join(p.root, mount.MountPath, name), content)
			}
		}
	}
	return p
}

func (p pod) start(t *testing.T, env ...string) *proc.Process {
	for _, v := range p.Env {
		env = append(env, v.Name+"="+v.Value)
	}
	node := start(t, proc.Command{Path: "unshare", Args: append([]string{"--root", p.root, "/routebook"}, p.Args...), Env: env})
	await(t, node.Stderr, `"msg":"serving"`)
	return node
}

func (p pod) passes(t *testing.T, client *http.Client, check probe) bool {
	for _, port := range p.Ports {
		if port.Name == check.HTTPGet.Port {
			code, _ := get(t, client, fmt.Sprintf("%s://127.0.0.1:%d%s", check.HTTPGet.Scheme, port.ContainerPort, check.HTTPGet.Path), "")
			return code == http.StatusOK
		}
	}
	t.Fatalf("no port is named %q", check.HTTPGet.Port)
	return false
}

// checkServes takes the pod through a warm-up, some work and a restart.
func (p pod) checkServes(t *testing.T, client *http.Client, credentials ...string) {
	// The rendered warm-up might end on a slow machine.
	node := p.start(t, "ROUTEBOOK_WARMUP=1h")
	if !p.passes(t, client, p.StartupProbe) || !p.passes(t, client, p.LivenessProbe) || p.passes(t, client, p.ReadinessProbe) {
		t.Error("a node that warms up must be alive and not ready")
	}
	restart := func() {
		must(t, node.Stop(deadline(t)))
		node = p.start(t, "ROUTEBOOK_WARMUP=0s")
		eventually(t, node, "it is ready", func() bool { return p.passes(t, client, p.ReadinessProbe) })
	}

	restart()
	announce(t, credentials...)
	succeed(t, credentials, binary, "route", "orders")
	succeed(t, credentials, binary, "kv", "put", "space", "key", "kept")
	if code, _ := get(t, client, p.ReadinessProbe.HTTPGet.Scheme+"://127.0.0.1:9887/v1/topics", ""); code != http.StatusUnauthorized {
		t.Errorf("a caller with no credentials got %d", code)
	}

	restart()
	if got := succeed(t, credentials, binary, "kv", "get", "space", "key"); strings.TrimSpace(got) != "kept" {
		t.Errorf("after a restart the value is %q", got)
	}
}

func TestIndependentPodServes(t *testing.T) {
	needTools(t)
	p := newPod(t, render(t, valuesOf("independent")...), secrets{"access": {"access.yaml": accessFile}})
	p.checkServes(t, http.DefaultClient, "ROUTEBOOK_TOKEN="+token)
	if _, err := os.Stat(p.root + "/var/lib/routebook/routebook-data/settings.db"); err != nil {
		t.Errorf("the data is not on the volume: %v", err)
	}
}

func TestInsecurePodAnswersToItsNames(t *testing.T) {
	needTools(t)
	newPod(t, render(t, "--namespace", "mq", "--set", "insecure=true,remoting.enabled=false,config.allowed-host={routes.example.com}"), nil).start(t)
	for host, served := range map[string]bool{"routebook": true, "routebook.mq.svc:9887": true, "routes.example.com": true, "other.example": false} {
		if code, _ := get(t, http.DefaultClient, "http://127.0.0.1:9887/v1/status", host); (code == http.StatusOK) != served {
			t.Errorf("the node answers %d to the name %s", code, host)
		}
	}
}

func TestPodServesTheNetworksOfItsConfig(t *testing.T) {
	needTools(t)
	const networks = `config.networks={"outside":{"patterns":[{"name":"broker-*","id":0,"address":"127.0.0.9:{port}"}]}}`
	newPod(t, render(t, "--set", "insecure=true,warmup=0s", "--set-json", networks), nil).start(t)
	announce(t)
	if got := succeed(t, nil, binary, "route", "orders", "--network", "outside"); !strings.Contains(got, "127.0.0.9:10911") {
		t.Errorf("the route is\n%s", got)
	}
}

func TestEtcdPodServes(t *testing.T) {
	needTools(t)
	authority := testcert.Authority(t)
	cert := authority.Issue(t, "node", "127.0.0.1")
	startEtcd(t, "--listen-client-urls", "https://127.0.0.1:2379", "--advertise-client-urls", "https://127.0.0.1:2379",
		"--cert-file", cert.CertFile, "--key-file", cert.KeyFile, "--trusted-ca-file", authority.CertFile, "--client-cert-auth")
	p := newPod(t, render(t, valuesOf("etcd")...), secrets{
		"access":        {"access.yaml": accessFile},
		"authority":     {"ca.crt": string(authority.CertPEM)},
		"node-cert":     {"tls.crt": string(cert.CertPEM), "tls.key": string(cert.KeyPEM)},
		"etcd-password": {"password": "a password"},
	})
	p.checkServes(t, &http.Client{Transport: &http.Transport{TLSClientConfig: authority.ClientConfig()}}, "ROUTEBOOK_TOKEN="+token,
		"ROUTEBOOK_CA_FILE="+authority.CertFile, "ROUTEBOOK_CLIENT_CERT="+cert.CertFile, "ROUTEBOOK_CLIENT_KEY="+cert.KeyFile)
	if written, _ := filepath.Glob(p.root + "/routebook-data"); written != nil {
		t.Error("the node wrote to its root, which is read-only in a cluster")
	}
}
