// Package report holds a benchmark's figures, and renders them as Markdown and SVG.
package report

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

const formatVersion = 1

// Results is what results.json holds.
type Results struct {
	Version int    `json:"version"`
	Rows    []*Row `json:"rows"`
}

// Row is one kind of work. All its figures come from one invocation.
type Row struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Setting says when, where and with which flags it was measured.
	Setting string   `json:"setting"`
	Notes   []string `json:"notes,omitempty"`
	Figures []Figure `json:"figures"`
	Checks  []Check  `json:"checks"`
}

// Figure is one metric of one server in one case.
type Figure struct {
	Case    string  `json:"case"`
	Server  string  `json:"server"`
	Metric  string  `json:"metric"`
	Samples Samples `json:"samples"`
}

// Check holds a ratio or a count against its target. With no samples, it was not measured.
type Check struct {
	Label   string  `json:"label"`
	Samples Samples `json:"samples"`
	Limit   float64 `json:"limit"`
	// Below makes the limit itself a miss.
	Below bool `json:"below,omitempty"`
}

// Verdict is "met", "missed" or "not measured".
func (c Check) Verdict() string {
	if len(c.Samples) == 0 {
		return "not measured"
	}
	if median := c.Samples.Median(); median < c.Limit || median == c.Limit && !c.Below {
		return "met"
	}
	return "missed"
}

func (r *Row) find(kase, server, metric string) int {
	return slices.IndexFunc(r.Figures, func(f Figure) bool { return f.Case == kase && f.Server == server && f.Metric == metric })
}

// Add records one run's value.
func (r *Row) Add(kase, server, metric string, value float64) {
	if i := r.find(kase, server, metric); i >= 0 {
		r.Figures[i].Samples = append(r.Figures[i].Samples, value)
		return
	}
	r.Figures = append(r.Figures, Figure{kase, server, metric, Samples{value}})
}

// Samples returns what Add recorded, if anything.
func (r *Row) Samples(kase, server, metric string) Samples {
	if i := r.find(kase, server, metric); i >= 0 {
		return r.Figures[i].Samples
	}
	return nil
}

// Notef adds a sentence for the reader, unless it is there already.
func (r *Row) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// Put replaces the row of the same name, or adds one at the end.
func (r *Results) Put(row *Row) {
	if i := slices.IndexFunc(r.Rows, func(old *Row) bool { return old.Name == row.Name }); i >= 0 {
		r.Rows[i] = row
		return
	}
	r.Rows = append(r.Rows, row)
}

// Load reads what Save wrote.
func Load(path string) (r Results, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	if r.Version != formatVersion {
		return r, fmt.Errorf("%s has format version %d, and this benchmark reads %d", path, r.Version, formatVersion)
	}
	return r, nil
}

// Save writes the results as JSON.
func (r *Results) Save(path string) error {
	r.Version = formatVersion
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}
