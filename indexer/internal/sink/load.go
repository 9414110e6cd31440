package sink

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
)

const (
	// largeLoadRows is the size from which a first load pays for turning refreshes and replicas off.
	largeLoadRows   = 10_000
	refreshInterval = "index.refresh_interval"
	replicas        = "index.number_of_replicas"
)

// Expect turns refreshes and replicas off for a large first load. It first stores the old values in two places, since
// losing them would leave the settings off for good. The index's _meta outlives a lost data directory. The queue's state
// outlives a writer in another process that raises the ceiling at the same moment, and so overwrites the _meta.
func (s *Sink) Expect(ctx context.Context, rows int64, documents int) error {
	isFirstLoad := documents == 0 || s.neverLoaded.Load() // live changes may reach a new index before its copy starts
	if p := s.index.Entry().Find(s.Name); p == nil || !p.Owned || !isFirstLoad || rows < largeLoadRows {
		return nil
	}
	if err := s.changingSettings.Lock(ctx); err != nil {
		return err
	}
	defer s.changingSettings.Unlock()
	saved, err := s.savedSettings(ctx)
	if err != nil {
		return err
	}
	current, err := s.options.Meta.Edit(ctx, s.Name, func(m *meta.Meta, index *engine.Index) bool {
		if m.Restore != nil {
			return false
		}
		m.Restore = saved
		if saved == nil {
			m.Restore = map[string]string{refreshInterval: index.Setting(refreshInterval), replicas: index.Setting(replicas)}
		}
		return true
	})
	if err != nil {
		return err
	}
	if err := stored.Put(ctx, s.options.Log, catalog.RestoreKey(s.Name), current.Restore); err != nil {
		return err
	}
	if err := s.options.Log.Commit(ctx); err != nil {
		return err
	}
	s.Refresher.SetLoading(true)
	return unlessFixed(s.options.Client.PutSettings(ctx, s.Name, engine.Object{refreshInterval: "-1", replicas: 0}))
}

// ChangeSettings sends dynamic settings to the engine, except those that a first load has turned off. It gives the names
// of those, which have to be sent again after EndLoad.
func (s *Sink) ChangeSettings(ctx context.Context, settings engine.Object) (held []string, err error) {
	if err := s.changingSettings.Lock(ctx); err != nil {
		return nil, err
	}
	defer s.changingSettings.Unlock()
	turnedOff, err := s.settingsToRestore(ctx)
	if err != nil {
		return nil, err
	}
	now := engine.Object{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if _, off := turnedOff[name]; off {
			held = append(held, name)
		} else {
			now[name] = settings[name]
		}
	}
	if len(now) == 0 {
		return held, nil
	}
	return held, s.options.Client.PutSettings(ctx, s.Name, now)
}

// settingsToRestore gives the former values of what Expect has turned off, or nil.
func (s *Sink) settingsToRestore(ctx context.Context) (map[string]string, error) {
	current, err := s.options.Meta.Edit(ctx, s.Name, func(*meta.Meta, *engine.Index) bool { return false })
	if err != nil || current.Restore != nil {
		return current.Restore, err
	}
	return s.savedSettings(ctx)
}

// savedSettings gives what Expect has put in the queue's state, or nil.
func (s *Sink) savedSettings(ctx context.Context) (map[string]string, error) {
	saved, err := stored.Load[map[string]string](ctx, s.options.Log, catalog.RestoreKey(s.Name))
	return saved[""], err
}

// unlessFixed drops the error of a hosted engine that does not let these settings be changed.
func unlessFixed(err error) error {
	if engine.StatusOf(err) == http.StatusBadRequest {
		return nil
	}
	return err
}

// EndLoad puts back what Expect turned off, and waits for the replicas that have a node to go to.
func (s *Sink) EndLoad(ctx context.Context) error {
	s.neverLoaded.Store(false)
	var restored bool
	err := engine.WithSlot(ctx, s.options.Requests, func() (err error) {
		restored, err = s.restoreSettings(ctx)
		return err
	})
	if err != nil || !restored {
		return err
	}
	if err := awaitReplicas(ctx, func() (engine.Health, error) { return s.options.Client.Health(ctx, s.Name) }); err != nil {
		return err
	}
	if err := stored.Delete(ctx, s.options.Log, catalog.RestoreKey(s.Name)); err != nil {
		return err
	}
	return engine.WithSlot(ctx, s.options.Requests, func() error {
		_, err := s.options.Meta.Edit(ctx, s.Name, func(current *meta.Meta, index *engine.Index) bool {
			s.Refresher.Observe(index)
			current.Restore = nil
			return true
		})
		return err
	})
}

// awaitReplicas returns once no replica is being filled. The engine places them a moment after it has taken the
// setting, and one that it has not placed for a while has no node to go to.
func awaitReplicas(ctx context.Context, look func() (engine.Health, error)) error {
	const lookEvery, placedWithin = 500 * time.Millisecond, 5 * time.Second
	for busyAt := time.Now(); ; {
		health, err := look()
		switch {
		case err != nil:
			return err
		case health.Initializing > 0:
			busyAt = time.Now()
		case health.Unassigned == 0 || health.Nodes < 2 || time.Since(busyAt) >= placedWithin:
			return nil
		}
		if err := pace.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}

func (s *Sink) restoreSettings(ctx context.Context) (restored bool, err error) {
	former, err := s.settingsToRestore(ctx)
	if err != nil || former == nil {
		return false, err
	}
	settings := engine.Object{}
	for name, value := range former {
		settings[name] = value
		if value == "" {
			settings[name] = nil
		}
	}
	if err := unlessFixed(s.options.Client.PutSettings(ctx, s.Name, settings)); err != nil {
		return false, err
	}
	s.Refresher.SetLoading(false)
	return true, nil
}
