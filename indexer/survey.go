package indexer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tailrace/indexer/internal/engine"
)

// An overview is what a few requests tell about many indexes at once.
type overview struct {
	indexes    map[string]*engine.Index
	recoveries map[string][]engine.Recovery // nil if the engine does not tell
	holders    map[string]int               // by alias: how many indexes have it
}

// survey notices what has happened to the indexes behind our back, and has each one mended that needs it.
func (k *Keeper) survey(ctx context.Context, indexes []*index) error {
	view, err := k.overview(ctx, indexes)
	if err != nil {
		return err
	}
	for _, x := range indexes {
		e := x.entry.Load()
		for _, t := range e.fed() {
			// A target that has a copy waiting to start is looked at by each attempt to prepare it.
			if t.isUnmade() || t.OwnedElsewhere != "" || t.Rerouted != "" {
				continue
			}
			sound, failure := x.isSound(ctx, &t, t.Name == e.Live.Name, view)
			if failure == nil && !sound {
				failure = x.edit(ctx, func(e *entry) error { return x.mend(ctx, e, t.Name) })
			}
			if t.Name == e.Live.Name {
				x.noteRefusal(failure)
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}

// isUnmade reports whether the target is one that Tailrace may have yet to create.
func (t *target) isUnmade() bool { return t.Identity == "" && t.Owned && !t.Pinned }

func (k *Keeper) overview(ctx context.Context, indexes []*index) (view overview, err error) {
	var names []string
	for _, x := range indexes {
		names = append(names, x.name)
		for _, t := range x.entry.Load().fed() {
			names = append(names, t.Name)
		}
	}
	asked := time.Now()
	if view.indexes, err = k.client.Survey(ctx, names); err != nil {
		return view, err
	}
	view.holders = map[string]int{}
	for name, found := range view.indexes {
		k.options.Engine.sightings.note(name, found, asked)
		for alias := range found.Aliases {
			view.holders[alias]++
		}
	}
	view.recoveries, err = k.client.Recoveries(ctx, slices.Collect(maps.Keys(view.indexes)))
	return view, err
}

// isSound reports whether a target is as we left it. It decides nothing: the overview may be older than the entry.
func (x *index) isSound(ctx context.Context, t *target, live bool, view overview) (bool, error) {
	found := view.indexes[t.Name]
	if found == nil || found.Identity() != t.Identity && t.Identity != "" || !x.isOwner(t, found) ||
		x.lacksAlias(t, found, live) || view.holders[x.name] > 1 {
		return false, nil
	}
	if m := x.live.Load(); m.physical == t.Name {
		m.refresher.learn(found)
	}
	effect, err := x.options.Engine.ingestEffect(ctx, t.Name, found)
	if err != nil || reroutes(effect, found) {
		return false, err
	}
	if view.recoveries == nil {
		return true, nil
	}
	starts, complete := found.Starts(view.recoveries[t.Name])
	if !complete {
		return false, errShardsDown(t.Name)
	}
	return t.Starts != nil && !t.hasRestarted(starts), nil
}

func errShardsDown(name string) error {
	return fmt.Errorf("the index %s has a shard that is not running on any node of the search engine", name)
}

// noteRefusal keeps, for the status, a failure to mend the live index that only an operator can end.
func (x *index) noteRefusal(failure error) {
	var refusal string
	if isFinal(failure) {
		refusal = failure.Error()
	}
	x.refusal.Store(&refusal)
}
