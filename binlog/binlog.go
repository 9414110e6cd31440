// Package binlog turns a MySQL or MariaDB server into topics of changes. It streams the binary log, keeps table
// definitions, and heals with one copier whatever the log cannot tell. It knows nothing of search.
package binlog

import (
	"context"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A Feed says what goes into one topic.
type Feed struct {
	Topic string
	// Taps[0] is the table whose rows the topic is keyed by. Further taps need KeysOnly.
	Taps []Tap
	// KeysOnly makes the topic carry "build this key again" in place of rows.
	KeysOnly bool
	// Alias is what the taps' Joins call the first table.
	Alias string
}

// WorkTopic holds the reads that a feed's changes cause, until the source has made them.
func WorkTopic(topic string) string { return topic + ".work" }

// WorkGroup is the source's own group on a work topic.
func WorkGroup(topic string) string { return "tailrace.source." + topic }

// A Tap is one table, or one pattern of tables, that a feed depends on.
type Tap struct {
	Table schema.Name
	// Key lists the columns that name a row: the table's own key by default. In a further tap they lead to the first.
	Key []string
	// Uses reports whether a change of this column matters.
	Uses func(column string) bool
	// Decides lists the columns that say whether a row counts at all.
	Decides []string
	// Joins extends the first table until it reaches Match, the columns that a further tap's Key equals.
	Joins string
	Match []string
}

// A Mirror is something that keeps a copy of a feed. The source asks it what only a copy still knows.
type Mirror interface {
	// Prepare readies it for rows of these tables, and gives a version that none of its entries exceeds.
	// change.ErrSuperseded ends the copy.
	Prepare(ctx context.Context, tables []*schema.Table) (ceiling uint64, err error)
	// Backlog counts the records that it has yet to apply.
	Backlog(ctx context.Context) (int64, error)
	// Settle returns once all records appended before the call are applied, and the methods below see them.
	Settle(ctx context.Context) error
	Count(ctx context.Context) (int, error)
	// Compare gives the differences between these rows and what it holds for their keys.
	Compare(ctx context.Context, rows []change.Row) ([]change.Difference, error)
	// Older visits the ids that were last written below a version.
	Older(ctx context.Context, version uint64, visit func(ids []string) error) error
	// Holding visits the keys whose rows refer to any of these parents.
	Holding(ctx context.Context, parents []string, visit func(keys []string) error) error
	// Parents visits each parent token with this prefix that it holds.
	Parents(ctx context.Context, prefix string, visit func(parents []string) error) error
	// Publish ends a copy. If that would drop entries, it asks allow first and gives their count if refused.
	Publish(ctx context.Context, allow func(dropped, had int) bool) (held int, err error)
}

// A Request asks for a whole copy.
type Request struct {
	Reason string
	// Stale is set when the mirror is wrong until the copy ends.
	Stale bool
	// AllowDeletes lifts the hold on a mass removal.
	AllowDeletes bool
	// Verify compares the result with MySQL before it is published.
	Verify bool
	// Since is when the mirror came to be owed it; the present by default.
	Since time.Time
}

// A Job is work that a mirror is owed.
type Job struct {
	Kind        string // "copy", "cascade" or "verify"
	Reason      string
	Since       time.Time
	Stale       bool
	Done, Total int64
	Problem     string
}
