//go:build interop

package interop_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/internal/rocketmq"
)

const opsSecret = "test-secret-of-ops"

// signAs writes the file that mqadmin reads before each command.
func (f *fleet) signAs(key, secret string) {
	text := fmt.Sprintf("accessKey: %s\nsecretKey: %s\n", key, secret)
	f.must(os.WriteFile(filepath.Join(f.shell.Dir, "conf", "tools.yml"), []byte(text), 0o600))
}

func sortedLines(output string) string {
	return strings.Join(slices.Sorted(slices.Values(strings.Fields(output))), " ")
}

// declaredTopics asks the brokers themselves.
func (f *mixedFleet) declaredTopics() string {
	var names []string
	for _, broker := range []*rocketmq.Broker{f.a, f.b} {
		names = slices.AppendSeq(names, maps.Keys(f.topicsOf(broker)))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

type declaredTopic struct{ Order bool }

func (f *fleet) topicsOf(broker *rocketmq.Broker) map[string]declaredTopic {
	const getAllTopicConfig = 21
	var reply struct{ TopicConfigTable map[string]declaredTopic }
	f.must(wire.Unmarshal(f.askBroker(broker, getAllTopicConfig).Body, &reply))
	return reply.TopicConfigTable
}

func (f *mixedFleet) checkLists() {
	// A 4.9 broker throws when it is asked for statistics in its first second.
	tooEarly := regexp.MustCompile(`.*NoSuchElementException.*`)
	f.eventually(func() string { return tooEarly.FindString(f.try("mqadmin clusterList")) }, "")
	// mqadmin has the version from each broker, so it reached them at these addresses.
	version := "V" + strings.ReplaceAll(f.release.Version, ".", "_")
	rows := regexp.MustCompile(`(?m)^[^#\s]+ +\S+ +\S+ +\S+ +\S+`).FindAllString(f.mqadmin("clusterList"), -1)
	slices.Sort(rows)
	f.equal(strings.Join(strings.Fields(groups(rows...)), " "),
		groups("east a 0 "+f.a.Addr+" "+version, "west b 0 "+f.b.Addr+" "+version))

	f.eventually(func() string { return sortedLines(f.mqadmin("topicList")) }, f.declaredTopics())
	f.equal(f.topicRoute("orders").String(), groups(f.onA(6), f.onB(6)))
	f.mqadminFails("topicRoute -t absent", "CODE: 17", "No topic route info in name server for the topic: absent")
	f.equal(f.mqadmin("topicClusterList -t audit"), "west")
	// mqadmin looks only at a route's first group.
	f.equal(f.mqadmin("topicClusterList -t orders"), "east")
}

func (f *mixedFleet) checkSignatures() {
	const change = "updateKvConfig -s app -k colour -v red"
	f.signAs("ops-key", "not-the-secret")
	f.mqadminFails(change, "CODE: 16", "signature")
	f.signAs("broker-key", "test-secret-of-brokers")
	f.mqadminFails(change, "CODE: 16", "admin role")
	f.signAs("ops-key", opsSecret)

	credentials := primitive.Credentials{AccessKey: "ops-key", SecretKey: opsSecret, SecurityToken: "unsigned"}
	f.startGoProducer("go-signer", producer.WithCredentials(credentials))("orders", "signed-", 1)
	f.awaitServed(f.relay, "a signed Go client", wire.GetRoute, func(e exchange) bool {
		return e.request.Fields.Get("SecurityToken") != "" && e.request.Fields.Get(wire.FieldSignature) != ""
	})
}

func (f *mixedFleet) wipeWritePerm() {
	f.equal(f.mqadmin("wipeWritePerm -b a"), fmt.Sprintf("wipe write perm of broker[a] in name server[%s] OK, %d", f.nameServer, len(f.topicsOf(f.a))))
	f.equal(f.topicRoute("orders").String(), groups(f.onA(4), f.onB(6)))
	f.java("send orders drained- 8", "sent 8 to [b/0, b/1, b/2, b/3]")
}

func (f *mixedFleet) addWritePerm() {
	f.equal(f.mqadmin("addWritePerm -b a"), fmt.Sprintf("add write perm of broker[a] in name server[%s] OK, %d", f.nameServer, len(f.topicsOf(f.a))))
	f.equal(f.topicRoute("orders").String(), groups(f.onA(6), f.onB(6)))
}

func (f *mixedFleet) changeValues() {
	f.equal(f.mqadmin("updateKvConfig -s app -k colour -v blue"), "create or update kv config to namespace success.")
	f.equal(f.mqadmin("updateKvConfig -s app -k size -v 3"), "create or update kv config to namespace success.")
	f.equal(f.mqadmin("deleteKvConfig -s app -k size"), "delete kv config from namespace success.")
	reply, err := f.admin.ListValues(f.deadline(), &pb.ListValuesRequest{Namespace: "app"})
	f.must(err)
	var pairs []string
	for _, value := range reply.GetValues() {
		pairs = append(pairs, value.GetKey()+"="+value.GetValue())
	}
	f.equal(groups(pairs...), "colour=blue")
}

func (f *mixedFleet) orderTopic() {
	f.mqadmin("updateOrderConf -m put -t audit -v b:1", "update orderConf success. topic=[audit], orderConf=[b:1]")
	f.mqadmin("updateOrderConf -m delete -t audit", "delete orderConf success. topic=[audit]")
	f.mqadminFails("updateOrderConf -m get -t audit", "CODE: 22")

	f.mqadmin("updateOrderConf -m put -t orders -v a:2;b:1", "update orderConf success. topic=[orders], orderConf=[a:2;b:1]")
	f.mqadmin("updateOrderConf -m get -t orders", "get orderConf success. topic=[orders], orderConf=[a:2;b:1]")
	f.equal(f.topicRoute("orders").OrderTopicConf, "a:2;b:1")
	f.eventually(func() string { return f.java("send orders ordered- 8") }, "sent 8 to [a/0, a/1, b/0]")
}

func (f *mixedFleet) changeSwitches() {
	// mqadmin pads the keys.
	config := func() string { return strings.Join(strings.Fields(f.mqadmin("getNamesrvConfig")), "") }
	f.printed("getNamesrvConfig", config(), []string{f.nameServer, "orderMessageEnable=true", "supportActingMaster=false"})
	f.mqadmin("updateNamesrvConfig -k orderMessageEnable -v false", "update name server config success!")
	f.printed("getNamesrvConfig", config(), []string{"orderMessageEnable=false"})
	f.equal(f.topicRoute("orders").OrderTopicConf, "")
	f.mqadminFails("updateNamesrvConfig -k kvConfigPath -v elsewhere.json", "CODE: 16", "cannot be changed")
	f.mqadmin("updateNamesrvConfig -k orderMessageEnable -v true", "update name server config success!")
}

func (f *mixedFleet) deleteTopic() {
	f.mqadmin("deleteTopic -t audit -c west", "delete topic [audit] from cluster [west] success.", "delete topic [audit] from NameServer success.")
	f.mqadminFails("topicRoute -t audit", "CODE: 17")
	f.equal(sortedLines(f.mqadmin("topicList")), f.declaredTopics())
}
