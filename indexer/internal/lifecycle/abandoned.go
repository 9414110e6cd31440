package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
)

// abandonedIndexes are the physical indexes of removed rules that have yet to leave their shared aliases. Nothing updates
// them, so a search of such an alias would find deleted rows. The list is stored, since the engine may be down for long.
type abandonedIndexes struct {
	deps *dependencies

	lock  pace.Lock
	names map[string]abandonedIndex // by physical index
}

type abandonedIndex struct {
	Rule string `json:"rule"`
}

// add lists the indexes of an entry. Call it before the entry is deleted.
func (a *abandonedIndexes) add(ctx context.Context, rule string, e *catalog.Entry) error {
	if err := a.lock.Lock(ctx); err != nil {
		return err
	}
	defer a.lock.Unlock()
	for _, p := range e.Active() { // the aliases may have moved to the next index just before a crash
		if err := stored.Put(ctx, a.deps.log, catalog.AbandonedPrefix+p.Name, abandonedIndex{rule}); err != nil {
			return err
		}
		a.names[p.Name] = abandonedIndex{rule}
	}
	return nil
}

// withdraw takes each listed index out of its aliases, unless one of the configured indexes has come to use it again.
func (a *abandonedIndexes) withdraw(ctx context.Context, configured []*Index) error {
	if err := a.lock.Lock(ctx); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(a.names))
	a.lock.Unlock() // a reload must not wait for an engine that hangs
	if len(names) == 0 {
		return nil
	}
	all, err := a.deps.client.GetMany(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range names {
		var failure error
		if !slices.ContainsFunc(configured, func(x *Index) bool { return x.Entry().Find(name) != nil }) {
			failure = a.removeAliases(ctx, name, all[name])
		}
		if failure == nil {
			failure = a.forget(ctx, name)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("the index %s: %w", name, failure))
		}
	}
	return err
}

func (a *abandonedIndexes) removeAliases(ctx context.Context, name string, found *engine.Index) error {
	added := aliasesAddedBy(a.deps.pipeline, found)
	if len(added) == 0 {
		return nil
	}
	var actions []engine.Object
	for _, alias := range added {
		if found.HasAlias(alias) {
			actions = append(actions, aliasAction("remove", name, alias))
		}
	}
	if len(actions) > 0 {
		if err := a.deps.client.ChangeAliases(ctx, actions...); err != nil {
			return err
		}
		a.deps.logger.Info("took an index that is no longer configured out of its aliases", zap.String("name", name), zap.Strings("removed", added))
	}
	return a.deps.recordAliases(ctx, name, nil)
}

func (a *abandonedIndexes) forget(ctx context.Context, name string) error {
	if err := a.lock.Lock(ctx); err != nil {
		return err
	}
	defer a.lock.Unlock()
	err := stored.Delete(ctx, a.deps.log, catalog.AbandonedPrefix+name)
	if err == nil {
		delete(a.names, name)
	}
	return err
}

// aliasesAddedBy gives the aliases that Tailrace has added to an index, if that still has this pipeline's stamp.
func aliasesAddedBy(pipeline string, found *engine.Index) []string {
	if stamp := meta.StampOf(found); stamp == nil || stamp.Pipeline != pipeline {
		return nil
	}
	return addedAliases(found)
}
