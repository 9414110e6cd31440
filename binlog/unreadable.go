package binlog

import (
	"context"
	"fmt"
	"slices"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// The binlog has the rows of every table, but the server shows a definition only to a user who may read the table.
// Without one, the rows cannot be decoded, and the table's own foreign keys are not known.

// isDenied tells a table that the user may not read from one that does not exist. The catalog shows neither.
func isDenied(ctx context.Context, conn *wire.Conn, name schema.Name) (bool, error) {
	err := conn.Exec(ctx, "SELECT * FROM "+name.SQL()+" LIMIT 0")
	return wire.IsDenied(err), unlessUnreadable(err)
}

func errUnreadable(name schema.Name) error {
	return fmt.Errorf("the table %s has changed, and the user may not read it. To fix it: GRANT SELECT ON %s TO the user", name, name.SQL())
}

// copyForUnreadable asks for the copies that follow from the first rows of a table without a definition. Later rows
// ask for them as they come.
func (s *Source) copyForUnreadable(ctx context.Context, t *table) error {
	whole := debt{Reason: fmt.Sprintf("rows of %s changed, which the user may not SELECT", t.name), Stale: true, All: true}
	for _, f := range t.dependents() {
		if err := s.owe(ctx, f, whole); err != nil {
			return err
		}
	}
	return nil
}

// dependents gives the feeds that use the table, or a table that it cascades into.
func (t *table) dependents() (feeds []*feed) {
	for _, tap := range t.taps {
		feeds = union(feeds, []*feed{tap.feed})
	}
	for _, trigger := range t.triggers {
		feeds = union(feeds, []*feed{trigger.child.feed})
	}
	return feeds
}

// noteUnfollowedDelete is told of a delete in a table that the stream does not follow. It may still cascade into an
// index, through a parent in the same database whose foreign keys the user cannot see.
func (s *Source) noteUnfollowedDelete(ctx context.Context, name schema.Name) error {
	for _, parent := range s.tables.hiddenParents {
		if parent.name.Database != name.Database {
			continue
		}
		reason := fmt.Sprintf("a delete may have cascaded through %s, which the user may not SELECT", parent.name)
		for _, f := range parent.dependents() {
			if err := s.cause(ctx, f, effect{Debt: &debt{Reason: reason, Stale: true, Compare: true}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// findUnreadable ends a replan: it stops the feeds that need a table which the user may not read, and lists the hidden parents.
func (s *Source) findUnreadable() {
	s.tables.hiddenParents = nil
	for _, t := range s.tables.byName {
		if t.definition != nil || !t.denied {
			continue
		}
		if slices.ContainsFunc(t.triggers, func(trigger *trigger) bool { return trigger.onDelete }) {
			s.tables.hiddenParents = append(s.tables.hiddenParents, t)
		}
		for _, tap := range t.taps {
			if t.unseen {
				tap.feed.problem = errUnreadable(t.name)
			}
		}
	}
}
