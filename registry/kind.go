package registry

import "strings"

// TopicKind is what a topic is for, by RocketMQ's naming conventions.
type TopicKind int

// The kinds of topic. The zero value matches any kind in a filter.
const (
	KindUser TopicKind = iota + 1
	KindRetry
	KindDeadLetter
	// KindSystem is built into a broker, or named after a cluster or a group.
	KindSystem
)

var builtInTopics = map[string]bool{
	"TBW102":                      true,
	"SELF_TEST_TOPIC":             true,
	"BenchmarkTest":               true,
	"OFFSET_MOVED_EVENT":          true,
	"SCHEDULE_TOPIC_XXXX":         true,
	"TRANS_CHECK_MAX_TIME_TOPIC":  true,
	"DefaultHeartBeatSyncerTopic": true,
}

const replyTopicSuffix = "_REPLY_TOPIC"

// Kind classifies a topic by its name.
func (s *State) Kind(topic string) TopicKind {
	switch {
	case strings.HasPrefix(topic, "%RETRY%"):
		return KindRetry
	case strings.HasPrefix(topic, "%DLQ%"):
		return KindDeadLetter
	case builtInTopics[topic], strings.HasPrefix(topic, "rmq_sys_"), strings.HasPrefix(topic, "RMQ_SYS_"),
		s.HasCluster(strings.TrimSuffix(topic, replyTopicSuffix)), s.Group(topic) != nil:
		return KindSystem
	}
	return KindUser
}
