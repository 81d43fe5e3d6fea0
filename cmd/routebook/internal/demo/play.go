package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/routebook/routebook/client"
	"github.com/routebook/routebook/cmd/routebook/internal/output"
)

const shownTopic = "orders"

// play starts the fleet, then fails one group over for as long as ctx lasts.
// Every route that it shows has come through a watch.
func play(ctx context.Context, nodes client.Config, pause time.Duration, out io.Writer) error {
	f := &fleet{nodes: nodes, brokers: map[string]*client.Announcer{}}
	defer f.stopAll()
	for _, g := range groups() {
		if err := cmp.Or(f.start(ctx, g, g.master, 0, 0), f.start(ctx, g, g.slave, 1, 0)); err != nil {
			return err
		}
	}
	routes, err := client.Watch(nodes, client.Selection{Topics: []string{shownTopic}})
	if err != nil {
		return err
	}
	defer routes.Close()

	s := &stage{routes: routes, pause: pause, out: out}
	g := groups()[0]
	err = s.step(ctx, "The fleet is up. This is the route of "+shownTopic+".", func() error { return nil })
	for epoch := int64(1); err == nil; epoch++ {
		err = failOver(ctx, s, f, g, epoch)
		g.master, g.slave = g.slave, g.master
	}
	return err
}

func failOver(ctx context.Context, s *stage, f *fleet, g group, epoch int64) error {
	caption := fmt.Sprintf("The master of %s, %s, fails. The group is read-only at once.", g.name, g.master)
	if err := s.step(ctx, caption, func() error { f.stop(g.master); return nil }); err != nil {
		return err
	}
	elected := client.Role{BrokerID: new(int64(0)), StateVersion: epoch}
	caption = fmt.Sprintf("Its slave, %s, is elected in epoch %d. Writes go there now.", g.slave, epoch)
	if err := s.step(ctx, caption, func() error { return f.brokers[g.slave].SetRole(elected) }); err != nil {
		return err
	}
	caption = fmt.Sprintf("%s comes back as a slave.", g.master)
	return s.step(ctx, caption, func() error { return f.start(ctx, g, g.master, 1, epoch) })
}

// A stage shows what each step does to the route.
type stage struct {
	routes *client.RouteCache
	pause  time.Duration
	out    io.Writer
	shown  string // the etag of the route last shown
}

func (s *stage) step(ctx context.Context, caption string, act func() error) error {
	fmt.Fprintf(s.out, "\n%s  %s\n", time.Now().Format(time.TimeOnly), caption)
	if err := act(); err != nil {
		return err
	}
	for change := range s.routes.Changes(ctx) {
		if len(change.Routes) > 0 && change.Routes[0].GetEtag() != s.shown {
			s.shown = change.Routes[0].GetEtag()
			if err := output.Route(s.out, change.Routes[0]); err != nil {
				return err
			}
			break
		}
	}
	select {
	case <-time.After(s.pause):
	case <-ctx.Done():
	}
	return ctx.Err()
}
