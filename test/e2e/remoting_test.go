package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImportedValuesAndLaterChangesOutlastAKill(t *testing.T) {
	dir := t.TempDir()
	values, properties := filepath.Join(dir, "kvConfig.json"), filepath.Join(dir, "namesrv.properties")
	must(t, os.WriteFile(values, []byte(`{"configTable":{"ns":{"kept":"1","deleted":"2"}}}`), 0o600))
	must(t, os.WriteFile(properties, []byte("bindAddress=127.0.0.1\nkvConfigPath="+filepath.ToSlash(values)), 0o600))
	node := startNode(t, "-c", properties)
	succeed(t, "kv", "delete", "ns", "deleted", "-n", node.GRPCAddr)

	must(t, node.Restart(deadline(t)))
	if got := succeed(t, "kv", "list", "-n", node.GRPCAddr); !strings.Contains(got, "kept") || strings.Contains(got, "deleted") {
		t.Errorf("after the restart:\n%s", got)
	}
	announce(t, node, "east", "broker-a", "127.0.0.1:1", "--topic", "orders")
	if got := succeed(t, "diff", "remoting://"+node.RemotingAddr, node.GRPCAddr); !strings.Contains(got, "agree") {
		t.Errorf("the node's two ports disagree:\n%s", got)
	}
}
