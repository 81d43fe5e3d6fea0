//go:build unix

package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/routebook/routebook/test/internal/proc"
)

type alert struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func alerts(t *testing.T) (all []alert) {
	file := decode[struct{ Groups []struct{ Rules []alert } }](t, string(read(t, deployDir+"prometheus/alerts.yml")))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("no alerts were read")
	}
	return all
}

func dashboardQueries(t *testing.T) (queries []string) {
	type panel struct{ Targets []struct{ Expr string } }
	for _, panel := range decode[struct{ Panels []panel }](t, string(read(t, deployDir+"grafana/routebook.json"))).Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Fatal("no queries were read")
	}
	return queries
}

var (
	selector = regexp.MustCompile(`(\w+)\{([^}]*)\}`)
	matcher  = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"`)
	grouping = regexp.MustCompile(`\bby \(([^)]*)\)`)
	// A name that is left without these is a metric that has no selector.
	syntax = regexp.MustCompile(`\w+\(|\[[^\]]*\]|\b(and|or|unless|sum|min|max|count)\b`)
	name   = regexp.MustCompile(`[A-Za-z_]\w*`)
)

// Prometheus adds these itself.
var targetLabels = []string{"job", "instance", "namespace"}

func TestAlertsAndDashboardNameOnlyWhatANodeExports(t *testing.T) {
	exported := exportedLabels(t)
	exported["up"] = nil
	queries := dashboardQueries(t)
	for _, alert := range alerts(t) {
		queries = append(queries, alert.Expr)
	}
	for _, query := range queries {
		inQuery := slices.Clone(targetLabels)
		for _, found := range selector.FindAllStringSubmatch(query, -1) {
			labels, ok := exported[found[1]]
			if !ok {
				t.Errorf("a node does not export %s, which is in %s", found[1], query)
			}
			inQuery = append(inQuery, labels...)
			for _, match := range matcher.FindAllStringSubmatch(found[2], -1) {
				if !slices.Contains(labels, match[1]) && !slices.Contains(targetLabels, match[1]) {
					t.Errorf("%s has no label %s, which is in %s", found[1], match[1], query)
				}
			}
		}
		for _, found := range grouping.FindAllStringSubmatch(query, -1) {
			for _, label := range name.FindAllString(found[1], -1) {
				if !slices.Contains(inQuery, label) {
					t.Errorf("no metric has the label %s in %s", label, query)
				}
			}
		}
		rest := query
		for _, known := range []*regexp.Regexp{selector, grouping, syntax} {
			rest = known.ReplaceAllString(rest, " ")
		}
		if stray := name.FindString(rest); stray != "" {
			t.Errorf(`%s lacks {job="routebook"} in %s`, stray, query)
		}
	}
}

// exportedLabels returns the labels of each metric of a node that has done some work.
func exportedLabels(t *testing.T) map[string][]string {
	node, err := proc.StartNode(deadline(t), proc.NodeConfig{Binary: binary})
	must(t, err)
	t.Cleanup(func() { node.Close() })
	nodes := []string{"ROUTEBOOK_NODES=" + node.GRPCAddr}
	watch := start(t, proc.Command{Path: binary, Args: []string{"watch", "orders"}, Env: nodes})
	await(t, watch.Stdout, "orders")
	announce(t, nodes...)
	await(t, watch.Stdout, "broker-a")
	succeed(t, nodes, binary, "route", "orders")
	watch.Kill()

	var page string
	eventually(t, node.Process, "the watch is counted as ended", func() bool {
		_, page = get(t, http.DefaultClient, "http://"+node.HTTPAddr+"/metrics", "")
		return strings.Contains(page, "routebook_streams_ended_total{")
	})
	exported := map[string][]string{}
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		metric := name.FindString(line)
		labels := exported[metric]
		for _, match := range matcher.FindAllStringSubmatch(line, -1) {
			labels = append(labels, match[1])
		}
		exported[metric] = labels
	}
	return exported
}

func TestEveryAlertHasANextStepAndATest(t *testing.T) {
	tests := string(read(t, deployDir+"prometheus/alerts_test.yml"))
	for _, a := range alerts(t) {
		if a.Labels["severity"] == "" || a.Annotations["summary"] == "" || a.Annotations["next_step"] == "" {
			t.Errorf("%s needs a severity, a summary and a next_step", a.Alert)
		}
		if !strings.Contains(tests, fmt.Sprintf("alertname=%q", a.Alert)) {
			t.Errorf("%s fires in no test", a.Alert)
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	needTools(t)
	succeed(t, nil, "promtool", "check", "config", deployDir+"prometheus/prometheus.yml")
	succeed(t, nil, "promtool", "test", "rules", deployDir+"prometheus/alerts_test.yml")
}

func TestDashboardQueriesParse(t *testing.T) {
	needTools(t)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(query, "$__rate_interval", "1m"))
	}
	succeed(t, nil, "promtool", "check", "rules", write(t, filepath.Join(t.TempDir(), "rules.yml"), rules))
}
