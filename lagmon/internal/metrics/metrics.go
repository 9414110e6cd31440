// Package metrics turns a status into Prometheus series.
package metrics

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tailrace/lagmon/report"
)

// A Snapshot is what one scrape shows.
type Snapshot struct {
	Status   *report.Status
	Pausable []string
	Indexes  []Index
}

// An Index holds what the status leaves out.
type Index struct {
	Name       string
	EngineBusy time.Duration
	Rejections uint64
	Queues     []report.Queue
}

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func define(name, help string, labels ...string) family {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return family{prometheus.NewDesc("tailrace_"+name, help, labels, nil), kind}
}

var (
	buildInfo    = define("build_info", "Always 1; the label holds the version.", "version")
	state        = define("state", "1 for the present state and 0 for the others.", "state")
	lag          = define("lag_seconds", "Age of the oldest change that is not searchable; NaN when unknown.")
	stageLag     = define("stage_lag_seconds", "A stage's share of the lag; NaN when unknown.", "stage")
	bottleneck   = define("bottleneck", "1 for the stage that causes the lag and 0 for the others.", "stage")
	paused       = define("paused_seconds", "Time for which a stage has been paused, or 0.", "stage")
	catchUp      = define("catch_up_seconds", "Estimated time until search is up to date; absent unless it is catching up.")
	sourceUp     = define("source_up", "1 while MySQL answers.")
	targetUp     = define("target_up", "1 while the search engine answers.")
	changes      = define("changes_total", "Changes appended to the queue.")
	binlogBehind = define("binlog_behind_bytes", "Binlog that is still to be read.")
	binlogPurge  = define("binlog_purge_seconds", "Time until MySQL may purge the binlog that the reader needs.")
	replicaDelay = define("replica_delay_seconds", "The source's own delay as a replica; NaN when unknown.")
	logWaiting   = define("log_waiting_bytes", "Bytes of the log that wait for a step.", "step")
	logDisk      = define("log_disk_bytes", "Disk space that the log takes.")
	logLimit     = define("log_disk_limit_bytes", "Disk space at which the reader waits.")

	indexLag   = define("index_lag_seconds", "Lag of one index; NaN when unknown.", "index")
	backlog    = define("backlog_records", "Records in the queue that are not finished.", "index")
	written    = define("documents_written_total", "Writes that the search engine acknowledged.", "index")
	parked     = define("parked_documents", "Documents that could not be built or written.", "index")
	held       = define("held_removals", "Documents whose removal waits for resync --allow-deletes.", "index")
	drift      = define("drift_documents", "Wrong documents that the last verify found.", "index")
	engineBusy = define("engine_busy_seconds_total", "Time spent waiting for bulk replies.", "index")
	rejections = define("engine_rejections_total", "Replies of 429 from the search engine.", "index")
	jobDone    = define("job_done_rows", "Rows that the running jobs have handled.", "index", "kind")
	jobRows    = define("job_estimated_rows", "Rows that the running jobs expect in all.", "index", "kind")

	spotChecked  = define("spot_checked_documents_total", "Documents that spot checks compared with MySQL.", "index")
	spotDiffered = define("spot_differed_documents_total", "Documents that spot checks found to differ from MySQL.", "index")
	spotCheckAt  = define("spot_check_timestamp_seconds", "Unix time of the last spot check; absent before the first.", "index")

	queueLag     = define("queue_lag_seconds", "Age of a queue's oldest unfinished record.", "index", "group", "topic", "queue")
	queueBacklog = define("queue_backlog_records", "Unfinished records of one queue.", "index", "group", "topic", "queue")
)

// A Collector takes a snapshot for each scrape.
type Collector func() Snapshot

// Describe sends nothing: which series exist depends on the snapshot.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends the series of a new snapshot.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	snapshot, to := c(), sink(out)
	to.pipeline(snapshot.Status, snapshot.Pausable)
	for _, index := range snapshot.Indexes {
		to.index(index, snapshot.Status.Indexes[index.Name])
	}
}

type sink chan<- prometheus.Metric

func (s sink) put(f family, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	s <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

func (s sink) pipeline(status *report.Status, pausable []string) {
	s.put(buildInfo, 1, status.Version)
	for _, name := range []string{report.OK, report.Copying, report.Behind, report.Stalled, report.Degraded, report.Unknown} {
		s.put(state, oneIf(status.State == name), name)
	}
	s.put(lag, orNaN(status.LagSeconds))
	for _, stage := range status.Stages {
		if !stage.Hidden {
			s.put(stageLag, orNaN(stage.LagSeconds), stage.Name)
			s.put(bottleneck, oneIf(status.Bottleneck != nil && *status.Bottleneck == stage.Name), stage.Name)
		}
	}
	for _, stage := range pausable {
		var age time.Duration
		if since, ok := status.Paused[stage]; ok {
			age = status.Time.Sub(since)
		}
		s.put(paused, age.Seconds(), stage)
	}
	if status.CatchUpSeconds != nil {
		s.put(catchUp, *status.CatchUpSeconds)
	}

	source, log := status.Source, status.Log
	s.put(sourceUp, oneIf(source.Reachable))
	s.put(targetUp, oneIf(status.Target.Reachable))
	s.put(changes, float64(source.Changes))
	if source.BytesBehind != nil {
		s.put(binlogBehind, float64(*source.BytesBehind))
	}
	if source.PurgeInSeconds != nil {
		s.put(binlogPurge, *source.PurgeInSeconds)
	}
	if source.Replica {
		s.put(replicaDelay, orNaN(source.ReplicaDelaySeconds))
	}
	s.put(logWaiting, float64(log.UncommittedBytes), "commit")
	s.put(logWaiting, float64(log.UndispatchedBytes), "dispatch")
	s.put(logWaiting, float64(log.UnflushedBytes), "flush")
	s.put(logDisk, float64(log.DiskBytes))
	s.put(logLimit, float64(log.DiskLimitBytes))
}

func (s sink) index(extra Index, index report.Index) {
	name := extra.Name
	s.put(indexLag, orNaN(index.LagSeconds), name)
	s.put(backlog, float64(index.Backlog), name)
	s.put(written, float64(index.Written), name)
	s.put(parked, float64(index.Parked), name)
	s.put(held, float64(index.HeldRemovals), name)
	s.put(drift, float64(index.Drift), name)
	s.put(engineBusy, extra.EngineBusy.Seconds(), name)
	s.put(rejections, float64(extra.Rejections), name)
	s.put(spotChecked, float64(index.SpotCheck.Checked), name)
	s.put(spotDiffered, float64(index.SpotCheck.Differed), name)
	if at := index.SpotCheck.At; at != nil {
		s.put(spotCheckAt, float64(at.Unix()), name)
	}

	done, total := map[string]int64{}, map[string]int64{}
	for _, job := range index.Jobs {
		done[job.Kind] += job.Done
		total[job.Kind] += job.Total
	}
	for kind := range done {
		s.put(jobDone, float64(done[kind]), name, kind)
		s.put(jobRows, float64(total[kind]), name, kind)
	}
	for _, queue := range extra.Queues {
		labels := []string{name, queue.Group, queue.Topic, strconv.Itoa(queue.Queue)}
		s.put(queueLag, queue.LagSeconds, labels...)
		s.put(queueBacklog, float64(queue.Appended-queue.Finished), labels...)
	}
}

func orNaN(value *float64) float64 {
	if value == nil {
		return math.NaN()
	}
	return *value
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
