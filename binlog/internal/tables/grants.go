package tables

import (
	"context"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
)

// NoteGrants is told of tables that the user may or may not read. A tenant waits while one of its tables is revoked,
// since each query of it would fail and hold up the other tenants. Any other index reports those failures, and stalls.
//
// A tenant is copied after either change. The first copy only finds that it has to wait, and stores that.
func (s *Set) NoteGrants(ctx context.Context, tx *sequencer.Tx, revoked map[*Table]bool) error {
	changed := false
	for t, isRevoked := range revoked {
		if t.revoked == isRevoked || t.Definition == nil {
			continue
		}
		for _, use := range t.Uses {
			if !use.isTenants() {
				continue
			}
			job := jobs.CopyOf(use.Topic.Spec, use.Input, t.Name, "the grant on "+t.Name.String()+" has changed")
			if err := use.Topic.Sinks.Schedule(ctx, *job); err != nil {
				return err
			}
			use.Topic.InvalidateWindowsOf(tx, t.Name)
			changed = true
		}
	}
	for t, isRevoked := range revoked {
		t.revoked = isRevoked && t.Definition != nil
	}
	if changed {
		s.replan(tx)
	}
	return nil
}
