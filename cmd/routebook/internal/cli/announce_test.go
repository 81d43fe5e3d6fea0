package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWatchFollowsABrokerAndOutlivesItsNode(t *testing.T) {
	server, node := serve(t)
	lines, objects := start(t, "watch orders -n "+node), start(t, "watch -o json -n "+node)
	lines.stdout.await(t, `orders  no route\n$`)
	objects.stdout.await(t, `^{"routes":\[\],"missing":\[\],"synced":true,"more":false}\n$`)

	master := announce(t, node, eastMaster+" --topic orders:4")
	announce(t, node, "--cluster east --name b1 --id 1 --address 127.0.0.1:10921").stderr.await(t, "master=127.0.0.1:10911")
	lines.stdout.await(t, `orders  b1=127.0.0.1:10911\(rw,4\)\+1\n$`)
	objects.stdout.await(t, `"masterAddress":"127.0.0.1:10911"`)

	master.interrupt(t)
	lines.stdout.await(t, `orders  b1=no-master\(r-,4\)\+1\n$`)

	server.interrupt(t)
	lines.stderr.await(t, "routes are stale")
	lines.interrupt(t)
}

func TestAnnounceFollowsItsTopicsFile(t *testing.T) {
	t.Parallel()
	_, node := serve(t)
	path := filepath.Join(t.TempDir(), "topics.txt")
	save := func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("orders 8\n")
	refused := start(t, "announce -n "+node+" "+eastMaster, "--topics-file", path).wantExit(t, exitFailure)
	wantContains(t, refused.stderr.String(), "topics.txt: line 1")

	save("orders\n")
	broker := announce(t, node, eastMaster, "--topics-file", path)
	watch := start(t, "watch -n "+node)
	watch.stdout.await(t, "orders  b1=")

	save("audit\nlogs:many\n")
	broker.stderr.await(t, "keeping the last good topics.*line 2")
	wantContains(t, succeed(t, "topic list -n "+node), "orders")

	save("audit\nlogs:2\n")
	watch.stdout.await(t, `audit  b1=.*\n.*logs  b1=.*,2\)\n.*orders  no route\n$`)
}

func TestAnnounceWhileOpen(t *testing.T) {
	t.Parallel()
	_, node := serve(t)
	address := closedAddress(t)
	sidecar := start(t, "announce --cluster east --name b1 --id 0 --topic orders --while-open -n "+node+" --address "+address)
	sidecar.stderr.await(t, "accepts no connections")
	watch := start(t, "watch orders -n "+node)
	watch.stdout.await(t, `no route\n$`)
	for range 2 {
		broker := listen(t, address)
		watch.stdout.await(t, `\(rw,8\)\n$`)
		broker.Close()
		watch.stdout.await(t, `no route\n$`)
	}
	sidecar.interrupt(t)
}

func TestAnnounceReportsAStandbyAndExitsWhenSuperseded(t *testing.T) {
	_, node := serve(t)
	first := announce(t, node, eastMaster+" --state-version 5")
	announce(t, node, "--cluster east --name b1 --id 0 --address 127.0.0.1:10921 --state-version 4").stderr.await(t, "standby.*127.0.0.1:10911")
	wantContains(t, succeed(t, "broker list -n "+node), "standby: ")
	if listed := succeed(t, "broker list --standby-only -n "+node); strings.Count(listed, "\n") != 2 || !strings.Contains(listed, "standby: ") {
		t.Errorf("broker list --standby-only printed\n%s", listed)
	}

	announce(t, node, eastMaster+" --state-version 5")
	wantContains(t, first.wantExit(t, exitFailure).stderr.String(), "routebook: the registration was ended")
}

func TestAFlagWinsOverItsRivalsVariable(t *testing.T) {
	_, node := serve(t)
	path := filepath.Join(t.TempDir(), "topics.txt")
	must(os.WriteFile(path, []byte("orders\n"), 0o600))
	t.Setenv("ROUTEBOOK_TOPIC", "audit")
	announce(t, node, eastMaster, "--topics-file", path)
	t.Setenv("ROUTEBOOK_TOPICS_FILE", path)
	announce(t, node, "--cluster east --name b2 --id 0 --address 127.0.0.1:10921 --topic logs")
	if got := succeed(t, "topic list -n "+node); !strings.HasSuffix(got, "WRITABLE\nlogs user east 1 8 8 8\norders user east 1 8 8 8\n") {
		t.Errorf("want only the topics of the flags, got:\n%s", got)
	}
	start(t, "announce -n "+node+" "+eastMaster).wantExit(t, exitUsage)
}
