//go:build fleet

package fleet

import (
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/registry"
	"github.com/routebook/routebook/test/internal/etcd"
	"github.com/routebook/routebook/test/internal/proc"
)

func TestImportCopiesAFolderAndKeepsWhatEtcdHas(t *testing.T) {
	s := startEtcd(t, etcd.Config{})
	importFrom := func(n *node) proc.Result {
		return run(t, "etcd", "import", s.flag(), "--data-dir", filepath.Join(n.Config.Dir, "routebook-data"))
	}
	first, second := launch(t), launch(t)
	for n, own := range map[*node]string{first: "first", second: "second"} {
		n.drain(&pb.DrainGroupRequest{BrokerName: "b1", Reason: "disk"})
		n.drain(&pb.DrainGroupRequest{BrokerName: "b2", Reason: own})
		n.put("differs", own)
	}
	// More keys and more bytes than one transaction may have.
	for _, key := range numbered("small", 140) {
		first.put(key, key)
	}
	for _, key := range numbered("large", 8) {
		first.put(key, strings.Repeat("x", registry.MaxValueBytes))
	}
	digest := first.status().GetDigest()
	expectOutput(t, importFrom(first), 1, "in use by another process")
	must(t, first.Stop(deadline(t)))
	must(t, second.Stop(deadline(t)))

	expectOutput(t, importFrom(first), 0, "Of 2 drains and 149 values: 151 copied, 0 there already, 0 in conflict.")
	imported := s.revision()
	expectOutput(t, importFrom(first), 0, "0 copied, 151 there already")
	expectOutput(t, importFrom(second), 1, "0 copied, 1 there already, 2 in conflict",
		`Drain of b2: etcd has "first", and the folder "second".`, `Value ns differs: etcd has "first", and the folder "second".`)
	must(t, expect(nil, s.revision() == imported, "a repeat or a conflict wrote to etcd"))

	first.Config.Args = []string{s.flag()}
	first.restart()
	counts := first.status().GetCounts()
	must(t, expect(nil, first.status().GetDigest() == digest && counts.GetDrains() == 2, "with etcd, the node has another digest and %v", counts))
	must(t, expect(nil, strings.Contains(first.Stderr.String(), "the data folder is not used"), "no warning of the unused folder"))

	s.Members[0].Kill()
	expectOutput(t, importFrom(second), 1, "safe to repeat", "connection refused")
}
