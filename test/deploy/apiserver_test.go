//go:build unix

package deploy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/routebook/routebook/internal/testcert"
	"github.com/routebook/routebook/test/internal/etcd"
	"github.com/routebook/routebook/test/internal/proc"
)

func startEtcd(t *testing.T, args ...string) *etcd.Member {
	program, err := etcd.Binary(deadline(t), t.TempDir())
	must(t, err)
	cluster, err := etcd.Start(deadline(t), etcd.Config{Binary: program, Args: args})
	must(t, err)
	t.Cleanup(func() { cluster.Close() })
	return cluster.Members[0]
}

// startAPIServer returns the variables that lead kubectl and helm to it.
func startAPIServer(t *testing.T) []string {
	dir := t.TempDir()
	authority := testcert.Authority(t)
	cert := authority.Issue(t, "apiserver", "127.0.0.1")
	server := start(t, proc.Command{Path: "kube-apiserver", Args: []string{
		"--etcd-servers=http://" + startEtcd(t).Addr, "--cert-dir=" + dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=6443", "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + cert.CertFile, "--tls-private-key-file=" + cert.KeyFile,
		"--token-auth-file=" + write(t, filepath.Join(dir, "tokens.csv"), token+",admin,admin,system:masters\n"),
		"--service-account-issuer=https://127.0.0.1:6443", "--service-cluster-ip-range=10.96.0.0/24",
		"--service-account-key-file=" + cert.CertFile, "--service-account-signing-key-file=" + cert.KeyFile,
	}})
	env := []string{"HOME=" + dir, "KUBECONFIG=" + write(t, filepath.Join(dir, "kubeconfig"), fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
`, authority.CertFile, token))}
	kubectl := func(args ...string) proc.Result { return run(t, env, "kubectl", args...) }
	eventually(t, server, "it is ready", func() bool { return kubectl("get", "--raw=/readyz").ExitCode == 0 })
	// It creates its own Service last, once it can give out addresses.
	eventually(t, server, "it takes Services", func() bool { return kubectl("get", "service", "kubernetes").ExitCode == 0 })
	succeed(t, env, "kubectl", "create", "--filename=testdata/operator.yaml")
	eventually(t, server, "it knows the operator's kinds", func() bool {
		kinds := kubectl("api-resources").Stdout
		return strings.Contains(kinds, "ServiceMonitor") && strings.Contains(kinds, "PrometheusRule")
	})
	return env
}

func TestKubernetesAcceptsTheChart(t *testing.T) {
	needTools(t)
	env := startAPIServer(t)
	for mode, kind := range map[string]string{"independent": "statefulset", "etcd": "deployment"} {
		t.Run(mode, func(t *testing.T) {
			in := func(program string, args ...string) string {
				t.Helper()
				return succeed(t, env, program, append(args, "--namespace", mode)...)
			}
			file := filepath.Join(t.TempDir(), "objects.yaml")
			in("kubectl", "create", "--filename", write(t, file, fmt.Sprintf(
				"apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}", mode)))
			args := append([]string{"routebook", chart}, valuesOf(mode)...)
			write(t, file, in("helm", slices.Concat([]string{"template"}, args)...))
			in("kubectl", "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", file)
			in("helm", slices.Concat([]string{"install"}, args)...)
			in("helm", slices.Concat([]string{"upgrade"}, args, []string{"--set", "replicas=5,config.log-level=debug"})...)

			// No controller runs here, and only a pod is held to the restricted standard.
			spec := in("kubectl", "get", kind, "routebook", "--output=jsonpath={.spec.template.spec}")
			if mode == "independent" {
				spec = strings.Replace(spec, `"volumes":[`, `"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"data"}},`, 1)
			}
			in("kubectl", "create", "--filename", write(t, file, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"node"},"spec":`+spec+`}`))
		})
	}
}
