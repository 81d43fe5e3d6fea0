package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/routebook/routebook/test/bench/internal/report"
)

const (
	resultsFile = "results.json"
	pageFile    = "performance.md"
	chartFile   = "performance.svg"
)

// publish writes the tables and the chart to the output folder and, if asked, to docs/.
func publish(results *report.Results, o *options) error {
	if len(results.Rows) == 0 {
		return errors.New("there are no results to write")
	}
	section := "![Each ratio against its target](" + chartFile + ")\n\n" + results.Markdown()
	if err := writePage(o.out, section, results.Chart()); err != nil || !o.docs {
		return err
	}
	path := filepath.Join("docs", pageFile)
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, err := report.Splice(string(old), section)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return writePage("docs", page, results.Chart())
}

func writePage(dir, page, chart string) error {
	log.Printf("writing %s and %s in %s", pageFile, chartFile, dir)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, pageFile), []byte(page), 0o644),
		os.WriteFile(filepath.Join(dir, chartFile), []byte(chart), 0o644))
}
