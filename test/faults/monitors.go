//go:build linux

package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	pb "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/test/faults/history"
)

const (
	stallTick = 10 * time.Millisecond
	// queueTick is how often the kernel is asked how long each process has waited for a core.
	queueTick = 100 * time.Millisecond
	// leastStall is the shortest delay that is recorded.
	leastStall = 2 * time.Millisecond
	// maxStretch keeps a fault shorter than the 30 s for which the SDK awaits a registration's ack.
	maxStretch = 6
)

// measureStalls records when the harness woke late, and how long each process waited for a core.
func (f *fleet) measureStalls(ctx context.Context) {
	f.monitors.Go(func() {
		for due := now() + stallTick; sleep(ctx, stallTick); due = now() + stallTick {
			f.noteStall(history.Harness, since(due))
		}
	})
	readings := map[string]map[string]time.Duration{}
	read := func(subject string, pid int) {
		last, longest := readings[subject], time.Duration(0)
		readings[subject] = timeQueued(pid)
		// Threads wait side by side, so their sum would excuse more time than has passed.
		for thread, waited := range readings[subject] {
			longest = max(longest, waited-last[thread])
		}
		end := now()
		f.noteStall(subject, history.Span{Start: end - longest, End: end})
	}
	for sleep(ctx, queueTick) {
		read(history.Harness, os.Getpid())
		for _, m := range f.members() {
			read(m.name, m.current.Load().Pid())
		}
	}
}

func (f *fleet) noteStall(subject string, s history.Span) {
	if s.End-s.Start >= leastStall {
		record(&f.recorder, &f.round.Stalls, history.Stall{Subject: subject, Span: s})
	}
}

// sleepRunning waits for d of running time, so that a busy machine still gives the checks
// something to judge.
func (f *fleet) sleepRunning(ctx context.Context, d time.Duration, subjects ...string) {
	ctx, cancel := context.WithTimeout(ctx, maxStretch*d)
	defer cancel()
	for start, left := now(), d; left > 0 && sleep(ctx, left); {
		f.mu.Lock()
		left = d - since(start).Running(f.round.Stalls, subjects...)
		f.mu.Unlock()
	}
}

// timeQueued says how long each of a process's threads has been ready to run and not running.
func timeQueued(pid int) map[string]time.Duration {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	waits := map[string]time.Duration{}
	for _, thread := range threads {
		waits[thread] = time.Duration(secondNumber(thread + "/schedstat"))
	}
	return waits
}

func residentBytes(pid int) int {
	return int(secondNumber(fmt.Sprintf("/proc/%d/statm", pid))) * os.Getpagesize()
}

// secondNumber is 0 if the file has gone with its process.
func secondNumber(path string) (second int64) {
	text, _ := os.ReadFile(path)
	_, _ = fmt.Sscan(string(text), new(int64), &second)
	return second
}

var stallLength = regexp.MustCompile(`did not run for (\S+),`)

// followEvents records the node's own word on its stalls and removals.
func (f *fleet) followEvents(ctx context.Context, n *node) {
	for request := (&pb.WatchEventsRequest{}); sleep(ctx, pollPeriod); {
		stream, err := n.admin().WatchEvents(ctx, request)
		for err == nil {
			var response *pb.WatchEventsResponse
			if response, err = stream.Recv(); err == nil {
				request = &pb.WatchEventsRequest{AfterId: response.GetLastId()}
			}
			for _, event := range response.GetEvents() {
				f.noteEvent(n, event)
			}
		}
	}
}

func (f *fleet) noteEvent(n *node, event *pb.Event) {
	// The order of the two readings dates the event no later than it was.
	at := now()
	at -= time.Since(event.GetTime().AsTime())
	switch event.GetKind() {
	case pb.EventKind_EVENT_KIND_LEFT:
		name, _, _ := strings.Cut(event.GetBrokerName(), "-")
		record(&f.recorder, &f.round.Removals, history.Removal{Broker: name, Node: n.name, Message: event.GetMessage(), Span: since(at)})
	case pb.EventKind_EVENT_KIND_STALLED:
		var length time.Duration
		if match := stallLength.FindStringSubmatch(event.GetMessage()); match != nil {
			length, _ = time.ParseDuration(match[1]) // A stall of no length still counts as one.
		}
		record(&f.recorder, &f.round.Stalls, history.Stall{Subject: n.name, Span: history.Span{Start: at - length, End: at}, Reported: true})
	default:
	}
}
