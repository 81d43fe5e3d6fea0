//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestDemoFailsOverAndItsCommandsWork(t *testing.T) {
	t.Parallel()
	demo := start(t, "demo", "--pause", "50ms")
	suggested := strings.Fields(strings.TrimPrefix(strings.TrimSpace(await(t, demo.Stdout, "topicClusterList")), binary))

	failed := await(t, demo.Stdout, "fails")
	if row := await(t, demo.Stdout, "broker-a"); strings.Contains(row, " rw ") {
		t.Errorf("after %q the group still takes writes: %s", failed, row)
	}
	elected := await(t, demo.Stdout, "is elected")
	if row := await(t, demo.Stdout, "broker-a"); !strings.Contains(row, " rw ") {
		t.Errorf("after %q the group takes no writes: %s", elected, row)
	}
	if got := succeed(t, suggested...); got != "east\nwest\n" {
		t.Errorf("%v printed %q, want both clusters", suggested, got)
	}
	must(t, demo.Stop(deadline(t)))
}
