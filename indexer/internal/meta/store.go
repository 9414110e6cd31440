package meta

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/pace"
)

// ceilingStep is how far the ceiling is raised at a time, in versions, which are microseconds.
const ceilingStep = uint64(time.Hour / time.Microsecond)

// A Store changes the Meta of the indexes in one engine. The index manager and the writers of a process share it.
type Store struct {
	client *engine.Client
	// editing keeps this process's changes apart. The engine cannot make them conditional, so of two changes at the same
	// time one would be lost.
	editing [16]pace.Lock

	mu sync.Mutex
	// stamps has each index's stamp as this process last saw it, so that a writer seldom has to ask.
	stamps map[string]seenStamp
	// ceilings has the ceiling that this process's writers rely on, by index.
	ceilings map[string]uint64
}

type seenStamp struct {
	pipeline string // empty for an index without a stamp
	at       time.Time
}

func (s seenStamp) admits(pipeline string) bool { return s.pipeline == "" || s.pipeline == pipeline }

// NewStore makes one. It sends nothing yet.
func NewStore(client *engine.Client) *Store {
	return &Store{client: client, stamps: map[string]seenStamp{}, ceilings: map[string]uint64{}}
}

// Edit stores what edit changes, and gives the result.
func (s *Store) Edit(ctx context.Context, name string, edit func(m *Meta, index *engine.Index) (changed bool)) (Meta, error) {
	lock := &s.editing[(len(name)+int(name[0]))%len(s.editing)]
	if err := lock.Lock(ctx); err != nil {
		return Meta{}, err
	}
	defer lock.Unlock()
	index, err := s.client.Require(ctx, name)
	if err != nil {
		return Meta{}, err
	}
	m, err := Of(name, index)
	if err != nil {
		return Meta{}, err
	}
	fresh := m == nil
	if fresh {
		m = &Meta{Format: Format, Foreign: true}
	}
	if !edit(m, index) && !fresh {
		return *m, nil
	}
	all := engine.Object{}
	others, _ := index.Mappings["_meta"].(engine.Object)
	maps.Copy(all, others)
	all[Key] = m
	return *m, s.client.PutMapping(ctx, name, engine.Object{"_meta": all})
}

// RaiseCeiling makes sure that the ceiling is above a version, and gives it. It raises it to a whole step, so
// that writers in different processes which raise it at the same time store the same number.
func (s *Store) RaiseCeiling(ctx context.Context, name string, version uint64) (uint64, error) {
	m, err := s.Edit(ctx, name, func(m *Meta, _ *engine.Index) bool {
		low := m.Ceiling < version
		if low {
			m.Ceiling = (version/ceilingStep + 2) * ceilingStep
		}
		return low
	})
	if err == nil && version > 0 {
		s.mu.Lock()
		s.ceilings[name] = m.Ceiling
		s.mu.Unlock()
	}
	return m.Ceiling, err
}

// restoreCeiling puts back the ceiling that the writers rely on, if found has a lower one. That happens when another
// process reads the _meta before the ceiling is raised here, and stores its own change afterwards.
func (s *Store) restoreCeiling(ctx context.Context, name string, found *engine.Index) error {
	s.mu.Lock()
	reliedOn := s.ceilings[name]
	s.mu.Unlock()
	current, err := Of(name, found)
	if err != nil || current == nil || current.Ceiling >= reliedOn {
		return err
	}
	_, err = s.Edit(ctx, name, func(m *Meta, _ *engine.Index) bool {
		low := m.Ceiling < reliedOn
		m.Ceiling = max(m.Ceiling, reliedOn)
		return low
	})
	return err
}

// Observe remembers the stamp on an index, from the answer to a request that was sent at askedAt.
func (s *Store) Observe(name string, found *engine.Index, askedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stamps[name] = seenOn(found, askedAt)
}

func seenOn(found *engine.Index, askedAt time.Time) seenStamp {
	seen := seenStamp{at: askedAt}
	if stamp := StampOf(found); stamp != nil {
		seen.pipeline = stamp.Pipeline
	}
	return seen
}

// RequireStamp keeps a writer out of an index that another pipeline has stamped. Without it, a process that was stopped
// or frozen during a take-over would write its backlog there before it noticed. Whenever it has to read the
// _meta, it also repairs the ceiling.
func (s *Store) RequireStamp(ctx context.Context, name, pipeline string) error {
	s.mu.Lock()
	seen := s.stamps[name]
	s.mu.Unlock()
	if time.Since(seen.at) < ownership.TrustTime && seen.admits(pipeline) {
		return nil
	}
	asked := time.Now()
	found, err := s.client.Require(ctx, name)
	if err != nil {
		return err
	}
	s.Observe(name, found, asked)
	if seenOn(found, asked).admits(pipeline) {
		return s.restoreCeiling(ctx, name, found)
	}
	return fmt.Errorf("another Tailrace has written the index %s, so writes wait until it is clear whose it is", name)
}
