// Package lagmon measures how late search is and why, and serves that as status, metrics and a dashboard.
// It sees the pipeline only through progress marks.
package lagmon

import (
	"context"
	"time"

	"tailrace/lagmon/report"
)

// A Pipeline is what the monitor watches. Methods without a context return at once.
type Pipeline interface {
	// Sample notes where the source's head stands now.
	Sample(ctx context.Context) (Head, error)
	Reader() Reader
	Log() Log
	// Indexes lists what is being kept. It is empty and ready is false while the pipeline is starting.
	Indexes() (indexes []Index, ready bool)
	// Offsets gives a lane's progress in each of its queues.
	Offsets(ctx context.Context, lane Lane) ([]Offsets, error)
	// Refresh reports whether all that the engine had acknowledged for these indexes before the call is now searchable.
	// Without force it keeps to each index's refresh interval, and answers false until a refresh is due.
	// With force it also checks that each index still exists, so a pending copy shows in Indexes afterwards.
	Refresh(ctx context.Context, indexes []string, force bool) (searchable map[string]bool, err error)
	// Paused gives the time at which each paused stage, or "copy", was paused.
	Paused() map[string]time.Time
}

// A Head is one sample of the source.
type Head struct {
	// Ticket never falls, and repeats while the source is idle.
	Ticket uint64
	// Replica is set when the source itself replicates from another server. Behind is then its own delay,
	// or negative when it cannot tell.
	Replica bool
	Behind  time.Duration
	// Promoted is set when the server still has a replica's settings, and only its own writes show that it is a primary.
	Promoted bool
}

// Reader is the state of the binlog reader.
type Reader struct {
	// Passed is the newest sample id whose changes have all been appended.
	Passed uint64
	// Problem is why the stream is down, or empty.
	Problem     string
	Position    string
	Changes     uint64 // appended since the start
	BytesBehind int64  // negative when unknown
	// PurgeAt is the earliest time at which the source may remove the binlog that the reader needs; zero for never or unknown.
	PurgeAt time.Time
}

// Log holds the broker's byte positions.
type Log struct {
	Wrote, Committed, Flushed, Dispatched int64
	DiskBytes, DiskLimit                  int64
	// Waiting says what holds an append back at this moment: "", "commit", "dispatch", "cap", "disk" or "kafka".
	Waiting string
	// HeldBy is the group that needs the oldest segment.
	HeldBy string
}

// A Lane is one group's view of one topic.
type Lane struct{ Group, Topic string }

// Offsets count the messages of one queue that have passed each point.
type Offsets struct {
	Appended, Dispatched, Pulled, Finished int64
	Throttled                              bool // flow control holds pulls back: the index stage is the cause
	Owner                                  string
}

// An Index is the state of one configured index.
type Index struct {
	Name, Table string
	// Work holds the re-reads and lookups that changes cause. Finishing one appends to Documents, so a mark takes
	// Work's offsets once the reader has passed it, and Documents' offsets once Work has finished those.
	Work      Lane
	Documents Lane
	Jobs      []Job
	Written   uint64 // documents acknowledged since the start
	Parked    int
	// HeldRemovals counts the documents that a copy would remove if `resync --allow-deletes` let it.
	HeldRemovals int
	// ParkedInNewIndex counts the documents that an index rejects which is being built to replace this one.
	ParkedInNewIndex int
	// Problem is why writes fail or the table cannot be read at this moment, or empty. It holds no row data.
	Problem string
	// LookupProblem is the same for the lookups in Work.
	LookupProblem string
	// Unusable is why the engine would refuse to write or search the index, which is known while it is idle too.
	Unusable string
	// WritesWaitFor and LookupsWaitFor are what the consumers of Documents and of Work have lately spent their time on.
	WritesWaitFor, LookupsWaitFor Party
	// EngineBusy is the time spent waiting for bulk replies since the start, and Rejections counts 429 replies.
	EngineBusy time.Duration
	Rejections uint64
	// Drift is what the last verify found, at VerifiedAt.
	Drift      int
	VerifiedAt time.Time
	SpotCheck  SpotCheck
	// Tenants is nil for a rule without any. While one waits that may have rows, the index is degraded.
	Tenants *report.Tenants

	// The rest are whole sentences. Anyone may read them, so they hold no row data or keys.

	// HeldReason takes the place of the usual explanation of HeldRemovals, if they have another cause.
	HeldReason string
	// Differs is set while a spot check has proven a difference that is not repaired yet. The index is then degraded.
	Differs string
	// Stopped is why nothing is written to the index, with the fix. The index is then stalled, even when idle.
	Stopped string
	// Warnings are shown as notes, and do not change the state.
	Warnings []string
}

// A SpotCheck counts the documents that were compared with MySQL since the start, and those that differed.
type SpotCheck struct {
	Checked, Differed uint64
	// At is the time of the last check, and zero before the first.
	At time.Time
}

// A Job is long work that an index needs: a copy, a reindex, a fan-out. It ends when its result is searchable.
type Job struct {
	Kind   string // "copy", "reindex", "cascade", "fan-out" or "verify"
	Reason string // shown to anyone, so it holds no row data or keys
	// Since is when the oldest change that still waits for the job was committed.
	Since time.Time
	// Stale is set when search is wrong until the job ends, so that its age counts as lag of the read stage.
	Stale       bool
	Done, Total int64 // rows; Total is an estimate, and 0 when unknown
	Problem     string
	// Phase names the step that Done and Total belong to. Ahead estimates the rows of the phases that follow it.
	Phase    string
	Ahead    int64
	WaitsFor Party
	// Unlogged is set when no binlog event caused it, as when the engine has lost writes. What it repairs may then be
	// older than Since.
	Unlogged bool
}
