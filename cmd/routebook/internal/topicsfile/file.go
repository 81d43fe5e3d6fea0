package topicsfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
)

var errEmpty = errors.New("the file is empty, as if half saved; to declare no topics, leave a # comment in it")

// A File is a topics file that has been read once.
type File struct {
	path    string
	content []byte
	topics  []*routebookv1.TopicConfig
}

// Read parses the file at path. An empty file is an error: it is what a failed export leaves.
func Read(path string) (*File, error) {
	r := read(path)
	topics, err := r.parse(path)
	if err != nil {
		return nil, err
	}
	return &File{path: path, content: r.content, topics: topics}, nil
}

// Topics returns what the file held when it was read.
func (f *File) Topics() []*routebookv1.TopicConfig { return f.topics }

// Edits yields the topics, or what is wrong with them, each time the file has
// changed and then stayed the same for interval. It ends with ctx, or at once
// for a pipe, which cannot be read twice.
//
// It compares content rather than listening for file events, so renames,
// symlink swaps and network mounts need no cases of their own.
func (f *File) Edits(ctx context.Context, interval time.Duration) iter.Seq2[[]*routebookv1.TopicConfig, error] {
	return func(yield func([]*routebookv1.TopicConfig, error) bool) {
		if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
			return
		}
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		reported := reading{content: f.content}
		previous := reported
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			now := read(f.path)
			if now.equal(previous) && !now.equal(reported) {
				reported = now
				if !yield(now.parse(f.path)) {
					return
				}
			}
			previous = now
		}
	}
}

// A reading is the result of one look at the file.
type reading struct {
	content []byte
	err     error
}

func (r reading) equal(other reading) bool {
	return bytes.Equal(r.content, other.content) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

func read(path string) reading {
	content, err := os.ReadFile(path)
	return reading{content, err}
}

func (r reading) parse(path string) ([]*routebookv1.TopicConfig, error) {
	if r.err != nil {
		return nil, r.err
	}
	if len(r.content) == 0 {
		return nil, fmt.Errorf("%s: %w", path, errEmpty)
	}
	topics, err := Parse(r.content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return topics, nil
}
