//go:build interop

package interop_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	forwarder "github.com/routebook/routebook/test/internal/relay"
	"github.com/routebook/routebook/test/internal/rocketmq"
)

// Only a 5.x broker can be kept from listening at the address that it advertises.
func TestClientsReachABrokerThroughAForwardedPort(t *testing.T) {
	f := newFleet(t, rocketmq.V5)
	f.startShell()
	broker := f.startBroker(rocketmq.BrokerConfig{
		Cluster: "east", Name: "a", Properties: map[string]string{"brokerIP1": "127.0.0.9", "bindAddress": "127.0.0.1"},
	})
	advertised := fmt.Sprint("127.0.0.9:", broker.Config.Port)
	if _, err := net.Dial("tcp", advertised); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("dial %s: %v; want it refused", advertised, err)
	}
	forwarded, err := forwarder.Start(broker.Addr)
	f.must(err)
	t.Cleanup(forwarded.Close)
	f.awaitBrokers("a/0")
	f.createTopic("orders", "-b "+forwarded.Addr())
	f.awaitRoute("orders", group("a", 4, 6, advertised))
	probe := func() string {
		output, err := f.shell.Run(f.deadline(), "send", "orders", "probe-", "1")
		f.must(err)
		return output
	}

	f.step("without a view, the client cannot connect")
	if output := probe(); !strings.Contains(output, "connect to "+advertised+" failed") {
		t.Fatalf("the send did not fail at the advertised address:\n%s", output)
	}

	f.step("with one, both clients send and consume")
	f.must(f.node.Stop(f.deadline()))
	f.node.Config.Args = []string{"--networks", fmt.Sprintf("outside: {clients: 127.0.0.0/8, addresses: {%q: %q}}", advertised, forwarded.Addr())}
	f.must(f.node.Restart(f.deadline()))
	f.eventually(func() string { sent, _, _ := strings.Cut(probe(), " to "); return sent }, "sent 1")
	sent := slices.Concat([]string{"probe-0"}, f.javaSend("orders", "java-", 20), f.startGoProducer("go-producer")("orders", "go-", 20))
	f.java("consume java orders")
	_, goReceived := f.startGoConsumer("go", "orders")
	f.awaitAll(f.javaReceived("java"), sent)
	f.awaitAll(goReceived, sent)
	f.equal(f.brokers()[0].GetBroker().GetAddress(), advertised)
}
