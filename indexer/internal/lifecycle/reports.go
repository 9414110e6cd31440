package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// writerReports acts on what the writers leave in the catalog: their errors, their requests for a higher ceiling,
// and the keys that have to be read again.
type writerReports struct {
	deps     *dependencies
	indexes  []*Index
	errors   *catalog.View[string]
	suspects *catalog.View[catalog.Suspects]
}

func newWriterReports(deps *dependencies, indexes []*Index) *writerReports {
	return &writerReports{
		deps: deps, indexes: indexes,
		errors: catalog.NewView[string](deps.log, catalog.WriterErrorPrefix), suspects: catalog.NewView[catalog.Suspects](deps.log, catalog.SuspectPrefix),
	}
}

// followErrors keeps the errors of remote writers up to date for the status. Manager.Run's own round cannot do that,
// since it may hang on the very engine that they report on.
func (w *writerReports) followErrors(ctx context.Context) {
	const atMostEvery = 200 * time.Millisecond
	for pace.Sleep(ctx, atMostEvery) == nil {
		if _, _, err := w.errors.Load(ctx); err == nil { // Run's round logs a failure
			_ = w.errors.Await(ctx)
		}
	}
}

// serveCeilings raises ceilings for the writers in other processes, so that only this process changes an index's _meta.
func (w *writerReports) serveCeilings(ctx context.Context) {
	requests := catalog.NewView[catalog.CeilingRequest](w.deps.log, catalog.CeilingPrefix)
	for ctx.Err() == nil {
		open, _, err := requests.Load(ctx)
		for name, request := range open {
			err = errors.Join(err, w.raiseCeiling(ctx, name, request))
		}
		cause.Looped(ctx, "raising version ceilings", err)
		if err == nil {
			err = requests.Await(ctx)
		}
		if err != nil {
			_ = pace.Sleep(ctx, time.Second) // the loop ends with ctx
		}
	}
}

func (w *writerReports) raiseCeiling(ctx context.Context, name string, request catalog.CeilingRequest) error {
	isOurs := func(x *Index) bool {
		p := x.Entry().Find(request.Index)
		return p != nil && p.OwnedElsewhere == ""
	}
	if slices.ContainsFunc(w.indexes, isOurs) {
		if _, err := w.deps.meta.RaiseCeiling(ctx, request.Index, request.Version); err != nil {
			return err
		}
	}
	return stored.Delete(ctx, w.deps.log, catalog.CeilingPrefix+name)
}

// clearErrors drops what a writer reported before it died, once others have left nothing to write.
func (w *writerReports) clearErrors(ctx context.Context) error {
	reported, _, err := w.errors.Load(ctx)
	for _, x := range w.indexes {
		p := x.Entry().Live
		if reported[p.Name] == "" {
			continue
		}
		offsets, failure := w.deps.log.Offsets(ctx, p.Group, p.Topic)
		if failure == nil && !slices.ContainsFunc(offsets, func(o queue.Offsets) bool { return o.Finished < o.Appended }) {
			failure = stored.Delete(ctx, w.deps.log, catalog.WriterErrorPrefix+p.Name)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// passConflict has an index copied again under higher versions, if it holds a version that this source has not given
// out.
func (w *writerReports) passConflict(ctx context.Context, reported catalog.Suspects) error {
	isActive := func(x *Index) bool { return x.Entry().Find(reported.Target) != nil }
	if reported.Conflict == 0 || !slices.ContainsFunc(w.indexes, isActive) {
		return nil
	}
	return w.deps.source.Resync(ctx, reported.Target, change.Request{
		Reason: "another process has written the index with higher versions", Stale: true, Overwritten: true, Heal: true, Conflict: reported.Conflict,
	})
}

// rereadSuspects has the source send the suspect keys again.
func (w *writerReports) rereadSuspects(ctx context.Context) error {
	listed, _, err := w.suspects.Load(ctx)
	for name, each := range listed {
		if err := w.passConflict(ctx, each); err != nil {
			return err
		}
		if slices.ContainsFunc(w.indexes, func(x *Index) bool {
			return slices.ContainsFunc(x.Entry().Active(), func(p catalog.PhysicalIndex) bool { return p.Topic == each.Topic })
		}) {
			if err := w.deps.source.Reread(ctx, each.Topic, each.Keys); err != nil {
				return err
			}
		}
		if err := stored.Delete(ctx, w.deps.log, catalog.SuspectPrefix+name); err != nil {
			return err
		}
	}
	return err
}
