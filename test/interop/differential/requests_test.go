//go:build interop

package differential

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/routebook/routebook/internal/wire"
)

const (
	permWrite     = 2
	permReadWrite = 6

	// The versions that senders announce: none, the Go client's, and the first of 4.9.
	versionUnset = 0
	versionGo    = 317
	version490   = 393
)

// request takes its fields as keys and values in turn.
func request(code int32, fields ...string) wire.Frame {
	return with(wire.Frame{Header: wire.Header{Code: code, Version: wire.Version533}}, fields...)
}

func with(f wire.Frame, fields ...string) wire.Frame {
	f.Fields = slices.Clone(f.Fields)
	for field := range slices.Chunk(fields, 2) {
		f.Fields = append(f.Fields, wire.Field{Key: field[0], Value: field[1]})
	}
	return f
}

func configUpdate(text string) wire.Frame {
	f := request(wire.UpdateConfig)
	f.Body = []byte(text)
	return f
}

// queues is one topic on one broker. A static topic has an epoch.
type queues struct{ read, write, perm, sysFlag, epoch int }

type table map[string]queues

func (t table) names() []string { return slices.Sorted(maps.Keys(t)) }

func (t table) only(names ...string) table {
	part := table{}
	for _, name := range names {
		part[name] = t[name]
	}
	return part
}

func (q queues) json(key, name string) object {
	return object{key: name, "readQueueNums": q.read, "writeQueueNums": q.write, "perm": q.perm, "topicSysFlag": q.sysFlag}
}

// broker is what a stock broker says of itself.
type broker struct {
	cluster, name, address, zone string
	id                           int
	version                      int32
	acting, compress             bool
	counter, stateVersion        int
	filterServers                []string
	topics                       table
}

func (b *broker) is5x() bool { return b.version >= wire.Version500 }

func (b *broker) builtIns() []string {
	return []string{"SELF_TEST_TOPIC", "BenchmarkTest", "OFFSET_MOVED_EVENT", "SCHEDULE_TOPIC_XXXX", b.cluster + "_REPLY_TOPIC", b.cluster, b.name}
}

func (b *broker) request(code int32) wire.Frame {
	f := request(code, "clusterName", b.cluster, "brokerName", b.name, "brokerAddr", b.address, "brokerId", strconv.Itoa(b.id))
	f.Version = b.version
	return f
}

func (b *broker) dataVersion() object {
	v := object{"counter": b.counter, "timestamp": 1750000000000 + b.counter}
	if b.is5x() {
		v["stateVersion"] = b.stateVersion
	}
	return v
}

func (b *broker) versionQuery() wire.Frame {
	f := b.request(wire.QueryDataVersion)
	f.Body = fastJSON(b.dataVersion())
	return f
}

// registration sends topics, and the mappings of those in mapped that are static.
func (b *broker) registration(topics, mapped table) wire.Frame {
	f := with(b.request(wire.RegisterBroker), "haServerAddr", b.address+"1", "compressed", strconv.FormatBool(b.compress))
	if b.is5x() {
		f = with(f, "enableActingMaster", strconv.FormatBool(b.acting))
	}
	if b.zone != "" {
		f = with(f, "__ZONE_NAME", b.zone)
	}
	mappings := object{}
	for name, q := range mapped {
		if q.epoch != 0 {
			mappings[name] = object{
				"bname": b.name, "topic": name, "epoch": q.epoch, "dirty": q.epoch%2 == 0, "scope": "__global__",
				"totalQueues": 16, "currIdMap": map[int]int{q.read: 0, 10: 1},
			}
		}
	}
	if f.Body = b.plainBody(topics, mappings); b.compress {
		f.Body = b.compressedBody(topics, mappings)
	}
	return with(f, "bodyCrc32", strconv.Itoa(int(wire.BodyCRC(f.Body))))
}

func (b *broker) plainBody(topics table, mappings object) []byte {
	configs := object{}
	for name, q := range topics {
		config := q.json("topicName", name)
		config["order"], config["topicFilterType"] = false, "SINGLE_TAG"
		if configs[name] = config; b.is5x() {
			config["attributes"] = object{"message.type": "NORMAL"}
		}
	}
	wrapper := object{"dataVersion": b.dataVersion(), "topicConfigTable": configs}
	if b.is5x() {
		wrapper["topicQueueMappingInfoMap"] = mappings
	}
	if b.version == versionUnset {
		return fastJSON(wrapper)
	}
	return fastJSON(object{"filterServerList": append([]string{}, b.filterServers...), "topicConfigSerializeWrapper": wrapper})
}

func (b *broker) compressedBody(topics table, mappings object) []byte {
	var plain []byte
	count := func(n int) { plain = binary.BigEndian.AppendUint32(plain, uint32(n)) }
	blob := func(text []byte) { count(len(text)); plain = append(plain, text...) }
	blob(fastJSON(b.dataVersion()))
	count(len(topics))
	for name, q := range topics {
		line := fmt.Appendf(nil, "%s %d %d %d SINGLE_TAG", name, q.read, q.write, q.perm)
		if b.is5x() {
			line = append(line, " {}"...)
		}
		blob(line)
	}
	blob(fastJSON(append([]string{}, b.filterServers...)))
	if b.is5x() {
		count(len(mappings))
		for _, mapping := range mappings {
			blob(fastJSON(mapping))
		}
	}
	var body bytes.Buffer
	w := zlib.NewWriter(&body)
	must(w.Write(plain))
	must(0, w.Close())
	return body.Bytes()
}

func topicRegistration(topic string, byGroup table) wire.Frame {
	var datas []object
	for _, name := range byGroup.names() {
		datas = append(datas, byGroup[name].json("brokerName", name))
	}
	f := request(wire.RegisterTopic, "topic", topic)
	f.Body = fastJSON(object{"brokerDatas": []object{}, "queueDatas": datas})
	return f
}

// fastJSON leaves integer keys bare, as a broker does.
func fastJSON(value any) []byte {
	return quotedKey.ReplaceAllFunc(must(json.Marshal(value)), func(key []byte) []byte {
		return bytes.ReplaceAll(key, []byte(`"`), nil)
	})
}
