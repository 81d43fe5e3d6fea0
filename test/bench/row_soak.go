package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/routebook/routebook/test/bench/internal/load"
	"github.com/routebook/routebook/test/bench/internal/report"
)

const (
	// soakTimeout is a stream's default.
	soakTimeout = 5 * time.Second
	soakSamples = 60
)

// soakCounts is what the brokers and watchers saw.
type soakCounts struct{ pings, brokersLost, watcherAlarms atomic.Int64 }

func soakRow(ctx context.Context, b *bench) error {
	size := b.scaled(10_000)
	kase := fmt.Sprintf("%d brokers and watchers", size)
	b.Notef("For %s, each broker pings every second under a timeout of %s, and its topic has a watcher.", b.soak, soakTimeout)
	return b.within(ctx, func(ctx context.Context, s *scope) error {
		node, err := s.startRoutebook(ctx)
		if err != nil {
			return err
		}
		counts := new(soakCounts)
		if err := counts.start(ctx, node, size); err != nil {
			return err
		}
		return b.profiled(ctx, node, "soak", func() error { return b.measureSoak(ctx, kase, node, counts) })
	})
}

func (c *soakCounts) start(ctx context.Context, node *server, size int) error {
	f := fleet{name: "soak"}
	_, err := openStreams(ctx, node, size, func(conn *grpc.ClientConn, i int) (heartbeat, error) {
		broker, err := f.announce(ctx, conn, i, i, i+1, soakTimeout)
		if err == nil {
			go c.keepPinging(ctx, broker)
		}
		return broker, err
	})
	if err != nil {
		return err
	}
	watchers, err := openStreams(ctx, node, size, func(conn *grpc.ClientConn, i int) (grpc.ClientStream, error) {
		return watchRoute(ctx, conn, f.topic(i))
	})
	if err != nil {
		return err
	}
	for _, watcher := range watchers {
		go func() {
			_ = follow(watcher, func([]byte) { c.watcherAlarms.Add(1) }) // Any end is an alarm.
			c.watcherAlarms.Add(1)
		}()
	}
	return nil
}

func (c *soakCounts) keepPinging(ctx context.Context, broker heartbeat) {
	for due := time.Now().Add(rand.N(time.Second)); sleep(ctx, time.Until(due)) == nil; due = due.Add(time.Second) {
		if broker.ping() != nil {
			c.brokersLost.Add(1)
			return
		}
		c.pings.Add(1)
	}
}

func (b *bench) measureSoak(ctx context.Context, kase string, node *server, counts *soakCounts) error {
	before, err := load.CPU(node.Pid())
	if err != nil {
		return err
	}
	start, pings := time.Now(), counts.pings.Load()
	resident := make(report.Samples, soakSamples)
	for i := range resident {
		if err := sleep(ctx, b.soak/soakSamples); err != nil {
			return err
		}
		if resident[i], err = load.ResidentMiB(node.Pid()); err != nil {
			return err
		}
		if i%6 == 5 {
			b.progress("%s: %.0f MiB, %d brokers lost", time.Since(start).Round(time.Second), resident[i], counts.brokersLost.Load())
		}
	}
	elapsed := time.Since(start)
	after, cpuErr := load.CPU(node.Pid())
	removals, err := countRemovals(ctx, node)
	if err := errors.Join(cpuErr, err); err != nil {
		return err
	}
	lost, alarms := float64(counts.brokersLost.Load()), float64(counts.watcherAlarms.Load())
	// The heap grows to its working size in the first half.
	settled := resident[soakSamples/2:]
	b.Figures = append(b.Figures, report.Figure{Case: kase, Server: routebook, Metric: metricRSS, Samples: resident})
	b.Add(kase, routebook, "Second half's trend, MiB/min", settled.Slope()*soakSamples/elapsed.Minutes())
	b.Add(kase, routebook, "Pings/s", float64(counts.pings.Load()-pings)/elapsed.Seconds())
	b.Add(kase, routebook, metricBusy, 100*(after-before).Seconds()/elapsed.Seconds())
	b.atMost(0, "Brokers removed or cut off", report.Samples{max(removals, lost)})
	b.atMost(0, "Watchers woken or cut off", report.Samples{alarms})
	b.atMost(1.05, "RSS in the last quarter ÷ the third", report.Samples{settled[len(settled)/2:].Median() / settled[:len(settled)/2].Median()})
	return nil
}

var removalsInMetrics = regexp.MustCompile(`(?m)^routebook_broker_removals_total\S* (\S+)$`)

func countRemovals(ctx context.Context, node *server) (total float64, _ error) {
	metrics, err := httpGet(ctx, "http://"+node.http+"/metrics")
	if err != nil {
		return 0, err
	}
	for _, match := range removalsInMetrics.FindAllSubmatch(metrics, -1) {
		count, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}
