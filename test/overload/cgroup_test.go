//go:build overload

package overload

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// cgroup is a memory cgroup under this process's own.
type cgroup struct{ dir, peakFile string }

func newCgroup(limit int) (*cgroup, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	name := fmt.Sprint("routebook-overload-", os.Getpid())
	if v1 := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(own); v1 != nil {
		c := &cgroup{filepath.Join("/sys/fs/cgroup/memory", string(v1[1]), name), "memory.max_usage_in_bytes"}
		return c, c.create("memory.limit_in_bytes", limit, "memory.swappiness")
	}
	if v2 := regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(own); v2 != nil {
		// memory.max is there only if the parent hands the controller down.
		c := &cgroup{filepath.Join("/sys/fs/cgroup", string(v2[1]), name), "memory.peak"}
		return c, c.create("memory.max", limit, "memory.swap.max")
	}
	return nil, errors.New("this process is in no memory cgroup")
}

func (c *cgroup) create(limitFile string, limit int, swapFile string) error {
	if err := os.Mkdir(c.dir, 0o755); err != nil {
		return err
	}
	if err := c.set(limitFile, limit); err != nil {
		return errors.Join(err, c.remove())
	}
	_ = c.set(swapFile, 0) // A kernel with no swap lacks the file.
	return nil
}

func (c *cgroup) set(file string, value int) error {
	f, err := os.OpenFile(filepath.Join(c.dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strconv.Itoa(value))
	return errors.Join(err, f.Close())
}

// wrapper joins the cgroup before the node starts, so that the node sees its limit.
func (c *cgroup) wrapper() []string {
	return []string{"sh", "-ec", `echo $$ >"$0"; exec "$@"`, filepath.Join(c.dir, "cgroup.procs")}
}

// peak includes the kernel's memory and the page cache.
func (c *cgroup) peak() int { return numberIn(filepath.Join(c.dir, c.peakFile), "") }

func (c *cgroup) remove() error { return os.Remove(c.dir) }

// numberIn returns the number after a label in a file, or 0.
func numberIn(path, label string) int {
	text, _ := os.ReadFile(path)
	match := regexp.MustCompile(label + `\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(string(match[1]))
	return number
}
