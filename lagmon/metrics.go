package lagmon

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/internal/meter"
	"tailrace/lagmon/internal/metrics"
	"tailrace/lagmon/report"
)

// maxQueueSeries is the number of queues above which they get no series of their own.
const maxQueueSeries = 1024

func (m *Monitor) registerMetrics(registry *prometheus.Registry) {
	appends := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "tailrace_append_duration_seconds", Help: "Time that one append to the queue took.",
		Buckets: prometheus.ExponentialBuckets(10e-6, 4, 11),
	})
	stages := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tailrace_stage_duration_seconds", Help: "Time that a sampled binlog position spent in a stage, counted once it is searchable.",
		Buckets: []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300},
	}, []string{"stage"})
	m.appendLatency = meter.NewLatency(appends)
	for stage := range marks.Done {
		m.stageLatency[stage] = meter.NewLatency(stages.WithLabelValues(stage.String()))
	}
	registry.MustRegister(appends, stages, metrics.Collector(m.snapshot),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

func (m *Monitor) snapshot() metrics.Snapshot {
	snapshot := metrics.Snapshot{Status: m.Status(), Pausable: pausable}
	m.mu.Lock()
	defer m.mu.Unlock()
	queues := 0
	for _, w := range m.indexes {
		queues += len(w.track.Work) + len(w.track.Documents)
	}
	for _, w := range m.indexes {
		var rows []report.Queue
		if queues <= maxQueueSeries {
			rows = w.queues(w.track.Work, w.track.Documents, time.Now())
		}
		snapshot.Indexes = append(snapshot.Indexes,
			metrics.Index{Name: w.Name, EngineBusy: w.EngineBusy, Rejections: w.Rejections, Queues: rows})
	}
	// An index may have appeared since the status was taken.
	snapshot.Indexes = slices.DeleteFunc(snapshot.Indexes, func(x metrics.Index) bool {
		_, listed := snapshot.Status.Indexes[x.Name]
		return !listed
	})
	return snapshot
}
