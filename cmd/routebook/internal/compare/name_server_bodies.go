package compare

import (
	"encoding/json"
	"maps"
	"slices"

	pb "github.com/routebook/routebook/gen/routebook/v1"
)

type clusterInfo struct {
	BrokerAddrTable map[string]struct {
		Cluster     string
		BrokerAddrs map[int64]string
	}
}

func (c clusterInfo) groups() (groups []*pb.BrokerGroup) {
	for name, data := range c.BrokerAddrTable {
		group := &pb.BrokerGroup{Cluster: data.Cluster, BrokerName: name}
		for _, id := range slices.Sorted(maps.Keys(data.BrokerAddrs)) {
			group.Members = append(group.Members, &pb.Member{BrokerId: id, Address: data.BrokerAddrs[id]})
		}
		// A refused registration leaves an empty group behind in NameServer.
		if len(group.Members) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

type routeData struct {
	OrderTopicConf string
	QueueDatas     []struct {
		BrokerName                                        string
		ReadQueueNums, WriteQueueNums, Perm, TopicSysFlag int32
	}
	TopicQueueMappingByBroker map[string]struct {
		Scope       string
		TotalQueues int32
		// A large epoch comes in quotes.
		Epoch     json.Number
		Dirty     bool
		CurrIDMap map[int32]int32
	}
}

func (r routeData) route(topic string) *pb.Route {
	route := &pb.Route{Topic: topic, OrderConf: r.OrderTopicConf}
	for _, q := range r.QueueDatas {
		queues := &pb.QueueData{
			BrokerName: q.BrokerName, ReadQueues: uint32(q.ReadQueueNums), WriteQueues: uint32(q.WriteQueueNums),
			Perm: uint32(q.Perm), SysFlag: uint32(q.TopicSysFlag),
		}
		if m, static := r.TopicQueueMappingByBroker[q.BrokerName]; static {
			epoch, _ := m.Epoch.Int64() // An absent one is 0.
			queues.Mapping = &pb.StaticMapping{Scope: m.Scope, TotalQueues: uint32(m.TotalQueues), Epoch: epoch, Dirty: m.Dirty, QueueIds: m.CurrIDMap}
		}
		route.Queues = append(route.Queues, queues)
	}
	return route
}
