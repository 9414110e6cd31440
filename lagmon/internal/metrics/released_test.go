package metrics

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/lagmon/report"
)

// These are the metrics of release 51aad2c that exist only while search catches up, or on a replica.
// TestReleasedInterfaceIsKept, in the integration tests, checks the others against the binary.
func TestReleasedMetricsAreKept(t *testing.T) {
	status := &report.Status{CatchUpSeconds: new(30.0), Source: report.Source{Replica: true, ReplicaDelaySeconds: new(4.0)}}
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector(func() Snapshot { return Snapshot{Status: status} }))
	families, err := registry.Gather()
	require.NoError(t, err)
	gauges := map[string]float64{}
	for _, family := range families {
		gauges[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
	}
	assert.Subset(t, gauges, map[string]float64{"tailrace_catch_up_seconds": 30, "tailrace_replica_delay_seconds": 4})
}
