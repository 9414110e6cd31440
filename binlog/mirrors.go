package binlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/stored"
)

const mirrorPrefix = "mirror/"

// mirrors are those that the source keeps, each with what it is owed.
type mirrors struct {
	mu      sync.Mutex // guards the maps, and each mirror's fields but the first four
	byName  map[string]*mirror
	byFeed  map[*feed][]*mirror
	loaded  map[string]ledger
	running context.Context // mirrors come and go while Run runs
}

type mirror struct {
	change.Mirror
	name   string
	feed   *feed
	wake   chan struct{}
	saving sync.Mutex // keeps the stored ledgers in order

	ledger    ledger
	problem   string
	waits     cause.Tracker
	cancelRun context.CancelFunc
	stop      func() // ends its goroutine and waits for it
	removed   bool

	spot spotCursor // has a lock of its own
}

// A ledger is a mirror's stored state.
type ledger struct {
	Topic string `json:"topic"`
	Rule  string `json:"rule"`
	// AboveCeiling is set once our versions exceed whatever the mirror held when we met it.
	AboveCeiling bool  `json:"above_ceiling,omitempty"`
	Owed         *debt `json:"owed,omitempty"`
	Run          *run  `json:"run,omitempty"`
	Held         int   `json:"held,omitempty"`
	// Had counts the entries before the first of the copies that are unfinished or held.
	Had *int `json:"had,omitempty"`
}

func (s *Source) loadMirrors(ctx context.Context) (err error) {
	s.mirrors.byName, s.mirrors.byFeed = map[string]*mirror{}, map[*feed][]*mirror{}
	s.mirrors.loaded, err = stored.Load[ledger](ctx, s.log, mirrorPrefix)
	return err
}

// AddMirror keeps a mirror equal to a topic's tables. It is owed the first request unless the source has kept it
// before, under the same name and rule. Its consumer's place in the topic must be fixed already.
func (s *Source) AddMirror(ctx context.Context, name, topic, rule string, target change.Mirror, first change.Request) error {
	f := s.feed(topic)
	if f == nil {
		return fmt.Errorf("no feed writes the topic %q", topic)
	}
	all := &s.mirrors
	all.mu.Lock()
	m := &mirror{Mirror: target, name: name, feed: f, wake: make(chan struct{}, 1), ledger: all.loaded[name]}
	delete(all.loaded, name)
	known := m.ledger.Topic == topic && m.ledger.Rule == rule
	if !known {
		m.ledger = ledger{Topic: topic, Rule: rule, Owed: requested(first), Held: m.ledger.Held, Had: m.ledger.Had}
	}
	all.byName[name], all.byFeed[f] = m, append(slices.Clip(all.byFeed[f]), m)
	f.active.Store(true)
	if all.running != nil {
		s.startMirror(all.running, m)
	}
	all.mu.Unlock()
	if known {
		return nil
	}
	return s.saveLedger(ctx, m)
}

func requested(r change.Request) *debt {
	return &debt{
		Reason: r.Reason, Since: cmp.Or(r.Since, time.Now()), Stale: r.Stale, All: !r.Compare, Compare: r.Compare, Verify: r.Verify,
		Unordered: !r.Logged, Allowed: r.AllowDeletes, Overwritten: r.Overwritten, restart: true,
	}
}

// RemoveMirror stops keeping a mirror and forgets it. A mirror's own methods must not call it for that mirror.
func (s *Source) RemoveMirror(ctx context.Context, name string) error {
	all := &s.mirrors
	all.mu.Lock()
	m := all.byName[name]
	if m == nil {
		all.mu.Unlock()
		return nil
	}
	delete(all.byName, name)
	all.byFeed[m.feed] = slices.DeleteFunc(slices.Clone(all.byFeed[m.feed]), func(other *mirror) bool { return other == m })
	m.feed.active.Store(len(all.byFeed[m.feed]) > 0)
	m.removed = true
	stop := m.stop
	all.mu.Unlock()
	if stop != nil {
		stop()
	}
	m.saving.Lock()
	defer m.saving.Unlock()
	return stored.Delete(ctx, s.log, mirrorPrefix+name)
}

func (s *Source) startMirrors(ctx context.Context) error {
	all := &s.mirrors
	all.mu.Lock()
	var gone []string
	for name := range all.loaded {
		gone = append(gone, mirrorPrefix+name)
	}
	all.loaded, all.running = nil, ctx
	for _, m := range all.byName {
		s.startMirror(ctx, m)
	}
	all.mu.Unlock()
	return stored.Delete(ctx, s.log, gone...)
}

func (s *Source) startMirror(ctx context.Context, m *mirror) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	m.stop = func() { cancel(); <-done }
	s.background.Go(func() {
		defer close(done)
		s.payDebts(ctx, m)
	})
}

func (s *Source) stopMirrors() {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	s.mirrors.running = nil
}

func (s *Source) mirrorsOf(f *feed) []*mirror {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	return s.mirrors.byFeed[f]
}

func (s *Source) mirrorNamed(name string) (*mirror, error) {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	if m := s.mirrors.byName[name]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("%q is not being kept", name)
}

func (s *Source) saveLedger(ctx context.Context, m *mirror) error {
	m.saving.Lock()
	defer m.saving.Unlock()
	s.mirrors.mu.Lock()
	encoded, removed := stored.Encode(&m.ledger), m.removed
	s.mirrors.mu.Unlock()
	if removed {
		return nil
	}
	return stored.PutEncoded(ctx, s.log, mirrorPrefix+m.name, encoded)
}

// Resync has a mirror copied again. Jobs tells when that is done.
func (s *Source) Resync(ctx context.Context, name string, request change.Request) error {
	m, err := s.mirrorNamed(name)
	if err != nil {
		return err
	}
	if request.Conflict > 0 && request.Conflict <= s.writer.stored.Load() {
		return nil
	}
	return s.charge(ctx, m, *requested(request))
}

// Recopy makes up for records that a feed's topic, or its work topic, has lost since a time.
func (s *Source) Recopy(ctx context.Context, topic string, since time.Time) error {
	for _, f := range s.feeds {
		if f.Topic != topic && WorkTopic(f.Topic) != topic {
			continue
		}
		for _, m := range s.mirrorsOf(f) {
			d := debt{Reason: "Kafka removed changes before they were consumed", Since: since, Stale: true, All: true, restart: true}
			// A debt that was owed already may not be stored yet.
			if err := cmp.Or(s.charge(ctx, m, d), s.saveLedger(ctx, m)); err != nil {
				return err
			}
		}
	}
	return s.log.Commit(ctx)
}

// owe adds a debt to each mirror of a feed. It is stored before any position that passes its cause.
func (s *Source) owe(ctx context.Context, f *feed, d debt) error {
	d.Since = s.progress.owedSince()
	for _, m := range s.mirrorsOf(f) {
		if err := s.charge(ctx, m, d); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) oweAll(ctx context.Context, d debt) error {
	for _, f := range s.feeds {
		if err := s.owe(ctx, f, d); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) charge(ctx context.Context, m *mirror, d debt) error {
	s.mirrors.mu.Lock()
	l := &m.ledger
	grew := l.Owed == nil
	if grew {
		fresh := d
		l.Owed = &fresh
	} else {
		grew = l.Owed.merge(d)
	}
	if l.Run != nil && d.restart && d.All {
		l.Owed.merge(l.Run.debt)
		l.Run, grew, m.problem = nil, true, ""
		if m.cancelRun != nil {
			m.cancelRun()
		}
	}
	s.mirrors.mu.Unlock()
	if !grew {
		return nil
	}
	if d.copies() {
		s.logger.Info("a copy is owed", zap.String("index", m.name), zap.String("reason", d.Reason))
	}
	select {
	case m.wake <- struct{}{}:
	default:
	}
	return s.saveLedger(ctx, m)
}

// auditing reports whether an audit of this link is owed or under way.
func (s *Source) auditing(f *feed, link string) bool {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	return slices.ContainsFunc(s.mirrors.byFeed[f], func(m *mirror) bool {
		return m.ledger.Owed != nil && slices.Contains(m.ledger.Owed.Links, link) || m.ledger.Run != nil && slices.Contains(m.ledger.Run.Links, link)
	})
}

// Jobs gives what a mirror is owed, and how many removals from it are held.
func (s *Source) Jobs(name string) (jobs []change.Job, held int) {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	m := s.mirrors.byName[name]
	if m == nil {
		return nil, 0
	}
	if r := m.ledger.Run; r != nil {
		jobs = append(jobs, r.job(m.problem))
		r.describeProgress(&jobs[0])
	}
	if d := m.ledger.Owed; d != nil {
		jobs = append(jobs, d.job(m.problem))
	}
	for i := range jobs {
		jobs[i].WaitsFor = m.waits.Report().WaitsFor
	}
	return jobs, m.ledger.Held
}
