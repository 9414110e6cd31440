package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/change"
)

// A reconciler notices what others have done to the physical indexes of one Index, and repairs them.
type reconciler struct {
	deps    *dependencies
	index   *Index
	seenAt  time.Time              // when the name was last seen in use; Index.editing guards it
	refusal atomic.Pointer[string] // why the live index cannot be repaired
}

// An overview is what a few requests tell about many indexes at once.
type overview struct {
	indexes    map[string]*engine.Index
	recoveries map[string][]engine.Recovery // nil if the engine does not tell
	holders    map[string]int               // by alias: how many indexes have it
}

// reconcileAll notices what others have done to these indexes, and repairs each one that needs it.
func reconcileAll(ctx context.Context, deps *dependencies, indexes []*Index) error {
	view, err := takeOverview(ctx, deps, indexes)
	if err != nil {
		return err
	}
	for _, x := range indexes {
		err = errors.Join(err, x.reconciler.reconcile(ctx, view))
	}
	return err
}

func takeOverview(ctx context.Context, deps *dependencies, indexes []*Index) (view overview, err error) {
	var names []string
	for _, x := range indexes {
		names = append(names, x.name)
		for _, p := range x.Entry().Active() {
			names = append(names, p.Name)
		}
	}
	asked := time.Now()
	if view.indexes, err = deps.client.GetMany(ctx, names); err != nil {
		return view, err
	}
	view.holders = map[string]int{}
	for name, found := range view.indexes {
		deps.meta.Observe(name, found, asked)
		for alias := range found.Aliases {
			view.holders[alias]++
		}
	}
	view.recoveries, err = deps.client.Recoveries(ctx, slices.Collect(maps.Keys(view.indexes)))
	return view, err
}

// reconcile repairs each active index that is not as we left it.
func (r *reconciler) reconcile(ctx context.Context, view overview) (err error) {
	e := r.index.Entry()
	for _, p := range e.Active() {
		// An index whose copy is waiting to start is looked at by each attempt to prepare it.
		if p.AwaitsCreation() || p.OwnedElsewhere != "" || p.Rerouted != "" {
			continue
		}
		live := p.Name == e.Live.Name
		unchanged, failure := r.isUnchanged(ctx, &p, live, view)
		if failure == nil && !unchanged {
			failure = r.index.edit(ctx, func(e *catalog.Entry) error { return r.repair(ctx, callingJob{}, e, p.Name) })
		}
		if live && failure == nil {
			failure = r.reconcileSharedAliases(ctx, e, view)
		}
		if live {
			r.noteRefusal(failure)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// isUnchanged reports whether a physical index is as we left it. The overview may be older than the entry, so
// false only means that repair has to look again.
func (r *reconciler) isUnchanged(ctx context.Context, p *catalog.PhysicalIndex, live bool, view overview) (bool, error) {
	found := view.indexes[p.Name]
	if found == nil || found.Identity() != p.Identity && p.Identity != "" || !r.index.owner.isCurrent(p, found) ||
		r.lacksAlias(p, found, live) || view.holders[r.index.name] > 1 || hasSettingsToSend(p) {
		return false, nil
	}
	if s := r.index.Live(); s.Name == p.Name {
		s.Refresher.Observe(found)
	}
	effect, err := r.deps.pipelines.Effect(ctx, p.Name, found, p.IsRouted())
	if err != nil || effect.Reroutes(found) {
		return false, err
	}
	if view.recoveries == nil {
		return true, nil
	}
	starts, complete := found.Starts(view.recoveries[p.Name])
	if !complete {
		return false, shardsDownError(p.Name)
	}
	return p.Starts != nil && !p.HasRestarted(starts), nil
}

func shardsDownError(name string) error {
	return fmt.Errorf("the index %s has a shard that is not running on any node of the search engine", name)
}

// noteRefusal keeps, for the status, a failure to repair the live index that only an operator can end.
func (r *reconciler) noteRefusal(failure error) {
	var refusal string
	if isFinal(failure) {
		refusal = failure.Error()
	}
	r.refusal.Store(&refusal)
}

// repair looks at a physical index while nothing else can change its entry, and acts on whatever is not as we left it.
// It may put another physical index in its place.
func (r *reconciler) repair(ctx context.Context, job callingJob, e *catalog.Entry, name string) error {
	p := e.Find(name)
	if p == nil {
		return nil
	}
	all, err := r.deps.client.Get(ctx, name)
	if err != nil {
		return err
	}
	behind, err := r.deps.client.Get(ctx, r.index.name)
	if err != nil {
		return err
	}
	found, live := all[name], p == &e.Live
	if _, err := meta.Of(name, found); err != nil {
		return err
	}
	if live && r.index.owner.lostRace(p, behind) {
		if err := r.deps.client.ChangeAliases(ctx, aliasAction("remove", name, r.index.name)); err != nil {
			return err
		}
		delete(behind, name)
	}
	if found != nil || len(behind) > 0 {
		r.seenAt = time.Now()
	}
	switch decideRepair(e, p, observation{found: found, behind: behind, unusedFor: time.Since(r.seenAt)}) {
	case leaveAlone:
		return nil
	case replaceDeleted:
		return r.replace(ctx, e, p, behind, "the index was deleted or replaced")
	case followName:
		return r.replace(ctx, e, p, behind, "the name now stands for another index")
	case copyAgain:
		if err := r.index.recopy(ctx, job, p, change.Request{Reason: "the index was deleted or replaced", Overwritten: true}); err != nil {
			return err
		}
		r.index.logger.Warn("the index has been made anew or restored; copying it again", zap.String("name", name))
		p.ForgetIndex()
		return nil
	}
	return r.repairExisting(ctx, job, e, p, found, behind)
}

func (r *reconciler) repairExisting(ctx context.Context, job callingJob, e *catalog.Entry, p *catalog.PhysicalIndex, found *engine.Index, behind map[string]*engine.Index) (err error) {
	if err := r.index.owner.check(ctx, job, e, p, found); err != nil || p.OwnedElsewhere != "" || ctx.Err() != nil {
		return err
	}
	if p == &e.Live {
		err = r.repairLiveAliases(ctx, p, found, behind)
	} else {
		err = r.repairNextAliases(ctx, p, found, behind)
	}
	if err != nil {
		return err
	}
	if err := r.index.sendSettings(ctx, p); err != nil {
		return err
	}
	if err := r.checkRestart(ctx, job, p, found); err != nil || ctx.Err() != nil {
		return err
	}
	return r.checkIngest(ctx, job, p, found)
}

// replace gives up a physical index that is gone, or is no longer what the name stands for.
func (r *reconciler) replace(ctx context.Context, e *catalog.Entry, p *catalog.PhysicalIndex, behind map[string]*engine.Index, reason string) error {
	if p != &e.Live {
		r.index.logger.Warn("copying again", zap.String("reason", reason), zap.String("name", p.Name))
		p.Pinned = false
		r.index.beginReplacement(e, p.First)
		return nil
	}
	if e.Next != nil && behind[e.Next.Name] != nil { // the alias was moved before a crash, and Publish finishes that
		return nil
	}
	replacement, outdated, err := r.index.findLive(ctx)
	if err != nil || replacement.Name == p.Name {
		return err
	}
	r.index.logger.Warn("copying again", zap.String("reason", reason), zap.String("name", p.Name))
	replacement.First = change.Request{Reason: reason, Stale: true}
	if jobs, _ := r.deps.source.Jobs(p.Name); len(jobs) > 0 && jobs[0].Stale { // search has been wrong since then
		replacement.First.Since = jobs[0].Since
	}
	e.AbandonNext(reason)
	e.Dropped, e.Live = append(e.Dropped, e.Live), replacement
	r.index.owner.hasOwned.Store(false)
	if outdated && p.AwaitsCreation() {
		r.index.applyRule(e, true)
	}
	return nil
}

// checkRestart has the index compared with MySQL if a shard has been opened from files since we last looked. Those may
// be older than the writes that the engine acknowledged: after a restored backup, a lost disk or an unsynced translog.
func (r *reconciler) checkRestart(ctx context.Context, job callingJob, p *catalog.PhysicalIndex, found *engine.Index) error {
	recoveries, err := r.deps.client.Recoveries(ctx, []string{p.Name})
	if err != nil || recoveries == nil {
		return err
	}
	starts, complete := found.Starts(recoveries[p.Name])
	if !complete {
		return shardsDownError(p.Name)
	}
	if p.Starts != nil && !p.HasRestarted(starts) {
		return nil
	}
	known := p.Starts != nil
	p.Starts = starts
	if !known {
		return nil
	}
	const reason = "the search engine has restarted, and may have lost writes"
	if err := r.index.recopy(ctx, job, p, change.Request{Reason: reason, Compare: !drift.StorageOf(found, p.Rule.Generated).Hides()}); err != nil {
		return err
	}
	r.index.logger.Info("comparing the index with MySQL", zap.String("reason", reason), zap.String("name", p.Name))
	return nil
}

// checkIngest blocks an index while its ingest pipeline moves documents, and removes the moved documents once it has stopped.
func (r *reconciler) checkIngest(ctx context.Context, job callingJob, p *catalog.PhysicalIndex, found *engine.Index) error {
	effect, err := r.deps.pipelines.Effect(ctx, p.Name, found, p.IsRouted())
	switch {
	case err != nil:
		return err
	case effect.Reroutes(found) && p.Rerouted == "":
		if err := r.index.recopy(ctx, job, p, change.Request{Reason: "an ingest pipeline has moved documents"}); err != nil {
			return err
		}
		p.Rerouted = effect.Explain(r.index.name)
		r.index.logger.Error(p.Rerouted)
	case !effect.Reroutes(found) && p.IsRouted(): // the copy looks for each document on every shard
		p.Rerouted = ""
	case !effect.Reroutes(found) && p.Rerouted != "":
		// The copy writes and removes by id, so it would leave these as duplicates.
		if err := r.deps.client.Refresh(ctx, p.Name); err != nil {
			return err
		}
		if err := inspect.FindStrays(ctx, r.deps.client, p.Name, true, new(change.Report)); err != nil {
			return err
		}
		p.Rerouted = ""
	}
	return nil
}
