package store

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/routebook/routebook/registry"
)

// The types here are the stored format. They are apart from the registry's, so that a change there
// cannot alter it unnoticed.

// instant is Unix seconds and nanoseconds. Unlike RFC 3339, it holds any time that a broker may claim.
type instant [2]int64

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }
func (i instant) time() time.Time   { return time.Unix(i[0], i[1]) }

type drainRecord struct {
	Reason       string  `json:"reason,omitempty"`
	UntilRestart bool    `json:"until_restart,omitempty"`
	By           string  `json:"by,omitempty"`
	Time         instant `json:"time"`
}

func drainRecordOf(d registry.Drain) drainRecord {
	return drainRecord{Reason: d.Reason, UntilRestart: d.UntilRestart, By: d.By, Time: instantOf(d.Time)}
}

func (r drainRecord) drain(name string) registry.Drain {
	return registry.Drain{Name: name, Reason: r.Reason, UntilRestart: r.UntilRestart, By: r.By, Time: r.Time.time()}
}

const digestSize = len(registry.Digest{})

type groupRecord struct {
	Members []memberRecord `json:"members"`
	// Chunks holds the digests of the table's chunks, end to end.
	Chunks []byte `json:"chunks"`
}

func groupRecordOf(g registry.GroupSnapshot) groupRecord {
	var record groupRecord
	for _, m := range g.Members {
		record.Members = append(record.Members, memberRecordOf(m))
	}
	for _, chunk := range g.Topics.Chunks() {
		digest := chunk.Digest()
		record.Chunks = append(record.Chunks, digest[:]...)
	}
	return record
}

func decodeGroup(payload []byte) (record groupRecord, err error) {
	if err = json.Unmarshal(payload, &record); err == nil && len(record.Chunks)%digestSize != 0 {
		err = errors.New("a group's list of chunks is cut short")
	}
	return record, err
}

func (r groupRecord) digests(yield func(registry.Digest) bool) {
	for digest := range slices.Chunk(r.Chunks, digestSize) {
		if !yield(registry.Digest(digest)) {
			return
		}
	}
}

type memberRecord struct {
	Cluster        string        `json:"cluster"`
	ID             int64         `json:"id"`
	Address        string        `json:"address"`
	HAAddress      string        `json:"ha_address,omitempty"`
	Zone           string        `json:"zone,omitempty"`
	FilterServers  []string      `json:"filter_servers,omitempty"`
	CanActAsMaster bool          `json:"can_act_as_master,omitempty"`
	SuppliesTopics bool          `json:"supplies_topics,omitempty"`
	Version        string        `json:"version,omitempty"`
	Counter        int64         `json:"counter,omitempty"`
	TimestampMS    int64         `json:"timestamp_ms,omitempty"`
	StateVersion   int64         `json:"state_version,omitempty"`
	Timeout        time.Duration `json:"timeout_ns"`
	RegisteredAt   instant       `json:"registered_at"`
	ClaimedAt      instant       `json:"claimed_at"`
	ClaimGiven     bool          `json:"claim_given,omitempty"`
}

func memberRecordOf(m registry.MemberSnapshot) memberRecord {
	b, v := m.Broker, m.DataVersion
	return memberRecord{
		Cluster: b.Cluster, ID: b.ID, Address: b.Address, HAAddress: b.HAAddress, Zone: b.Zone, FilterServers: b.FilterServers,
		CanActAsMaster: b.CanActAsMaster, SuppliesTopics: b.SuppliesTopics, Version: b.Version,
		Counter: v.Counter, TimestampMS: v.TimestampMS, StateVersion: v.StateVersion,
		Timeout: m.Timeout, RegisteredAt: instantOf(m.RegisteredAt), ClaimedAt: instantOf(m.ClaimedAt), ClaimGiven: m.ClaimGiven,
	}
}

func (r memberRecord) member(group string) registry.MemberSnapshot {
	return registry.MemberSnapshot{
		Broker: registry.Broker{
			Cluster: r.Cluster, Name: group, ID: r.ID, Address: r.Address, HAAddress: r.HAAddress, Zone: r.Zone,
			FilterServers: r.FilterServers, CanActAsMaster: r.CanActAsMaster, SuppliesTopics: r.SuppliesTopics, Version: r.Version,
		},
		DataVersion: registry.DataVersion{Counter: r.Counter, TimestampMS: r.TimestampMS, StateVersion: r.StateVersion},
		Timeout:     r.Timeout, RegisteredAt: r.RegisteredAt.time(), ClaimedAt: r.ClaimedAt.time(), ClaimGiven: r.ClaimGiven,
	}
}

// topicRecord has short names, since a file may hold millions.
type topicRecord struct {
	Name    string         `json:"n"`
	Read    uint32         `json:"r"`
	Write   uint32         `json:"w"`
	Perm    uint32         `json:"p"`
	SysFlag uint32         `json:"f,omitempty"`
	Mapping *mappingRecord `json:"m,omitempty"`
}

type mappingRecord struct {
	Scope       string          `json:"scope"`
	TotalQueues uint32          `json:"total_queues"`
	Epoch       int64           `json:"epoch"`
	Dirty       bool            `json:"dirty,omitempty"`
	QueueIDs    map[int32]int32 `json:"queue_ids"`
}

func chunkRecordOf(chunk *registry.Chunk) []topicRecord {
	topics := chunk.Topics()
	records := make([]topicRecord, len(topics))
	for i, t := range topics {
		records[i] = topicRecord{t.Name, t.Read, t.Write, t.Perm, t.SysFlag, (*mappingRecord)(t.Mapping)}
	}
	return records
}

func decodeChunk(payload []byte) ([]registry.Topic, error) {
	var records []topicRecord
	if err := json.Unmarshal(payload, &records); err != nil {
		return nil, err
	}
	topics := make([]registry.Topic, len(records))
	for i, r := range records {
		topics[i] = registry.Topic{Name: r.Name, Queues: registry.Queues{
			Read: r.Read, Write: r.Write, Perm: r.Perm, SysFlag: r.SysFlag, Mapping: (*registry.StaticMapping)(r.Mapping),
		}}
	}
	return topics, nil
}
