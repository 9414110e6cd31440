package sinks

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// asideTenants holds jobs.State.Aside in a form that is quick to ask. It never changes.
type asideTenants struct {
	all      []schema.Name
	tables   map[schema.Name]bool
	patterns []schema.Name
}

// repeatState follows each change of the grace or of the waiting tenants. The caller holds the lock.
func (s *Sink) repeatState() {
	s.inGrace.Store(s.state.Grace.StopsAll())
	all := s.state.Aside()
	if slices.Equal(all, s.Aside()) {
		return
	} else if len(all) == 0 {
		s.aside.Store(nil)
		return
	}
	aside := &asideTenants{all: all, tables: map[schema.Name]bool{}}
	for _, roots := range all {
		if aside.tables[roots] = true; roots.IsPattern() {
			aside.patterns = append(aside.patterns, roots)
		}
	}
	s.aside.Store(aside)
}

// Aside names the tenants that are set aside. The caller must not change the slice.
func (s *Sink) Aside() []schema.Name {
	if aside := s.aside.Load(); aside != nil {
		return aside.all
	}
	return nil
}

// SetsAside reports whether every index has set aside all of these root tables. It takes no lock.
func (g *Group) SetsAside(roots schema.Name) bool {
	return !slices.ContainsFunc(g.All(), func(sink *Sink) bool {
		aside := sink.aside.Load()
		return aside == nil || !aside.tables[roots] && !schema.AnyMatches(aside.patterns, roots)
	})
}

// SetWaiting is jobs.State.SetWaiting, and stores the state. With a run, it also notes what that run leaves out.
func (s *Sink) SetWaiting(ctx context.Context, waiting []change.WaitingTenant, run *jobs.Run) error {
	s.mu.Lock()
	known := map[change.WaitingTenant]bool{}
	for _, tenant := range s.state.Waiting {
		known[tenant] = true
	}
	changed := s.state.SetWaiting(waiting, time.Now())
	if run != nil {
		s.state.LeaveOut(run)
	}
	s.repeatState()
	s.mu.Unlock()
	if !changed {
		return nil
	}
	for _, tenant := range waiting {
		if !known[tenant] {
			s.logger.Warn("a tenant waits", zap.String("index", s.Name), zap.Stringer("table", tenant.Root), zap.String("reason", tenant.Reason))
		}
	}
	return s.Save(ctx)
}
