package stream

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"tailrace/binlog/internal/emit"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// applyQuery handles a statement that the binlog holds as text.
func (d *decoder) applyQuery(ctx context.Context, tx *sequencer.Tx, event *wire.Event, end uint64) error {
	if err := event.Load(); err != nil {
		return err
	}
	query, err := event.Query()
	if err != nil {
		return err
	}
	t := &d.transaction
	if string(query.SQL) == "BEGIN" {
		t.begun = true
		return nil
	}
	parsed := statement.Classify(query.SQL, statement.Session{
		Database: string(query.Database), ANSIQuotes: query.ANSIQuotes, NoBackslashEscapes: query.NoBackslashEscapes,
	})
	if parsed.Kind == statement.DDL || parsed.Kind == statement.DML || parsed.Kind == statement.Unknown {
		d.widenTouches(tx, &parsed, utf8.Valid(query.SQL))
	}
	switch parsed.Kind {
	case statement.Begin:
		t.begun = true
	case statement.XAStart:
		t.begun = true
		d.emitter.BeginXA(tx)
	case statement.Commit:
		t.begun = false
	case statement.Rollback, statement.RollbackTo:
		t.begun = t.begun && parsed.Kind == statement.RollbackTo
		for _, written := range t.wrote { // these rows are appended, and the server has taken some back
			err = d.emitter.RecopyDependents(ctx, tx, written, "the binlog holds rows of %s that were rolled back")
			if err != nil {
				break
			}
		}
	case statement.XACommit, statement.XARollback:
		t.begun = false
		err = d.resolvePrepared(ctx, tx, parsed.XID, parsed.Kind == statement.XACommit)
	case statement.DDL, statement.Unknown:
		t.begun = t.begun || parsed.OpensTransaction
		d.applyDDL(tx, parsed, query.SQL)
		err = d.noteDropOrReturn(ctx, tx, parsed)
	case statement.DML:
		err = d.applyStatement(ctx, tx, parsed, query.AccessedDatabases())
	case statement.Harmless:
		if bytes.Contains(bytes.ToUpper(query.SQL), []byte("VIEW")) {
			d.rereadViews(tx)
		}
	case statement.Savepoint, statement.XAEnd:
	}
	if err == nil && !t.begun {
		d.commit(tx, end)
	}
	return err
}

// applyDDL makes the schemas pending that a statement may have changed.
func (d *decoder) applyDDL(tx *sequencer.Tx, parsed statement.Statement, sql []byte) {
	for _, touch := range parsed.Tables {
		t := d.tables.Follow(tx, touch.Name)
		if t == nil || parsed.IfNotExists && t.Definition != nil && !t.Pending() { // logged though nothing happened
			continue
		}
		if !touch.SameLayout || touch.Rows {
			upper := bytes.ToUpper(sql)
			d.tables.Redefine(tx, t, touch, bytes.Contains(upper, []byte("REFERENCES")))
			if bytes.Contains(upper, []byte("RENAME")) {
				t.NoteRename(tx)
			}
		} else if t.Pending() || len(t.Outputs) < len(t.Uses) {
			// A rebuild that is not atomic shows the table without its keys, or not at all, before it is logged.
			d.tables.MarkPending(tx, t)
		}
	}
}

// rereadViews follows a statement that may have put a view in the place of a missing table, or taken one away. The
// rows of such a view would never reach the index, so it has to stall and say so.
func (d *decoder) rereadViews(tx *sequencer.Tx) {
	for _, t := range d.tables.All(tx) {
		if len(t.Uses) > 0 && (t.Definition == nil || t.Definition.View) {
			d.tables.MarkPending(tx, t)
		}
	}
}

// widenTouches names every followed table that the statement may reach without naming it readably.
func (d *decoder) widenTouches(tx *sequencer.Tx, parsed *statement.Statement, readable bool) {
	for i := range parsed.Tables {
		touch := &parsed.Tables[i]
		touch.Name = plan.Fold(d.spelling, touch.Name)
		// In another charset, the names of columns may be misread.
		touch.Rows = touch.Rows || !readable && !isASCII(strings.Join(slices.Concat(touch.Replaced, touch.Modified), ""))
	}
	if readable && len(parsed.Databases) == 0 {
		return
	}
	for name := range d.tables.All(tx) {
		dropped := slices.ContainsFunc(parsed.Databases, func(database string) bool {
			return plan.Fold(d.spelling, schema.Name{Database: database}).Database == name.Database
		})
		if dropped || !readable && !isASCII(name.String()) {
			parsed.Tables = append(parsed.Tables, statement.Touch{Name: name, Rows: true})
		}
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// applyStatement schedules the repair after a write that was logged as a statement, without its rows. accessed are the
// databases that it has opened, or nil if the server does not say.
func (d *decoder) applyStatement(ctx context.Context, tx *sequencer.Tx, parsed statement.Statement, accessed []string) error {
	databases := map[string]bool{}
	for _, database := range accessed {
		databases[plan.Fold(d.spelling, schema.Name{Database: database}).Database] = true
	}
	for _, touch := range parsed.Tables {
		databases[touch.Name.Database] = true
		if table := d.tables.Follow(tx, touch.Name); table != nil {
			if err := d.emitter.RecopyDependents(ctx, tx, table, "a write to %s was logged as a statement, without its rows"); err != nil {
				return err
			}
		}
	}
	// A trigger, a function or a view may carry the write to any other table, and our grants do not show which.
	reached := d.sequencer.Topics()
	if !parsed.Indirect && (accessed != nil || isHeartbeat(parsed)) {
		reached = d.topicsThatDependOn(tx, databases)
	}
	for _, topic := range reached {
		d.tables.ForgetChildMapsOf(tx, topic)
		if err := d.emitter.Request(ctx, tx, topic, emit.Effect{Job: &jobs.Job{
			Reason: "a write was logged as a statement, which hides what its triggers and functions changed", Stale: true, Compare: true,
		}}); err != nil {
			return err
		}
	}
	return nil
}

// isHeartbeat recognizes the writes of pt-heartbeat and of Amazon RDS. They come as often as every second, so if each
// were suspected of reaching other databases, the indexes would be compared without end.
func isHeartbeat(parsed statement.Statement) bool {
	return len(parsed.Tables) == 1 && strings.Contains(strings.ToLower(parsed.Tables[0].Name.Table), "heartbeat")
}

// topicsThatDependOn returns the topics that use a table of these databases, or that such a table cascades into.
func (d *decoder) topicsThatDependOn(tx *sequencer.Tx, databases map[string]bool) (topics []*sequencer.Topic) {
	for name, table := range d.tables.All(tx) {
		if databases[name.Database] {
			topics = lists.Union(topics, table.Dependents())
		}
	}
	return topics
}
