// Package report holds the JSON that the monitor serves. A nil number or name is one that cannot be measured.
package report

import "time"

// The states of a pipeline or of one index.
const (
	OK       = "ok"
	Copying  = "copying"
	Behind   = "behind"
	Stalled  = "stalled"
	Degraded = "degraded"
	Unknown  = "unknown"
)

// Status is the reply of GET /v1/status. It holds no row data and no keys.
type Status struct {
	State      string   `json:"state"`
	LagSeconds *float64 `json:"lag_seconds"`
	Bottleneck *string  `json:"bottleneck"`
	// Diagnosis gives the cause, the evidence and what to do. Notes are what else needs attention.
	Diagnosis string   `json:"diagnosis"`
	Notes     []string `json:"notes"`
	// FailingLoops are the background loops whose last round has failed.
	FailingLoops []FailingLoop `json:"failing_loops"`
	// Configuration is left out while the file on disk is what runs.
	Configuration Configuration `json:"configuration,omitzero"`
	// WaitingDatabases are the first 100 that a rule with {database} in its name matches, and that have no index.
	WaitingDatabases []WaitingDatabase `json:"waiting_databases,omitempty"`
	// MoreIndexersHelp is set only while pull or index is the bottleneck.
	MoreIndexersHelp *bool                `json:"more_indexers_help"`
	CatchUpSeconds   *float64             `json:"catch_up_seconds"`
	Stages           []Stage              `json:"stages"`
	Indexes          map[string]Index     `json:"indexes"`
	Paused           map[string]time.Time `json:"paused"`
	Source           Source               `json:"source"`
	Target           Target               `json:"target"`
	Log              Log                  `json:"log"`
	// Backlog counts the records that are in the queue and not yet finished.
	Backlog            int64     `json:"backlog"`
	ChangesPerSecond   float64   `json:"changes_per_second"`
	DocumentsPerSecond float64   `json:"documents_per_second"`
	Time               time.Time `json:"time"`
	Version            string    `json:"version"`
}

// Configuration says how the file on disk differs from what runs.
type Configuration struct {
	Differs bool `json:"differs"`
	// Differences has dotted keys, with each index as indexes.NAME. NeedRestart has those that cannot be reloaded.
	Differences []string `json:"differences,omitempty"`
	NeedRestart []string `json:"need_restart,omitempty"`
	// Problem is why the file cannot be loaded, and Refused is why the last reload failed.
	Problem string `json:"problem,omitempty"`
	Refused string `json:"refused,omitempty"`
	// Revision is the x-revision of the file that is in force, if it has one.
	Revision string `json:"revision,omitempty"`
}

// A WaitingDatabase says why a database has no index under a rule.
type WaitingDatabase struct {
	Database string `json:"database"`
	Rule     string `json:"rule"`
	Reason   string `json:"reason"`
}

// A FailingLoop is background work that Tailrace keeps trying.
type FailingLoop struct {
	Name    string    `json:"name"`
	Problem string    `json:"problem"`
	Since   time.Time `json:"since"`
}

// A Stage is one stage's share of the lag. The shares add up to the whole.
type Stage struct {
	Name       string   `json:"name"`
	LagSeconds *float64 `json:"lag_seconds"`
	// Hidden stages are those that the queue does not show. Their time counts under pull.
	Hidden  bool     `json:"hidden,omitempty"`
	Latency *Latency `json:"latency"`
}

// Latency gives percentiles of recent finished work.
type Latency struct {
	P50 float64 `json:"p50_seconds"`
	P95 float64 `json:"p95_seconds"`
	P99 float64 `json:"p99_seconds"`
}

// An Index is the state of one index.
type Index struct {
	Table              string    `json:"table"`
	State              string    `json:"state"`
	LagSeconds         *float64  `json:"lag_seconds"`
	Bottleneck         *string   `json:"bottleneck"`
	Backlog            int64     `json:"backlog"`
	Written            uint64    `json:"written"`
	DocumentsPerSecond float64   `json:"documents_per_second"`
	Parked             int       `json:"parked"`
	HeldRemovals       int       `json:"held_removals"`
	HeldReason         string    `json:"held_reason,omitempty"`
	ParkedInNewIndex   int       `json:"parked_in_new_index,omitempty"`
	Problem            string    `json:"problem,omitempty"`
	Jobs               []Job     `json:"jobs,omitempty"`
	Drift              int       `json:"drift"`
	VerifiedAt         time.Time `json:"verified_at,omitzero"`
	SpotCheck          SpotCheck `json:"spot_check"`
	Tenants            *Tenants  `json:"tenants,omitempty"`
	// Notes are those of the Status's notes that comparisons and the rule of this index have caused.
	Notes []string `json:"notes,omitempty"`
}

// Tenants describes those of an index whose rule has a pattern. Each root table is one tenant.
type Tenants struct {
	Count int `json:"count"`
	// Waiting lists the first of the WaitingCount tenants whose documents are neither written nor removed.
	WaitingCount int             `json:"waiting_count"`
	Waiting      []WaitingTenant `json:"waiting"`
}

// A WaitingTenant is one that the rule does not fit. Table is a pattern if the cause concerns several root tables.
type WaitingTenant struct {
	Database string `json:"database"`
	Table    string `json:"table"`
	Reason   string `json:"reason"`
	// Empty is set if it has no root table, so that search lacks nothing. Such tenants are listed last.
	Empty bool `json:"empty,omitempty"`
}

// LeaveOutRows reports whether a tenant waits that may have rows. It is false for nil.
func (t *Tenants) LeaveOutRows() bool { return t != nil && len(t.Waiting) > 0 && !t.Waiting[0].Empty }

// A SpotCheck counts the documents that were compared with MySQL since the start, and those that differed.
type SpotCheck struct {
	Checked  uint64     `json:"checked"`
	Differed uint64     `json:"differed"`
	At       *time.Time `json:"at"` // of the last check
}

// A Job is the progress of a copy or other long work.
type Job struct {
	Kind          string    `json:"kind"`
	Reason        string    `json:"reason,omitempty"`
	Since         time.Time `json:"since,omitzero"`
	Stale         bool      `json:"stale"`
	Done          int64     `json:"done"`
	Total         int64     `json:"total"` // an estimate, and 0 when there is none
	RowsPerSecond float64   `json:"rows_per_second"`
	SecondsLeft   *float64  `json:"seconds_left"`
	Problem       string    `json:"problem,omitempty"`
	// Phase names the step that Done and Total belong to. SecondsLeft covers the later phases too.
	Phase    string `json:"phase,omitempty"`
	WaitsFor string `json:"waits_for,omitempty"`
}

// Source describes MySQL and the binlog reader.
type Source struct {
	Reachable           bool     `json:"reachable"`
	Problem             string   `json:"problem,omitempty"`
	Position            string   `json:"position"`
	Changes             uint64   `json:"changes"`
	BytesBehind         *int64   `json:"bytes_behind"`
	Replica             bool     `json:"replica"`
	ReplicaDelaySeconds *float64 `json:"replica_delay_seconds"`
	PurgeInSeconds      *float64 `json:"purge_in_seconds"`
}

// Target describes the search engine.
type Target struct {
	Reachable bool   `json:"reachable"`
	Problem   string `json:"problem"`
}

// Log describes the broker's log.
type Log struct {
	UncommittedBytes  int64    `json:"uncommitted_bytes"`
	UndispatchedBytes int64    `json:"undispatched_bytes"`
	UnflushedBytes    int64    `json:"unflushed_bytes"`
	DiskBytes         int64    `json:"disk_bytes"`
	DiskLimitBytes    int64    `json:"disk_limit_bytes"`
	Waiting           string   `json:"waiting,omitempty"`
	HeldBy            string   `json:"held_by,omitempty"`
	AppendLatency     *Latency `json:"append_latency"`
}

// A Queue is one row of GET /v1/queues.
type Queue struct {
	Group      string  `json:"group"`
	Topic      string  `json:"topic"`
	Queue      int     `json:"queue"`
	Owner      string  `json:"owner"`
	Appended   int64   `json:"appended"`
	Dispatched int64   `json:"dispatched"`
	Pulled     int64   `json:"pulled"`
	Finished   int64   `json:"finished"`
	Throttled  bool    `json:"throttled"`
	LagSeconds float64 `json:"lag_seconds"` // the age of its oldest unfinished record
}

// History is the reply of GET /v1/history, as columns of equal length.
type History struct {
	StepSeconds        int64                 `json:"step_seconds"`
	Times              []int64               `json:"times"`
	Stages             map[string][]*float64 `json:"stages"`
	ChangesPerSecond   []*float64            `json:"changes_per_second"`
	DocumentsPerSecond []*float64            `json:"documents_per_second"`
	// Outages names what was down at each point, and is empty for a point at which nothing was.
	Outages []string `json:"outages"`
}

// The outages of a History.
const (
	MySQLDown  = "mysql"
	EngineDown = "engine"
	KafkaDown  = "kafka"
	DiskDown   = "disk"
	// NotRunning is a time between two runs of Tailrace, and LagUnknown one in which lag was unknown for another reason.
	NotRunning = "tailrace"
	LagUnknown = "unknown"
)

// Waited is the reply of a POST /v1/wait that succeeded.
type Waited struct {
	WaitedSeconds float64 `json:"waited_seconds"`
	Parked        int     `json:"parked"`
}

// Trace is the reply of GET /v1/trace.
type Trace struct {
	Index   string   `json:"index"`
	ID      string   `json:"id"`
	Changes []Change `json:"changes"` // newest first
	// Parked is the engine's reason if the document is parked now.
	Parked string `json:"parked,omitempty"`
	// Document says how the document compares with MySQL now, and Summary words that.
	Document string `json:"document"`
	Summary  string `json:"summary"`
	// WaitsAt is the stage at which the change that would put the document right waits, if one does.
	WaitsAt string `json:"waits_at,omitempty"`
}

// How a document compares with MySQL. It is Unknown if either could not be asked.
const (
	Current = "current"
	Stale   = "stale"
	Missing = "missing" // there is a row, and no document
	Extra   = "extra"   // there is a document, and no row
	NoRow   = "no_row"  // there is neither
)

// The outcomes of a Change.
const (
	Waiting    = "waiting"
	Searchable = "searchable"
	Rejected   = "rejected"
	Replaced   = "replaced" // by a later change
	Outdated   = "outdated" // it is the last one, and the document differs from MySQL
	Passed     = "passed"   // it is the last one, and the document could not be compared
)

// A Change is one change's way through the stages.
type Change struct {
	Op          string    `json:"op"`
	Version     uint64    `json:"version"`
	CommittedAt time.Time `json:"committed_at,omitzero"` // on MySQL's clock
	Topic       string    `json:"topic"`
	Queue       int       `json:"queue"`
	Offset      int64     `json:"offset"`
	Stages      []Passage `json:"stages"`
	Summary     string    `json:"summary"`
	Outcome     string    `json:"outcome"`
}

// A Passage says whether a change has passed a stage, and by when if that is still known.
type Passage struct {
	Name   string    `json:"name"`
	Passed bool      `json:"passed"`
	By     time.Time `json:"by,omitzero"`
	Hidden bool      `json:"hidden,omitempty"`
}
