// Package stages is how the monitor and the HTTP routes reach the source and the index manager. They look the stages up
// for each call and never keep them, so they can serve before the stages have started, and after they have been replaced.
package stages

import (
	"context"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/lagmon/report"
)

// A Source is the part of binlog.Source that is used from outside the supervisor.
type Source interface {
	Sample(ctx context.Context) (binlog.Sample, error)
	HasExecuted(ctx context.Context, gtids string) (bool, error)
	InspectTables()
	Rereads() uint64
	Status() binlog.Status
	Lookups(topic string) cause.Report
}

// An IndexManager is the part of indexer.Manager that is used from outside the supervisor.
type IndexManager interface {
	Names() []string
	Status() []indexer.Status
	StatusOf(name string) indexer.Status
	Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error)

	Resync(ctx context.Context, name, id string, allowDeletes bool) error
	ResyncDatabase(ctx context.Context, name, database, id string, allowDeletes bool) error
	TakeOver(ctx context.Context, name, id string, allowDeletes bool) error
	Reindex(ctx context.Context, name, id string, allowDeletes bool) (replaces string, err error)
	Rollback(ctx context.Context, name, id string) (replaces string, err error)
	Prune(ctx context.Context, name string) (deleted []string, err error)
	Verify(ctx context.Context, name string, verification change.Verification) (change.Report, error)

	Parked(ctx context.Context, name string, limit int) ([]indexer.Parked, error)
	EachParked(ctx context.Context, name string, limit int, visit func(indexer.Parked) error) error
	ParkedReason(ctx context.Context, name, id string) (string, error)
	Retry(ctx context.Context, name string, ids []string) (count int, err error)
	Rejected(ctx context.Context, name, id string) (versions []uint64, err error)
	Inspect(ctx context.Context, name, key string) (hasRow bool, difference string, err error)
	Show(ctx context.Context, name, key string) (change.Comparison, error)
	Repair(ctx context.Context, name, key string) error
	Rule(name string) (config.Index, error)

	Lane(name string) (group, topic, sink string, err error)
	Groups(written bool) map[string]string
	MakeUp(ctx context.Context, lost func(group, topic string) bool) error
}

// Writers report on the index writers of this process. They are nil in a process that only reads MySQL.
type Writers interface {
	Status(group string) (status indexer.WriterStatus, running bool)
}

// Running holds the stages that can start only once MySQL and the search engine have answered.
type Running struct {
	Source  Source
	Indexes IndexManager
	// Reading and Copying pause the source's binlog stream and its copies.
	Reading, Copying *pace.Gate
	// RequireNoNewTable fails while a table waits for its index. It is nil if the rules are all in the file.
	RequireNoNewTable func(context.Context) error
	// ListWaiting adds to a status the databases that have no index yet. It may be nil.
	ListWaiting func(*report.Status)
}
