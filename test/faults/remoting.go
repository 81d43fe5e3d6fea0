//go:build linux

package faults

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/routebook/routebook/internal/wire"
	"github.com/routebook/routebook/test/faults/history"
)

// remotingAnnouncer sends its whole table to each node again and again, as a stock broker does.
type remotingAnnouncer struct {
	spec    brokerSpec
	version atomic.Uint32
}

func announceByRemoting(spec brokerSpec) *remotingAnnouncer {
	a := &remotingAnnouncer{spec: spec}
	a.version.Store(spec.Version)
	for address, node := range spec.Nodes {
		go func() {
			for ctx := context.Background(); ; sleep(ctx, changePeriod) {
				slog.Warn("not registered; retrying", "node", node, "error", a.register(ctx, address, node))
			}
		}()
	}
	return a
}

func (a *remotingAnnouncer) declare(version uint32) error { a.version.Store(version); return nil }
func (a *remotingAnnouncer) move() (string, error)        { return a.spec.Group(0), nil }

// Close leaves it to the process's exit to close the connections.
func (a *remotingAnnouncer) Close() {}

// register never gives up on a call, which could then land after a later one.
func (a *remotingAnnouncer) register(ctx context.Context, address, node string) error {
	conn, err := wire.Dial(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	for ; ; sleep(ctx, changePeriod) {
		start, version := now(), a.version.Load()
		reply, err := conn.Call(ctx, a.registration(version))
		if err != nil {
			return err
		}
		if reply.Code != wire.Success {
			return fmt.Errorf("code %d: %s", reply.Code, reply.Remark)
		}
		brokerReport{Exchange: &history.Exchange{Broker: a.spec.Name, Node: node, Span: since(start), Version: version}}.print()
	}
}

func (a *remotingAnnouncer) registration(version uint32) wire.Frame {
	var topics []string
	for _, name := range a.spec.Topics(version) {
		topics = append(topics, fmt.Sprintf(`%[1]q:{"perm":6,"readQueueNums":4,"topicName":%[1]q,"topicSysFlag":%d,"writeQueueNums":4}`, name, version))
	}
	return wire.Frame{
		Header: wire.Header{Code: wire.RegisterBroker, Version: wire.Version533, Fields: wire.Fields{
			{Key: "clusterName", Value: cluster},
			{Key: "brokerName", Value: a.spec.Group(0)},
			{Key: "brokerId", Value: "0"},
			{Key: "brokerAddr", Value: a.spec.Address},
			{Key: "heartbeatTimeoutMillis", Value: strconv.FormatInt(brokerTimeout.Milliseconds(), 10)},
		}},
		Body: fmt.Appendf(nil, `{"topicConfigSerializeWrapper":{"dataVersion":{"counter":%d,"timestamp":1},"topicConfigTable":{%s}}}`,
			version, strings.Join(topics, ",")),
	}
}

func routeQuery(topic string) wire.Frame {
	return wire.Frame{Header: wire.Header{Code: wire.GetRoute, Version: wire.Version533, Fields: wire.Fields{{Key: "topic", Value: topic}}}}
}

// queryByRemoting asks for the shared topic.
func queryByRemoting(ctx context.Context, conn *wire.Client) (history.View, error) {
	reply, err := conn.Call(ctx, routeQuery(history.SharedTopic))
	if err != nil || reply.Code == wire.TopicNotExist {
		return nil, err
	}
	var route struct {
		QueueDatas []struct {
			BrokerName   string
			TopicSysFlag uint32
		}
	}
	if err := wire.Unmarshal(reply.Body, &route); err != nil {
		return nil, fmt.Errorf("code %d, %q: %w", reply.Code, reply.Remark, err)
	}
	view := history.View{}
	for _, q := range route.QueueDatas {
		view.Add(history.SharedTopic, q.BrokerName, q.TopicSysFlag)
	}
	return view, nil
}
