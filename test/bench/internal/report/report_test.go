package report

import (
	"encoding/xml"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestStatistics(t *testing.T) {
	var hundred Samples
	for i := range 100 {
		hundred = append(hundred, float64(100-i))
	}
	for name, pair := range map[string][2]float64{
		"odd median":  {Samples{9, 1, 2}.Median(), 2},
		"even median": {hundred.Median(), 50.5},
		"p50":         {hundred.Percentile(50), 50},
		"p99":         {hundred.Percentile(99), 99},
		"p99 of two":  {Samples{7, 3}.Percentile(99), 7},
		"slope":       {hundred.Slope(), -1},
		"flat slope":  {Samples{5, 6, 5}.Slope(), 0},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestRatiosPairTheRuns(t *testing.T) {
	for _, c := range []struct{ divisors, want Samples }{{Samples{2, 32}, Samples{1, 0.25}}, {Samples{4}, Samples{0.5, 2}}, {nil, nil}} {
		if got := (Samples{2, 8}).Over(c.divisors); !slices.Equal(got, c.want) {
			t.Errorf("over %v: got %v, want %v", c.divisors, got, c.want)
		}
	}
}

func sampleResults() *Results {
	row := &Row{Name: "query", Title: "Query <1>", Checks: []Check{
		{Label: "at the limit", Samples: Samples{1}, Limit: 1},
		{Label: "not below", Samples: Samples{1}, Limit: 1, Below: true},
		{Label: "no peer", Limit: 1},
	}}
	for _, value := range []float64{12.345, 10, 1234.6} {
		row.Add("small", "routebook", "CPU", value)
	}
	row.Add("small", "peer", "RSS", 7)
	return &Results{Rows: []*Row{row}}
}

func TestMarkdownShowsVerdictsAndSpread(t *testing.T) {
	text := sampleResults().Markdown()
	for _, want := range []string{
		"| at the limit | 1 | ≤ 1 | met |", "| not below | 1 | < 1 | missed |", "| no peer |  | ≤ 1 | not measured |",
		"| small | routebook | 12.3 (10–1235) |  |", "| small | peer |  | 7 |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestChartIsXMLWithABarForEachMeasuredRatio(t *testing.T) {
	var svg struct {
		Rects []struct {
			Class string `xml:"class,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(sampleResults().Chart()), &svg); err != nil {
		t.Fatal(err)
	}
	if len(svg.Rects) != 3 || svg.Rects[1].Class != "met" || svg.Rects[2].Class != "missed" {
		t.Fatalf("got %v, want the paper, a met bar and a missed one", svg.Rects)
	}
}

func TestSpliceReplacesOnlyTheMarkedSection(t *testing.T) {
	got, err := Splice("a\n"+beginMark+"\nold\n"+endMark+"\nz\n", "new\n")
	if want := "a\n" + beginMark + "\n\nnew\n\n" + endMark + "\nz\n"; err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	if _, err := Splice(endMark+beginMark, "new"); err == nil {
		t.Fatal("marks in the wrong order were accepted")
	}
}

func TestAPartialRunMergesIntoSavedResults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	saved := sampleResults()
	saved.Put(&Row{Name: "soak", Title: "old"})
	if err := saved.Save(path); err != nil {
		t.Fatal(err)
	}
	merged, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	merged.Put(&Row{Name: "soak", Title: "new"})
	if len(merged.Rows) != 2 || len(merged.Rows[0].Samples("small", "routebook", "CPU")) != 3 || merged.Rows[1].Title != "new" {
		t.Fatalf("got:\n%s", merged.Markdown())
	}
}
