// Package binlog turns a MySQL or MariaDB server into topics of changes. It streams the binary log, keeps table
// definitions, and reads from the tables whatever the log cannot tell. It knows nothing of search.
//
// This package holds the exported names and the wiring. The work is done under internal, where each package imports
// only from the lines above its own:
//
//	wire, value, catalog, statement, reverse, precondition   the protocol, column values, SQL text
//	plan, jobs, progress                                     decisions and state, without I/O
//	page, sinks                                              one SELECT's rows; the indexes and their job states
//	upstream                                                 all that is asked of MySQL, as interfaces
//	sequencer, snapshot                                      the append lock and the batch; queries for built documents
//	tables, visibility, executed, retry                      definitions; ordering reads against the stream; GTID sets
//	emit, inspector, backfill                                images to records; unlogged DDL; pages to records
//	resolver, setup, lookups, copier, verify                 the work that goes on beside the stream
//	stream, sampler, runner, check                           the binlog's events; the lag; running jobs; `tailrace check`
package binlog

import (
	"context"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// WorkTopic holds the reads that a topic's changes call for, until the source has made them.
func WorkTopic(topic string) string { return sequencer.WorkTopic(topic) }

// WorkGroup is the source's own group on a work topic.
func WorkGroup(topic string) string { return sequencer.WorkGroup(topic) }

// StoredTables gives the definitions that the last run followed. Call it before Open, which replaces them.
func StoredTables(ctx context.Context, log queue.Queue) ([]*schema.Table, error) {
	return tables.Stored(ctx, log)
}
