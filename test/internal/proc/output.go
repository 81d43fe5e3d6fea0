package proc

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
)

// ErrEnded says that a process ended before it printed the awaited line.
var ErrEnded = errors.New("the process ended")

// Output keeps everything that a process has written to one stream.
type Output struct {
	mu      sync.Mutex
	text    []byte
	next    int // the offset of the first line that WaitFor has not seen
	ended   bool
	changed chan struct{} // closed and replaced on each change
}

func newOutput() *Output { return &Output{changed: make(chan struct{})} }

// Write never blocks, so an unread stream cannot stall its process.
func (o *Output) Write(data []byte) (int, error) {
	o.update(func() { o.text = append(o.text, data...) })
	return len(data), nil
}

func (o *Output) end() { o.update(func() { o.ended = true }) }

func (o *Output) update(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
	close(o.changed)
	o.changed = make(chan struct{})
}

// String returns all the output so far, whatever WaitFor has consumed.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}

// WaitFor consumes lines until one matches, and returns that one without its newline.
// The next call goes on from there.
func (o *Output) WaitFor(ctx context.Context, matches func(line string) bool) (string, error) {
	for {
		line, err := o.nextLine(ctx)
		if err != nil || matches(line) {
			return line, err
		}
	}
}

func (o *Output) nextLine(ctx context.Context) (string, error) {
	for {
		o.mu.Lock()
		line, _, whole := bytes.Cut(o.text[o.next:], []byte("\n"))
		if whole {
			o.next += len(line) + 1
		}
		ended, changed := o.ended, o.changed
		o.mu.Unlock()
		switch {
		case whole:
			return string(line), nil
		case ended:
			return "", ErrEnded
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// Containing matches a line that holds every one of parts.
func Containing(parts ...string) func(line string) bool {
	return func(line string) bool {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				return false
			}
		}
		return true
	}
}
