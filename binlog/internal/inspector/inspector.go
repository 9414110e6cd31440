// Package inspector finds DDL that the binlog lacks, because of a filter or sql_log_bin=0.
//
// It compares the stored definitions with the server's: after each connection, when a table gets a new id in the binlog,
// after any DDL on a filtered server, and every few seconds. A sample does not pass until the inspections that were
// asked for before it have ended.
package inspector

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/retry"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

const (
	// inspectEvery is the shortest time between inspections that nothing asked for.
	inspectEvery = 5 * time.Second
	// The pause after an inspection is a multiple of the time that its queries took: the first factor before a requested
	// inspection, and the second before a routine one. So thousands of tables load the server no more than a few do.
	busyRest, idleRest = 3, 100
	longestRest        = time.Minute
)

// FilterReason is the reason of the comparisons that a DDL on a filtered server leads to.
const FilterReason = "the binlog's filter may have left out a statement that changed a table"

// A Scope is a set of flags that say how far an inspection goes.
type Scope uint32

const (
	ReopenedTables Scope = 0 // only those that the binlog has given a new id
	AllTables      Scope = 1
	// AfterDDL also looks for tables that have been emptied.
	AfterDDL = AllTables | 2
)

// An Inspector runs one inspection at a time.
type Inspector struct {
	db        upstream.Server
	sequencer *sequencer.Sequencer
	tables    *tables.Set
	progress  *progress.Tracker
	logger    *zap.Logger

	wake  chan struct{}
	scope atomic.Uint32 // of the requests so far
	// ddlSeen is set once a filtered server has run a DDL. From then on, a new table id may stand for a TRUNCATE.
	ddlSeen atomic.Bool
}

// New makes an Inspector, which does nothing until Run.
func New(db upstream.Server, seq *sequencer.Sequencer, set *tables.Set, tracker *progress.Tracker, logger *zap.Logger) *Inspector {
	return &Inspector{db: db, sequencer: seq, tables: set, progress: tracker, logger: logger, wake: make(chan struct{}, 1)}
}

// Request asks for an inspection, and returns at once.
func (in *Inspector) Request(wanted Scope) {
	if wanted == AfterDDL {
		in.ddlSeen.Store(true)
	}
	in.scope.Or(uint32(wanted))
	in.progress.RequireInspection(wanted == ReopenedTables)
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

// NoteTableID is told the id under which the binlog has rows of a table.
func (in *Inspector) NoteTableID(_ *sequencer.Tx, t *tables.Table, id uint64) {
	t.Signs.Writes++
	if t.Signs.ID == id {
		return
	}
	t.Signs.ID, t.Signs.Reopened, t.Signs.Replaceable = id, true, true
	in.Request(ReopenedTables)
}

// Run inspects until the context ends.
func (in *Inspector) Run(ctx context.Context) error {
	var took time.Duration
	periodic := time.NewTimer(inspectEvery)
	defer periodic.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-periodic.C:
			in.scope.Or(uint32(AllTables))
		case <-in.wake:
		}
		// A request sets its scope before it takes a number, so the number is read first. In the other order, a request
		// in between would count as met by an inspection that lacks its scope.
		number := in.progress.InspectionsWanted()
		wanted := Scope(in.scope.Swap(0))
		err := retry.Round(ctx, in.logger, "looking for DDL that the binlog lacks", func() (err error) {
			took, err = in.inspectOnce(ctx, wanted)
			if err != nil { // which tables were reopened is forgotten by now
				wanted |= AllTables
			}
			return err
		})
		if err != nil {
			return err
		}
		in.progress.Inspected(number)
		if wanted != ReopenedTables {
			periodic.Reset(min(max(inspectEvery, idleRest*took), longestRest))
		}
		if err := pace.Sleep(ctx, min(busyRest*took, time.Second)); err != nil {
			return err
		}
	}
}

// inspectOnce gives the time that its routine queries took.
func (in *Inspector) inspectOnce(ctx context.Context, wanted Scope) (took time.Duration, err error) {
	checks, followed, err := in.beginChecks(ctx, wanted)
	if err != nil {
		return 0, err
	}
	var listed []schema.Name
	var head wire.Head
	err = upstream.Read(ctx, in.db, func(conn upstream.Conn) (err error) {
		began := time.Now()
		if err := fingerprint(ctx, conn, checks); err != nil {
			return err
		}
		if wanted != ReopenedTables {
			listed, err = upstream.ExpandAll(ctx, conn, in.tables.Patterns())
			if err != nil {
				return err
			}
		}
		took = time.Since(began)
		for _, check := range checks {
			if err := examine(ctx, conn, check, wanted == AfterDDL); err != nil {
				return err
			}
		}
		head, err = conn.Head(ctx)
		return err
	})
	if err != nil {
		return took, err
	}
	// What was found may be the work of a logged statement, which the stream deals with when it gets there.
	listed = slices.DeleteFunc(listed, func(name schema.Name) bool { return followed[name] })
	if len(listed) > 0 || slices.ContainsFunc(checks, func(check *tableCheck) bool { return check.differs || check.emptied }) {
		if err := in.progress.Await(ctx, head.Position); err != nil {
			return took, err
		}
	}
	return took, in.endChecks(ctx, checks, listed)
}
