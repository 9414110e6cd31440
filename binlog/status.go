package binlog

import (
	"context"
	"time"

	"tailrace/binlog/internal/executed"
	"tailrace/binlog/internal/inspector"
	"tailrace/internal/cause"
)

// A Sample is the head of the binlog at one moment.
type Sample struct {
	// Ticket is the id of the sample. It never falls, and repeats while the server is idle.
	Ticket uint64
	// Replica is set when the server itself replicates. Behind is then its own delay, which is never 0.
	Replica bool
	Behind  time.Duration
	// Promoted is set when the server still has a replica's settings, and only its own writes show that it is a primary.
	Promoted bool
}

// Status is the state of the stream.
type Status struct {
	Passed      uint64 // the newest Sample.Ticket whose changes are all appended
	Problem     string
	Position    string
	Changes     uint64
	BytesBehind int64     // negative when unknown
	PurgeAt     time.Time // zero for never
}

// Sample notes where the binlog ends now. Status tells when the stream has passed that. The error is a *ProblemError
// while the server answers but cannot be followed, as when it is a replica that has stopped.
func (s *Source) Sample(ctx context.Context) (Sample, error) {
	sample, err := s.sampler.Sample(ctx)
	return Sample{Ticket: sample.ID, Replica: sample.Replica, Behind: sample.Behind, Promoted: sample.Promoted}, exportError(err)
}

// ErrUnusableGTIDs is a set that is malformed, or any set if the server has no GTIDs.
var ErrUnusableGTIDs = executed.ErrUnusable

// HasExecuted reports whether the server has committed the transactions of a GTID set. If so, each later Sample covers them.
func (s *Source) HasExecuted(ctx context.Context, gtids string) (bool, error) {
	contains, err := s.executed.Contains(ctx, gtids)
	return contains, exportError(err)
}

// InspectTables looks for DDL that the binlog lacks. It returns at once, and later samples wait for the result.
func (s *Source) InspectTables() { s.inspector.Request(inspector.AllTables) }

// Status reports on the stream without waiting for it.
func (s *Source) Status() Status { return Status(s.sampler.Status()) }

// Lookups says what the lookups of a topic's changes wait for, and why they fail if they do. It returns at once.
func (s *Source) Lookups(topic string) cause.Report {
	report := s.lookups.Report(topic)
	report.Failure = exportError(report.Failure)
	return report
}
