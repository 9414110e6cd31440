package binlog

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// A run is the paying of one debt. It is stored as it goes, and a restart goes on from there.
type run struct {
	debt
	// Version parts what the mirror held before the run from what it has been sent since. It is 0 until the run is laid out.
	Version uint64     `json:"version,omitempty"`
	Sweep   bool       `json:"sweep,omitempty"`
	Ranges  []keyRange `json:"ranges,omitempty"`
	Done    int64      `json:"done,omitempty"`
	Total   int64      `json:"total,omitempty"`

	scanned time.Duration // spent on audits and comparisons
	phase   string
}

// payDebts works off what a mirror is owed until the context ends.
func (s *Source) payDebts(ctx context.Context, m *mirror) {
	ctx = m.waits.Track(ctx)
	var restUntil time.Time
	warn := s.warnOf("copying " + m.name)
	for {
		_ = pace.Retry(ctx, func() error { // fails only with the context
			err := s.payNext(ctx, m, &restUntil)
			s.mirrors.mu.Lock()
			defer s.mirrors.mu.Unlock()
			if m.problem = ""; err != nil && !errors.Is(err, errSpoiled) {
				m.problem = cause.Explain(err)
			}
			return err
		}, warn)
		if jobs, _ := s.Jobs(m.name); len(jobs) > 0 && ctx.Err() == nil {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		}
	}
}

func (s *Source) payNext(ctx context.Context, m *mirror, restUntil *time.Time) error {
	jobs, _ := s.Jobs(m.name)
	if len(jobs) == 0 {
		return nil
	}
	// A scan that the stream asks for again and again gets a quarter of the time, and covers all causes so far.
	if jobs[0].Kind != "copy" && time.Now().Before(*restUntil) {
		return pace.Sleep(ctx, min(time.Until(*restUntil), 100*time.Millisecond))
	}
	if _, err := s.settledPlans(ctx, m.feed); err != nil {
		return err
	}
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mirrors.mu.Lock()
	l := &m.ledger
	if l.Run == nil {
		l.Run, l.Owed = &run{debt: *l.Owed}, nil
		l.Run.Unordered = l.Run.Unordered || l.Held > 0
	}
	r := l.Run
	m.cancelRun = cancel
	s.mirrors.mu.Unlock()

	held, err := s.pay(running, m, r)
	if running.Err() != nil {
		return ctx.Err() // nil after a restart
	} else if err != nil && !errors.Is(err, change.ErrSuperseded) {
		return err
	}
	if r.copies() && err == nil {
		s.logger.Info("the copy is done", zap.String("index", m.name), zap.Int64("rows", r.Done))
	} else if !r.copies() {
		*restUntil = time.Now().Add(3 * r.scanned)
	}
	return s.amend(ctx, m, r, func() {
		if l.Run = nil; r.All || held > 0 {
			l.Held = held
		}
		if l.Held == 0 {
			l.Had = nil
		}
	})
}

// amend changes a ledger and stores it, unless the run has been called off.
func (s *Source) amend(ctx context.Context, m *mirror, r *run, edit func()) error {
	s.mirrors.mu.Lock()
	if m.ledger.Run == r {
		edit()
	}
	s.mirrors.mu.Unlock()
	return s.saveLedger(ctx, m)
}

func (s *Source) pay(ctx context.Context, m *mirror, r *run) (held int, err error) {
	plans, err := s.settledPlans(ctx, m.feed)
	if err != nil {
		return 0, err
	}
	var tables []*schema.Table
	for _, p := range slices.Concat(plans...) {
		tables = append(tables, p.table)
	}
	ceiling, err := m.Prepare(ctx, tables)
	if err != nil {
		return 0, err
	}
	if r.copies() {
		if held, err = s.copyTables(ctx, m, r, plans[0], ceiling); err != nil {
			return 0, err
		}
	}
	if len(r.Links) > 0 {
		s.enter(r, change.Auditing)
		if r.scanned, err = s.audit(ctx, m, r.Links); err != nil {
			return 0, err
		}
	}
	if held == 0 && r.compares() {
		if err := m.Drain(ctx); err != nil { // the copy's last rows still count towards its own phase
			return 0, err
		}
		s.enter(r, change.Comparing)
		started := time.Now()
		if err := s.compareAndRepair(ctx, m, r); err != nil {
			return 0, err
		}
		r.scanned += time.Since(started)
	}
	if err := m.Settle(ctx); err != nil || !r.All || held > 0 {
		return held, err
	}
	s.enter(r, change.Finishing)
	if held, err = m.Publish(ctx, r.allows); held > 0 {
		s.warnHeld(m, held)
	}
	return held, err
}

func (s *Source) warnHeld(m *mirror, removals int) {
	s.logger.Warn("holding a mass removal that no binlog event ordered: check the source's address, then run `tailrace resync INDEX --allow-deletes`",
		zap.String("index", m.name), zap.Int("documents", removals))
}
