package history

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Every topic of a broker carries its table's version as its sys_flag. Each version hosts the
// shared topic and another choice of the broker's own slots, so any mix of two versions shows.
const (
	FleetPrefix = "fleet."
	SharedTopic = FleetPrefix + "shared"
	// Slots is the number of topics that a broker chooses from.
	Slots = 8
)

// SlotTopic names one of a broker's own topics.
func SlotTopic(broker string, slot int) string {
	return FleetPrefix + broker + "." + strconv.Itoa(slot)
}

// Topics returns, in order, what the broker hosts at a version.
func (b Broker) Topics(version uint32) []string {
	if b.Remoting {
		version = 0 // Its tables merge, so it cannot drop a topic.
	}
	topics := []string{SharedTopic}
	for i := range Slots / 2 {
		topics = append(topics, SlotTopic(b.Name, (int(version)+i)%Slots))
	}
	slices.Sort(topics)
	return topics
}

// Group names one of the two groups that the broker moves between.
func (b Broker) Group(moves int) string { return b.Name + "-" + strconv.Itoa(moves%2) }

// Whole is what a reader should see of the broker.
func (b Broker) Whole(group string, version uint32) Share {
	return Share{Topics: b.Topics(version), Groups: []string{group}, Versions: []uint32{version}}
}

// View is the fleet's routes by broker. A broker that is in no route has no entry.
type View map[string]Share

// Share is all that a reply says of one broker. Each list is sorted, without repeats.
type Share struct {
	Topics, Groups []string
	Versions       []uint32
}

// Version is the oldest that shows.
func (s Share) Version() uint32 { return s.Versions[0] }

// Add notes that a group has queues of a topic.
func (v View) Add(topic, group string, version uint32) {
	broker, _, _ := strings.Cut(group, "-")
	s := v[broker]
	v[broker] = Share{Topics: with(s.Topics, topic), Groups: with(s.Groups, group), Versions: with(s.Versions, version)}
}

// Equal reports whether two views show the same.
func (v View) Equal(other View) bool {
	return maps.EqualFunc(v, other, func(a, b Share) bool {
		return slices.Equal(a.Topics, b.Topics) && slices.Equal(a.Groups, b.Groups) && slices.Equal(a.Versions, b.Versions)
	})
}

func with[T string | uint32](sorted []T, item T) []T {
	at, found := slices.BinarySearch(sorted, item)
	if found {
		return sorted
	}
	return slices.Insert(sorted, at, item)
}
