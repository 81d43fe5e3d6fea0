package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

var notAWord = regexp.MustCompile(`\W+`)

// profiled runs work and, with -profile, keeps what routebook did meanwhile. A CPU profile
// comes in pieces of one second, which `go tool pprof FILE...` merges.
func (b *bench) profiled(ctx context.Context, s *server, label string, work func() error) error {
	if s.pprof == "" {
		return work()
	}
	keep := func(query string) error {
		profile, err := httpGet(ctx, "http://"+s.pprof+"/debug/pprof/"+query)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s-%s-%s-%s.pprof", b.Name, notAWord.ReplaceAllString(label, "-"), b.profile, time.Now().Format("150405.000"))
		return os.WriteFile(filepath.Join(b.out, name), profile, 0o644)
	}
	if b.profile == "heap" {
		return errors.Join(work(), keep("heap?gc=1"))
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	var err error
	for len(done) == 0 && err == nil {
		err = keep("profile?seconds=1")
	}
	return errors.Join(<-done, err)
}

func httpGet(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
