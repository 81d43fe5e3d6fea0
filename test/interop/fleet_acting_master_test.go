//go:build interop

package interop_test

import (
	"fmt"
	"testing"

	"github.com/routebook/routebook/test/internal/rocketmq"
)

func TestASlaveActsAsMasterUntilTheMasterReturns(t *testing.T) {
	f := newFleet(t, rocketmq.V5, "--remoting-acting-master", "--remoting-notify-min-id")
	f.startShell()
	// With compatibleWithOldNameSrv a broker sends 322 and 105 where the other sends 904 and 901.
	member := func(id int, compatible string) rocketmq.BrokerConfig {
		return rocketmq.BrokerConfig{Cluster: "east", Name: "a", ID: id, Properties: map[string]string{
			"enableSlaveActingMaster": "true", "totalReplicas": "2", "compatibleWithOldNameSrv": compatible,
		}}
	}
	master := f.startBroker(member(0, "false"))
	f.awaitBrokers("a/0")
	slave := f.startBroker(member(1, "true"))
	f.awaitBrokers("a/0", "a/1")
	whole := group("a", 4, 6, master.Addr, slave.Addr)

	f.step("the slave replicates")
	f.createReplicatedTopic("orders", slave)
	f.awaitRoute("orders", whole)
	sent := f.javaSend("orders", "before-", 100)
	f.awaitReplicated(slave, "orders", len(sent))

	f.step("the master dies, and the slave is told")
	master.Kill()
	f.awaitNotice(slave, 1)
	f.awaitLog(slave, "Min broker changed, old: 0-"+master.Addr+", new 1-"+slave.Addr)

	f.step("stock clients see the slave as id 0, and gRPC clients as it is")
	f.equal(f.topicRoute("orders").String(), group("a", 4, 4, slave.Addr))
	f.awaitRoute("orders", group("a", 4, 4, "", slave.Addr))
	if !f.route("orders").GetGroups()[0].GetActingMaster() {
		t.Fatal("the gRPC route does not say that the slave acts as master")
	}

	f.step("an orderly consumer, which locks queues on id 0 only, reads from the slave")
	f.java("consume java orders orderly")
	f.awaitAll(f.javaReceived("java"), sent)

	f.step("the master returns, and the slave is told")
	// A 5.5.0 master otherwise first fetches the slave's consumer offsets, fails to parse them, and never registers.
	master.Config.Properties["skipPreOnline"] = "true"
	f.startBroker(master.Config)
	f.awaitRoute("orders", whole)
	f.awaitNotice(slave, 0)
	f.awaitLog(slave, "Min broker changed, old: 1-"+slave.Addr+", new 0-"+master.Addr)
	f.equal(f.topicRoute("orders").String(), whole)

	f.step("writes go on, and are replicated")
	sent = append(sent, f.startGoProducer("go-producer")("orders", "after-", 100)...)
	f.awaitReplicated(slave, "orders", len(sent))
	f.step("done")
}

// awaitNotice waits for the line that a broker logs on request 905, and on nothing else.
// Its own polling may have found the new id first.
func (f *fleet) awaitNotice(broker *rocketmq.Broker, minID int) {
	f.t.Helper()
	f.awaitLog(broker, fmt.Sprintf(`min broker id changed, prev \d, new %d`, minID))
}
