package indexer

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
)

// ownerGoesFirst is how long the name of another source's deleted index is left to that source, which makes it anew.
const ownerGoesFirst = 3 * surveyEvery

// mend looks at a target while nothing else can change its entry, and acts on whatever is not as we left it.
// It may put another target in its place.
func (x *index) mend(ctx context.Context, e *entry, name string) error {
	t := e.find(name)
	if t == nil {
		return nil
	}
	all, err := x.client.Get(ctx, name)
	if err != nil {
		return err
	}
	behind, err := x.client.Get(ctx, x.name)
	if err != nil {
		return err
	}
	found, live := all[name], t == &e.Live
	if _, err := metaOf(name, found); err != nil {
		return err
	}
	if live && x.lostRace(t, behind) {
		if err := x.client.ChangeAliases(ctx, aliasAction("remove", name, x.name)); err != nil {
			return err
		}
		delete(behind, name)
	}
	if found != nil || len(behind) > 0 {
		x.seenAt = time.Now()
	}
	switch {
	case found == nil && t.OwnedElsewhere != "" && len(behind) == 0 && time.Since(x.seenAt) < ownerGoesFirst:
		return nil
	case found == nil && t.isUnmade() && t.OwnedElsewhere == "" && (!live || len(behind) == 0): // Prepare creates it
		return nil
	case found == nil:
		return x.replace(ctx, e, t, behind, "the index was deleted or replaced")
	case live && e.Next == nil && len(behind) > 0 && behind[name] == nil:
		return x.replace(ctx, e, t, behind, "the name now stands for another index")
	case found.Identity() != t.Identity && t.Identity != "":
		x.logger.Warn("the index has been made anew or restored; copying it again", zap.String("name", name))
		t.forgetIndex()
		return x.recopy(ctx, t, change.Request{Reason: "the index was deleted or replaced", Overwritten: true})
	}
	return x.mendExisting(ctx, e, t, found, behind)
}

func (x *index) mendExisting(ctx context.Context, e *entry, t *target, found *engine.Index, behind map[string]*engine.Index) (err error) {
	if err := x.checkOwner(ctx, e, t, found); err != nil || t.OwnedElsewhere != "" || ctx.Err() != nil {
		return err
	}
	if t == &e.Live {
		err = x.mendLiveAliases(ctx, t, found, behind)
	} else {
		err = x.mendNextAliases(ctx, t, found, behind)
	}
	if err != nil {
		return err
	}
	if err := x.checkRestart(ctx, t, found); err != nil || ctx.Err() != nil {
		return err
	}
	return x.checkIngest(ctx, t, found)
}

// recopy asks for a copy, or a comparison, that search is wrong without. A copy cancels the one that is under way, and
// with it the context if the caller is Prepare. The caller must then still return nil, so that its entry is stored.
func (x *index) recopy(ctx context.Context, t *target, request change.Request) error {
	request.Stale = true
	return x.source.Resync(context.WithoutCancel(ctx), t.Name, request)
}

// replace gives up a target whose index is gone, or is no longer what the name stands for.
func (x *index) replace(ctx context.Context, e *entry, t *target, behind map[string]*engine.Index, reason string) error {
	if t != &e.Live {
		x.logger.Warn("copying again", zap.String("reason", reason), zap.String("name", t.Name))
		t.Pinned = false
		x.beginReplacement(e, t.First)
		return nil
	}
	if e.Next != nil && behind[e.Next.Name] != nil { // the alias was moved before a crash, and Publish finishes that
		return nil
	}
	replacement, outdated, err := x.findTarget(ctx, x.adopt)
	if err != nil || replacement.Name == t.Name {
		return err
	}
	x.logger.Warn("copying again", zap.String("reason", reason), zap.String("name", t.Name))
	replacement.First = change.Request{Reason: reason, Stale: true}
	if jobs, _ := x.source.Jobs(t.Name); len(jobs) > 0 && jobs[0].Stale { // search has been wrong since then
		replacement.First.Since = jobs[0].Since
	}
	e.abandonNext()
	e.Dropped, e.Live = append(e.Dropped, e.Live), replacement
	x.held.Store(false)
	if outdated && t.isUnmade() {
		x.bringRuleIn(e, true)
	}
	return nil
}

// checkRestart has the index compared with MySQL if a shard has been opened from files since we last looked. Those may
// be older than the writes that the engine acknowledged: after a restored backup, a lost disk or an unsynced translog.
func (x *index) checkRestart(ctx context.Context, t *target, found *engine.Index) error {
	recoveries, err := x.client.Recoveries(ctx, []string{t.Name})
	if err != nil || recoveries == nil {
		return err
	}
	starts, complete := found.Starts(recoveries[t.Name])
	if !complete {
		return errShardsDown(t.Name)
	}
	if t.Starts != nil && !t.hasRestarted(starts) {
		return nil
	}
	known := t.Starts != nil
	t.Starts = starts
	if !known {
		return nil
	}
	const reason = "the search engine has restarted, and may have lost writes"
	x.logger.Info("comparing the index with MySQL", zap.String("reason", reason), zap.String("name", t.Name))
	return x.recopy(ctx, t, change.Request{Reason: reason, Compare: !storageOf(found).Hides()})
}

func (t *target) hasRestarted(starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return !slices.Contains(t.Starts, start) })
}
