package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// fleetSeries has two pipelines with an index of the same name, one that has stopped answering, and another program.
const fleetSeries = `
      - {series: 'up{job="t", instance="eu"}', values: 1x10}
      - {series: 'up{job="t", instance="us"}', values: 1x10}
      - {series: 'up{job="t", instance="gone"}', values: 1 0x9}
      - {series: 'up{job="other", instance="other"}', values: 1x10}
      - {series: 'tailrace_build_info{job="t", instance="eu"}', values: 1x10}
      - {series: 'tailrace_build_info{job="t", instance="us"}', values: 1x10}
      - {series: 'tailrace_build_info{job="t", instance="gone"}', values: 1 stale}
      - {series: 'tailrace_state{instance="eu", state="ok"}', values: 1x10}
      - {series: 'tailrace_state{instance="us", state="ok"}', values: 0x10}
      - {series: 'tailrace_state{instance="us", state="stalled"}', values: 1x10}
      - {series: 'tailrace_lag_seconds{instance="eu"}', values: 0x10}
      - {series: 'tailrace_lag_seconds{instance="us"}', values: 90x10}
      - {series: 'tailrace_index_lag_seconds{instance="eu", index="orders"}', values: 0x10}
      - {series: 'tailrace_index_lag_seconds{instance="us", index="orders"}', values: 90x10}
      - {series: 'tailrace_parked_documents{instance="eu", index="a"}', values: 1x10}
      - {series: 'tailrace_parked_documents{instance="eu", index="b"}', values: 2x10}
      - {series: 'tailrace_backlog_records{instance="us", index="orders"}', values: 7x10}
`

// TestGrafanaTellsInstancesApart has promtool evaluate the panels of the fleet. TestLagDrill runs every query on real metrics.
func TestGrafanaTellsInstancesApart(t *testing.T) {
	t.Parallel()
	lag := `{labels: '{instance="eu"}', value: 0}, {labels: '{instance="us"}', value: 90}`
	want := map[string][]string{
		"Instances": {
			`{labels: '{instance="eu"}', value: 1}, {labels: '{instance="us"}', value: 1}, {labels: '{instance="gone"}', value: 0}`,
			`{labels: '{instance="eu", state="ok"}', value: 1}, {labels: '{instance="us", state="stalled"}', value: 1}`,
			lag, `{labels: '{instance="eu"}', value: 3}`, `{labels: '{instance="us"}', value: 7}`,
		},
		"Lag by instance":                {lag},
		"Lag of the ten slowest indexes": {strings.ReplaceAll(lag, `"}`, `", index="orders"}`)},
	}
	var grafana struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	text, err := os.ReadFile("../deploy/grafana/tailrace.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &grafana))
	tests := "tests:\n  - interval: 1m\n    input_series:" + fleetSeries + "    promql_expr_test:\n"
	for _, panel := range grafana.Panels {
		for i, samples := range want[panel.Title] {
			query := strings.ReplaceAll(panel.Targets[i].Expr, "$instance", ".*")
			tests += fmt.Sprintf("      - {expr: %q, eval_time: 10m, exp_samples: [%s]}\n", query, samples)
		}
		delete(want, panel.Title)
	}
	require.Empty(t, want, "these panels are missing")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "fleet.yml"), []byte(tests), 0o600))
	result := harness.Launch(t, dir, nil, servers.Promtool(t), "test", "rules", "fleet.yml").Exit()
	require.Zero(t, result.Code, result.Output())
}
