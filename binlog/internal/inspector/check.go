package inspector

import (
	"bytes"
	"context"
	"slices"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
)

// A tableCheck is one table in one inspection.
type tableCheck struct {
	table *tables.Table
	// definition and signs are as they were when the inspection began.
	definition *schema.Table
	signs      tables.Signs

	fingerprint uint64
	loaded      bool // its definition was asked for
	denied      bool // and the user may not read it
	differs     bool // the server has another definition
	probed      bool // it was asked for a row
	emptied     bool // and it has none
}

// beginChecks chooses the tables to check, and lists all that are followed. It leaves out those with a pending schema.
func (in *Inspector) beginChecks(ctx context.Context, wanted Scope) (checks []*tableCheck, followed map[schema.Name]bool, err error) {
	tx, err := in.sequencer.Lock(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer tx.Unlock()
	followed = make(map[schema.Name]bool, len(in.tables.All(tx)))
	for name, t := range in.tables.All(tx) {
		followed[name] = true
		if t.Signs.Replaceable && in.ddlSeen.Load() { // it may have been emptied and filled again
			if err := compareIndexesOf(ctx, t, FilterReason); err != nil {
				return nil, nil, err
			}
			t.Signs.Replaceable = false
		}
		if !t.Pending() && (t.Signs.Reopened || wanted != ReopenedTables) {
			checks = append(checks, &tableCheck{table: t, definition: t.Definition, signs: t.Signs})
		}
		t.Signs.Reopened = false
	}
	return checks, followed, nil
}

func fingerprint(ctx context.Context, conn upstream.Conn, checks []*tableCheck) error {
	names := make([]schema.Name, len(checks))
	for i, check := range checks {
		names[i] = check.table.Name
	}
	found, err := conn.Fingerprints(ctx, names)
	for _, check := range checks {
		check.fingerprint = found[check.table.Name]
	}
	return err
}

// examine fills in whether a table's definition differs from the stored one, and if asked, whether it has become empty.
func examine(ctx context.Context, conn upstream.Conn, check *tableCheck, findEmpty bool) error {
	name := check.table.Name
	changed := check.fingerprint != check.signs.Fingerprint || check.definition != check.signs.Verified
	// A grant on the whole table, after one on each of its columns, leaves the fingerprint as it is.
	changed = changed || check.definition == nil && check.fingerprint != 0
	findEmpty = findEmpty && check.definition != nil && len(check.table.Uses) > 0
	if changed {
		current, err := conn.Load(ctx, name)
		check.loaded, check.denied = true, wire.IsDenied(err)
		if err != nil {
			return upstream.UnlessUnreadable(err)
		}
		check.differs = !sameRows(check.definition, current)
	}
	if check.differs {
		// The catalog hides what the user may not read, so a revoked grant looks like a dropped column or table.
		denied, err := conn.IsDenied(ctx, name)
		check.differs, check.denied = !denied, denied
		return err
	}
	if !findEmpty {
		return nil
	}
	empty, err := conn.IsEmpty(ctx, name)
	check.probed, check.emptied = err == nil, empty
	return upstream.UnlessUnreadable(err)
}

// sameRows reports whether two definitions agree in all that the stream depends on. Secondary indexes do not count.
func sameRows(a, b *schema.Table) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameColumns := bytes.Equal(stored.Encode(a.Columns), stored.Encode(b.Columns))
	return sameColumns && slices.Equal(a.Key(), b.Key()) && slices.Equal(plan.ForeignKeyPrefixes(a), plan.ForeignKeyPrefixes(b))
}

// endChecks schedules the repair of whatever the stream has not explained meanwhile.
func (in *Inspector) endChecks(ctx context.Context, checks []*tableCheck, listed []schema.Name) error {
	tx, err := in.sequencer.Lock(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	for _, name := range listed {
		in.tables.Follow(tx, name)
	}
	checks = slices.DeleteFunc(checks, func(check *tableCheck) bool {
		t := check.table
		return t.Pending() || t.Definition != check.definition || in.tables.All(tx)[t.Name] != t
	})
	revoked := map[*tables.Table]bool{}
	for _, check := range checks {
		if check.loaded {
			revoked[check.table] = check.denied
		}
	}
	if err := in.tables.NoteGrants(ctx, tx, revoked); err != nil {
		return err
	}
	for _, check := range checks {
		if check.table.Pending() { // the check of its parent has found a change
			continue
		}
		if err := in.endCheck(ctx, tx, check); err != nil {
			return err
		}
	}
	return tx.Flush(ctx)
}

func (in *Inspector) endCheck(ctx context.Context, tx *sequencer.Tx, check *tableCheck) error {
	t := check.table
	if knownEmpty := t.Signs.Empty && t.Signs.EmptyAt == t.Signs.Writes; check.emptied && !knownEmpty {
		if err := compareIndexesOf(ctx, t, FilterReason); err != nil {
			return err
		}
	}
	if check.probed {
		t.Signs.Empty, t.Signs.EmptyAt = check.emptied, check.signs.Writes
	}
	if !check.differs {
		if t.Signs.Fingerprint != check.fingerprint || t.Signs.Verified != t.Definition {
			t.Signs.Fingerprint, t.Signs.Verified = check.fingerprint, t.Definition
			t.Store(tx, check.fingerprint)
		}
		return nil
	}
	in.logger.Warn("a table was changed by a statement that the binlog lacks; reading its definition again", zap.Stringer("table", t.Name))
	in.tables.Redefine(tx, t, statement.Touch{}, false)
	// The new definition may call for no copy, and yet rows were decoded by the old one, as when two columns swap places.
	return compareIndexesOf(ctx, t, "the table "+t.Name.String()+" was changed by a statement that the binlog lacks")
}

// compareIndexesOf has every index that uses a table compared with MySQL and repaired.
func compareIndexesOf(ctx context.Context, t *tables.Table, reason string) error {
	for _, use := range t.Uses {
		for _, job := range t.JobsFor(use.Topic, *jobs.Comparison(reason)) {
			if err := use.Topic.Sinks.Schedule(ctx, job); err != nil {
				return err
			}
		}
	}
	return nil
}
