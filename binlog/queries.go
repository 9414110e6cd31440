package binlog

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// applyQuery handles a statement that the binlog holds as text.
func (s *Source) applyQuery(ctx context.Context, event *wire.Event, end uint64) error {
	if err := event.Load(); err != nil {
		return err
	}
	query, err := event.Query()
	if err != nil {
		return err
	}
	t := &s.reader.transaction
	if string(query.SQL) == "BEGIN" {
		t.begun = true
		return nil
	}
	parsed := statement.Classify(query.SQL, statement.Session{
		Database: string(query.Database), ANSIQuotes: query.ANSIQuotes, NoBackslashEscapes: query.NoBackslashEscapes,
	})
	if parsed.Kind == statement.DDL || parsed.Kind == statement.DML || parsed.Kind == statement.Unknown {
		s.widenTouches(&parsed, utf8.Valid(query.SQL))
	}
	switch parsed.Kind {
	case statement.Begin:
		t.begun = true
	case statement.XAStart:
		t.begun, t.xa = true, new(prepared)
	case statement.Commit:
		t.begun = false
	case statement.Rollback, statement.RollbackTo:
		t.begun = t.begun && parsed.Kind == statement.RollbackTo
		for _, written := range t.wrote { // these rows are appended, and the server has taken some back
			err = s.distrustRows(ctx, written, "the binlog holds rows of %s that were rolled back")
			if err != nil {
				break
			}
		}
	case statement.XACommit, statement.XARollback:
		t.begun = false
		err = s.resolvePrepared(ctx, parsed.XID, parsed.Kind == statement.XACommit)
	case statement.DDL, statement.Unknown:
		t.begun = t.begun || parsed.OpensTransaction
		for _, touch := range parsed.Tables {
			table := s.follows(touch.Name)
			if table == nil || parsed.IfNotExists && table.definition != nil && table.doubt == nil { // logged though nothing happened
				continue
			}
			if !touch.SameLayout || touch.Rows {
				s.redefine(table, touch)
				table.doubt.namedParent = table.doubt.namedParent || bytes.Contains(bytes.ToUpper(query.SQL), []byte("REFERENCES"))
			} else if table.doubt != nil || len(table.plans) < len(table.taps) {
				// A rebuild that is not atomic shows the table without its keys, or not at all, before it is logged.
				s.doubtTable(table)
			}
		}
	case statement.DML:
		err = s.applyStatement(ctx, parsed)
	case statement.Harmless:
		if bytes.Contains(bytes.ToUpper(query.SQL), []byte("VIEW")) {
			s.rereadViews()
		}
	case statement.Savepoint, statement.XAEnd:
	}
	if err == nil && !t.begun {
		s.commit(end)
	}
	return err
}

// rereadViews follows a statement that may have put a view in the place of a missing table, or taken one away. The
// rows of such a view would never reach the index, so it has to stall and say so.
func (s *Source) rereadViews() {
	for _, t := range s.tables.byName {
		if len(t.taps) > 0 && (t.definition == nil || t.definition.View) {
			s.doubtTable(t)
		}
	}
}

// widenTouches names every followed table that the statement may reach without naming it readably.
func (s *Source) widenTouches(parsed *statement.Statement, readable bool) {
	for i := range parsed.Tables {
		touch := &parsed.Tables[i]
		touch.Name = fold(s.server, touch.Name)
		// In another charset, the names of columns may be misread.
		touch.Rows = touch.Rows || !readable && !isASCII(strings.Join(slices.Concat(touch.Replaced, touch.Modified), ""))
	}
	if readable && len(parsed.Databases) == 0 {
		return
	}
	for name := range s.tables.byName {
		dropped := slices.ContainsFunc(parsed.Databases, func(database string) bool {
			return fold(s.server, schema.Name{Database: database}).Database == name.Database
		})
		if dropped || !readable && !isASCII(name.String()) {
			parsed.Tables = append(parsed.Tables, statement.Touch{Name: name, Rows: true})
		}
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// applyStatement heals after a write that was logged as a statement, without its rows.
func (s *Source) applyStatement(ctx context.Context, parsed statement.Statement) error {
	databases := map[string]bool{}
	for _, touch := range parsed.Tables {
		databases[touch.Name.Database] = true
		if table := s.follows(touch.Name); table != nil {
			if err := s.distrustRows(ctx, table, "a write to %s was logged as a statement, without its rows"); err != nil {
				return err
			}
		}
	}
	// A trigger, a function or a view may carry the write to any other table, and our grants do not show which.
	for _, f := range s.feeds {
		if !parsed.Indirect && !slices.ContainsFunc(f.Taps, func(tap change.Tap) bool { return databases[tap.Table.Database] }) {
			continue
		}
		if err := s.cause(ctx, f, effect{Debt: &debt{
			Reason: "a write was logged as a statement, which hides what its triggers and functions changed", Stale: true, Compare: true,
		}}); err != nil {
			return err
		}
	}
	return nil
}

// distrustRows copies all that depends on a table whose rows changed in a way that the stream cannot tell.
func (s *Source) distrustRows(ctx context.Context, t *table, reasonFormat string) error {
	reason := fmt.Sprintf(reasonFormat, t.name)
	for _, tap := range t.taps {
		if err := s.cause(ctx, tap.feed, effect{Debt: tap.feed.copyOf(tap.index, t.name, reason)}); err != nil {
			return err
		}
	}
	for _, trigger := range t.triggers {
		if err := s.cause(ctx, trigger.child.feed, effect{Debt: trigger.child.copy(reason)}); err != nil {
			return err
		}
	}
	return nil
}
