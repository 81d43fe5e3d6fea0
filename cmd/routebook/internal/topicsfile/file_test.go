package topicsfile

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEditsSurviveEveryWayOfSaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = time.Second
		dir := t.TempDir()
		path, other := filepath.Join(dir, "topics"), filepath.Join(dir, "other")
		write := func(path, content string) error { return os.WriteFile(path, []byte(content), 0o600) }
		if err := write(path, "first"); err != nil {
			t.Fatal(err)
		}
		file, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		next, stop := iter.Pull2(file.Edits(ctx, interval))
		defer stop()

		// finishLater completes a save between the next look at the file and the one after.
		finishLater := func(content string) error {
			time.AfterFunc(interval*3/2, func() {
				if err := write(path, content); err != nil {
					t.Error(err)
				}
			})
			return nil
		}
		for _, step := range []struct {
			name string
			save func() error
			want string
		}{
			{"in place, same size", func() error { return write(path, "again") }, "again:8"},
			{"by rename", func() error { return errors.Join(write(other, "renamed"), os.Rename(other, path)) }, "renamed:8"},
			{"briefly missing", func() error { return errors.Join(os.Remove(path), finishLater("back")) }, "back:8"},
			{"briefly cut short", func() error { return errors.Join(write(path, "who"), finishLater("whole")) }, "whole:8"},
			{"left empty", func() error { return write(path, "") }, "the file is empty"},
			{"left missing", func() error { return os.Remove(path) }, "open " + path},
			{"as a symlink", func() error { return errors.Join(write(other, "linked"), os.Symlink(other, path)) }, "linked:8"},
			{"by symlink swap", func() error {
				return errors.Join(write(other+"2", "swapped"), os.Symlink(other+"2", path+"~"), os.Rename(path+"~", path))
			}, "swapped:8"},
			{"with a mistake", func() error { return write(path, "fine\nbad:") }, path + ": line 2"},
			{"mended", func() error { return write(path, "fine") }, "fine:8"},
		} {
			if err := step.save(); err != nil {
				t.Fatal(err)
			}
			topics, err, _ := next()
			got := describe(topics)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, step.want) {
				t.Fatalf("saved %s: got %q, want %q", step.name, got, step.want)
			}
		}
		if topics, err, ok := next(); ok {
			t.Errorf("an untouched file yielded %v, %v", topics, err)
		}
	})
}
