package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// beginListing holds the patterns' feeds back until their tables have been listed.
func (s *Source) beginListing() {
	if !s.tables.listing {
		s.countListing(1)
	}
	s.tables.listingRound++
	s.wakeSettler()
}

func (s *Source) countListing(step int) {
	s.tables.listing = step > 0
	s.tables.unsettled += step
	for _, f := range s.feeds {
		if f.Taps[0].Table.IsPattern() {
			f.unsettled += step
		}
	}
}

// settleTables resolves doubts for as long as the source runs. The server only tells today's definition, so it is
// read, and then taken once the stream has reached the head as it stood after the read without meeting another DDL.
func (s *Source) settleTables(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.tables.wake:
		}
		if err := s.persist(ctx, "reading table definitions", func() error { return s.settleOnce(ctx) }); err != nil {
			return err
		}
	}
}

// warnOf logs failures of something that will be tried again, but for those that the stream reports itself.
func (s *Source) warnOf(doing string) func(error) {
	return func(err error) {
		if !errors.Is(err, errStreamDown) && !errors.Is(err, errSpoiled) {
			s.logger.Warn(doing+" failed; trying again", zap.Error(err))
		}
	}
}

// A lookup is a definition that was read in one round of a doubt.
type lookup struct {
	table      *table
	round      int
	definition *schema.Table
	denied     bool
}

func (l *lookup) read(ctx context.Context, db *Database, conn *wire.Conn) (err error) {
	l.definition, err = db.load(ctx, conn, l.table.name)
	if err == nil && l.definition == nil {
		l.denied, err = isDenied(ctx, conn, l.table.name)
	}
	return err
}

func (s *Source) settleOnce(ctx context.Context) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	var lookups []lookup
	for _, t := range s.tables.byName {
		if t.doubt != nil {
			lookups = append(lookups, lookup{table: t, round: t.doubt.round})
		}
	}
	listing, listingRound, point := s.tables.listing, s.tables.listingRound, s.point()
	s.turn.Release()
	if len(lookups) == 0 && !listing {
		return nil
	}

	var listed []schema.Name
	head, err := s.readAfter(ctx, point, func(conn *wire.Conn) (err error) {
		for i := range lookups {
			if err := lookups[i].read(ctx, s.db, conn); err != nil {
				return err
			}
		}
		for _, f := range s.feeds {
			if listing && f.Taps[0].Table.IsPattern() {
				names, err := expand(ctx, conn, f.Taps[0].Table)
				if err != nil {
					return err
				}
				listed = append(listed, names...)
			}
		}
		return nil
	})
	if err == nil {
		err = s.progress.await(ctx, head)
	}
	if err == nil {
		err = s.takeTurn(ctx)
	}
	if err != nil {
		return err
	}
	defer s.turn.Release()
	if point.session != s.reader.sessions {
		return errSpoiled
	}
	for _, name := range listed {
		s.follows(name)
	}
	if listing && listingRound == s.tables.listingRound {
		s.countListing(-1)
	}
	if err := s.adopt(ctx, slices.DeleteFunc(lookups, s.outdated)); err != nil {
		return err
	}
	return s.flush(ctx)
}

// outdated reports whether a lookup has to be made again. One that brings new parents waits a round for them,
// so that a table is never copied while a cascade into it could pass unseen.
func (s *Source) outdated(f lookup) bool {
	stale := f.round != f.table.doubt.round
	for _, parent := range cascadingParents(f.definition) {
		if s.tables.byName[parent] == nil {
			s.doubtTable(s.newTable(parent)).lost = true
			stale = true
		}
	}
	return stale
}

func (s *Source) adopt(ctx context.Context, lookups []lookup) error {
	for _, f := range lookups {
		if err := s.oweForDoubt(ctx, f); err != nil {
			return err
		}
	}
	held := make([][]heldRows, len(lookups))
	for i, f := range lookups {
		t := f.table
		held[i] = s.takeHeld(t.doubt)
		t.definition, t.denied, t.doubt = f.definition, f.denied, nil
		t.unseen = t.unseen && t.definition == nil
		s.tables.unsettled--
		for _, tap := range t.taps {
			tap.feed.unsettled--
		}
		s.storeTable(t, 0)
	}
	s.replan()

	// The held rows are of earlier transactions than the one that the stream may be in.
	inside := s.reader.transaction
	s.reader.transaction = transaction{}
	defer func() { s.reader.transaction = inside }()
	for i, f := range lookups {
		for _, each := range held[i] {
			if err := s.applyRows(ctx, f.table, each.binding, each.rows); err != nil {
				s.doubtTable(f.table).lost = true
				return err
			}
		}
		if t := f.table; t.definition == nil && t.doubt == nil && !t.unseen && s.onlyPatternsCover(t) {
			delete(s.tables.byName, t.name)
			s.writer.batch.Delete(tableKey(t.name))
		}
	}
	return nil
}

func (s *Source) onlyPatternsCover(t *table) bool {
	for _, other := range s.tables.byName {
		if slices.Contains(cascadingParents(other.definition), t.name) {
			return false
		}
	}
	return !slices.ContainsFunc(t.taps, func(tap tapOf) bool { return tap.feed.Taps[tap.index].Table == t.name })
}

// oweForDoubt owes whatever copies the end of a doubt calls for. They are stored before the definition is.
func (s *Source) oweForDoubt(ctx context.Context, f lookup) error {
	t, d := f.table, f.table.doubt
	if t.definition == nil && f.definition == nil {
		if t.unseen && f.denied {
			return s.copyForUnreadable(ctx, t)
		}
		return nil
	}
	// A foreign key that came and went leaves no trace in the definition, but may have cascaded meanwhile.
	if d.namedParent && d.statements > 1 {
		reason := fmt.Sprintf("the table %s may have had another foreign key for a time", t.name)
		for _, dependent := range t.dependents() {
			if err := s.owe(ctx, dependent, debt{Reason: reason, Stale: true, Compare: true}); err != nil {
				return err
			}
		}
	}
	reason := fmt.Sprintf("the table %s was altered, replaced or emptied", t.name)
	if d.statements == 0 {
		reason = fmt.Sprintf("rows of %s went by while its definition was unknown", t.name)
	}
	for _, tap := range t.taps {
		owed := tap.feed.copyOf(tap.index, t.name, reason)
		owed.restart = true
		// No statement removed the table, so it may only be hidden from us.
		owed.Unordered = f.definition == nil && !d.touch.Rows
		if !d.lost && !d.touch.Rows {
			same, retyped := s.compare(tap, t.definition, f.definition, d.touch.Replaced)
			if same && !retyped {
				continue
			} else if same { // the mirror may need a wider type, and no row
				owed = &debt{Reason: reason, Stale: true}
			}
		}
		if err := s.owe(ctx, tap.feed, *owed); err != nil {
			return err
		}
	}
	// A cascade may be among the lost rows, or have followed a foreign key that we did not know of.
	if d.lost || !slices.Equal(linkPrefixes(t.definition), linkPrefixes(f.definition)) {
		for _, trigger := range t.triggers {
			if err := s.owe(ctx, trigger.child.feed, *trigger.child.copy(reason)); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare reports whether a tap makes the same records under both definitions, and if so, whether from other types.
func (s *Source) compare(tap tapOf, before, after *schema.Table, replaced []string) (same, retyped bool) {
	if before == nil || after == nil {
		return false, false
	}
	was, errBefore := newPlan(tap.feed, tap.index, before, &s.db.charsets)
	is, errAfter := newPlan(tap.feed, tap.index, after, &s.db.charsets)
	if errBefore != nil || errAfter != nil || !slices.Equal(linkPrefixes(before), linkPrefixes(after)) ||
		!slices.Equal(qualified("", before, was.key), qualified("", after, is.key)) ||
		!slices.Equal(qualified("", before, was.order), qualified("", after, is.order)) || len(was.used) != len(is.used) ||
		was.filter.basis != is.filter.basis {
		return false, false
	}
	// Without a unique key on a configured id, two rows may share a document.
	if id := tap.feed.Taps[0].Key; tap.index == 0 && before.IsUnique(id) != after.IsUnique(id) {
		return false, false
	}
	for _, position := range is.used {
		column, at := &after.Columns[position], before.Find(after.Columns[position].Name)
		if at < 0 || !slices.Contains(was.used, at) || schema.HasName(replaced, column.Name) {
			return false, false
		}
		old := &before.Columns[at]
		// A collation changes no value, but it does change what a join, a condition or the order of pages gives.
		recollated := old.Collation != column.Collation && (tap.feed.KeysOnly || slices.Contains(is.order, position))
		// Nor does ZEROFILL, but it changes the text that SQL makes of a number.
		repadded := tap.feed.KeysOnly && old.Type != column.Type && strings.Contains(old.Type+column.Type, "zerofill")
		if old.Name != column.Name || !value.SameValues(old, column) || recollated || repadded {
			return false, false
		}
		retyped = retyped || old.Kind != column.Kind || column.Kind != schema.Text && old.Type != column.Type && column.Labels == nil
	}
	return true, retyped
}
