package indexer

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/pace"
)

const (
	// largeLoadRows is the size from which a first load pays for turning refreshes and replicas off.
	largeLoadRows   = 10_000
	refreshInterval = "index.refresh_interval"
	replicas        = "index.number_of_replicas"
)

// Expect turns refreshes and replicas off for a large first load. The index itself remembers to turn them back on.
func (m *mirror) Expect(ctx context.Context, rows int64) error {
	if t := m.entry.Load().find(m.physical); t == nil || !t.Owned || rows < largeLoadRows {
		return nil
	}
	_, err := m.options.Engine.editMeta(ctx, m.physical, func(m *meta, index *engine.Index) bool {
		first := m.Restore == nil
		if first {
			m.Restore = map[string]string{refreshInterval: index.Setting(refreshInterval), replicas: index.Setting(replicas)}
		}
		return first
	})
	if err != nil {
		return err
	}
	m.refresher.loading.Store(true)
	return unlessFixed(m.client.PutSettings(ctx, m.physical, engine.Object{refreshInterval: "-1", replicas: 0}))
}

// unlessFixed forgives a hosted engine that keeps these settings to itself.
func unlessFixed(err error) error {
	if engine.StatusOf(err) == http.StatusBadRequest {
		return nil
	}
	return err
}

// endLoad puts back what Expect turned off, and waits for the replicas that have a node to go to.
func (m *mirror) endLoad(ctx context.Context) error {
	var restored bool
	err := m.ask(ctx, func() (err error) {
		restored, err = m.restoreSettings(ctx)
		return err
	})
	if err != nil || !restored {
		return err
	}
	if err := awaitReplicas(ctx, func() (engine.Health, error) { return m.client.Health(ctx, m.physical) }); err != nil {
		return err
	}
	return m.ask(ctx, func() error {
		_, err := m.options.Engine.editMeta(ctx, m.physical, func(current *meta, index *engine.Index) bool {
			m.refresher.learn(index)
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

func (m *mirror) restoreSettings(ctx context.Context) (restored bool, err error) {
	current, err := m.options.Engine.editMeta(ctx, m.physical, func(*meta, *engine.Index) bool { return false })
	if err != nil || current.Restore == nil {
		return false, err
	}
	settings := engine.Object{}
	for name, value := range current.Restore {
		if settings[name] = value; value == "" {
			settings[name] = nil
		}
	}
	if err := unlessFixed(m.client.PutSettings(ctx, m.physical, settings)); err != nil {
		return false, err
	}
	m.refresher.loading.Store(false)
	return true, nil
}

// Publish ends a first load, and moves the alias if this index was built to replace the live one.
func (m *mirror) Publish(ctx context.Context, allow func(dropped, had int) bool) (held int, err error) {
	if err := m.endLoad(ctx); err != nil {
		return 0, err
	}
	if next := m.entry.Load().Next; next == nil || next.Name != m.physical {
		m.forgetDrift()
		return 0, nil
	}
	if err := m.inspect(ctx); err != nil { // the name may have passed to another source during the copy
		return 0, err
	}
	err = m.edit(ctx, func(e *entry) error {
		if e.Next == nil || e.Next.Name != m.physical {
			return nil
		}
		behind, err := m.client.Get(ctx, m.name)
		if err != nil {
			return err
		}
		moved := len(behind) == 1 && behind[m.physical] != nil // before a crash
		delete(behind, m.physical)
		if !moved {
			if held, err = m.wouldDrop(ctx, len(behind) > 0, allow); held > 0 || err != nil {
				return err
			}
			if err := m.moveAlias(ctx, e, behind); err != nil {
				return err
			}
		}
		if e.Dropped = append(e.Dropped, e.Live); e.Live.Name != m.name {
			e.Retired = append(e.Retired, e.Live)
		}
		e.Live, e.Next = *e.Next, nil
		m.forgetDrift()
		m.logger.Info("moved the alias to the new index", zap.String("new", m.physical))
		return nil
	})
	return held, err
}

// forgetDrift is for an index that has been made or found equal as a whole.
func (x *index) forgetDrift() {
	if was := x.drift.Load(); was != nil {
		x.drift.Store(&Drift{At: was.At})
	}
	x.spot.Cleared()
}

func (m *mirror) wouldDrop(ctx context.Context, exists bool, allow func(dropped, had int) bool) (held int, err error) {
	if !exists {
		return 0, nil
	}
	had, err := m.client.Count(ctx, m.name)
	if err != nil {
		return 0, err
	}
	has, err := m.client.Count(ctx, m.physical)
	if err != nil || allow(had-has, had) {
		return 0, err
	}
	return had - has, nil
}

// moveAlias points the name at this index in one step. The old index's other aliases follow, since searches use them too.
func (m *mirror) moveAlias(ctx context.Context, e *entry, behind map[string]*engine.Index) error {
	var actions []engine.Object
	for name, old := range behind {
		if name == m.name { // an alias can only take the name of an index that goes, so a clone stays as the way back
			clone := e.Live
			clone.Name = m.physical + "-previous"
			clone.WriteTo = clone.Name
			if err := m.client.Clone(ctx, name, clone.Name); err != nil {
				return err
			}
			e.Retired = append(e.Retired, clone)
			actions = append(actions, engine.Object{"remove_index": engine.Object{"index": name}}, aliasAction("add", m.physical, m.name))
		}
		for alias, definition := range old.Aliases {
			if alias == writeAlias(name) {
				continue
			}
			added := engine.Object{}
			_ = json.Unmarshal(definition, &added) // its filter and routing, if it has any
			added["index"], added["alias"] = m.physical, alias
			if actions = append(actions, engine.Object{"add": added}); name != m.name {
				actions = append(actions, aliasAction("remove", name, alias))
			}
		}
	}
	if len(behind) == 0 {
		actions = append(actions, aliasAction("add", m.physical, m.name))
	}
	// Changes that came meanwhile must be in the new index too, or a search would go back in time.
	if err := m.Settle(ctx); err != nil {
		return err
	}
	return m.client.ChangeAliases(ctx, actions...)
}
