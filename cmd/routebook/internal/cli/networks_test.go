package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

const networksFile = `networks:
  office:
    clients: [127.9.0.0/16, 127.8.0.1]
    addresses:
      127.0.0.1:1: 127.0.0.7:7001
    patterns:
      - name: b*
        id: 1
        address: 127.0.0.8:80{port}
`

func TestNetworksComeFromAFileOrAFlag(t *testing.T) {
	const inline = `--networks={office: {addresses: {"127.0.0.1:1": "127.0.0.7:7001"}, patterns: [{name: "b*", id: 1, address: "127.0.0.8:80{port}"}]}}`
	asSaved := "\ufeff" + strings.NewReplacer("\n", " \r\n", "patterns", "Patterns").Replace(networksFile)
	for _, flag := range []string{
		"--config=" + saveAs(t, filepath.Join(t.TempDir(), "clean.yaml"), networksFile),
		"--config=" + saveAs(t, filepath.Join(t.TempDir(), "windows.yaml"), asSaved),
		inline,
	} {
		_, node, remoting := serveRemoting(t, flag)
		const table = `{"topicConfigTable":{"a":{"topicName":"orders"},"b":{"topicName":"logs"}}}`
		stockPeer(t, remoting)(103, table, "clusterName=east", "brokerName=b1", "brokerId=0", "brokerAddr=127.0.0.1:1")
		stockPeer(t, remoting)(103, table, "clusterName=east", "brokerName=b1", "brokerId=1", "brokerAddr=127.0.0.1:2")
		for _, query := range []string{"route orders", "cluster list"} {
			wantContains(t, succeed(t, query+" -n "+node), "127.0.0.1:1", "127.0.0.1:2")
			wantContains(t, succeed(t, query+" --network office -n "+node), "127.0.0.7:7001", "127.0.0.8:802")
		}
		start(t, "watch orders --network office -n "+node).stdout.await(t, `127\.0\.0\.7:7001`)
	}
}

func TestABadNetworkNamesItsLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"clients:", "client:", `line 3: unknown key "client"; network "office" takes addresses, clients, patterns`},
		{"127.8.0.1", "office", `line 3: clients cannot have "office"`},
		{"[127.9.0.0/16, 127.8.0.1]", "", "line 3: a client has no value"},
		{"127.0.0.7:7001", "127.0.0.7", `line 5: addresses: "127.0.0.7" is not host:port`},
		{"    patterns:", "      127.0.0.1:1: 127.0.0.7:2\n    patterns:", `line 6: "127.0.0.1:1" is already set on line 5`},
		{"127.0.0.1:1: ", "- 127.0.0.1:1: ", `line 5: addresses must hold lines of "key: value"`},
		{"b*", "b[", `line 7: name: "b[" is not a pattern`},
		{"id: 1", "id: 1.5", `line 8: id cannot be "1.5"`},
		{"id: 1", "ids: 1", `line 8: unknown key "ids"`},
		{"{port}", "{prot}", `line 7: address: "127.0.0.8:80{prot}" is not host:port`},
		{"127.0.0.8:80{port}", "{name}", "line 9: address must be text; put quotes"},
		{"{port}\n", "{port}\n  lab: {clients: 127.8.0.1}\n", `line 10: network "office" has the clients 127.8.0.1/32 too`},
		{"{port}\n", "{port}\n  office: {}\n", `line 10: "office" is already set on line 2`},
		{networksFile, "networks: [office]\n", "line 1: networks takes keys nested under it, not a list"},
	} {
		path := saveAs(t, filepath.Join(t.TempDir(), "routebook.yaml"), strings.Replace(networksFile, c.from, c.to, 1))
		wantContains(t, start(t, "serve --config", path).wantExit(t, 2).stderr.String(), "routebook.yaml: "+c.want)
	}
}
