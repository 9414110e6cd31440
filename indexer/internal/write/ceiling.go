package write

import (
	"context"
	"fmt"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/internal/stored"
)

// sourcePatience is how long a writer waits for the source to raise the ceiling.
const sourcePatience = 5 * time.Second

// raiseCeiling makes sure that the index's ceiling is above a version, and gives it.
//
// The engine can only replace the whole _meta. If a writer in another process did that while the source stored its
// stamp or the settings to restore, one change would undo the other. So such a writer asks the source. It raises the
// ceiling itself only if the source does not answer, so that a backlog is still written while the source is down.
func (w *writer) raiseCeiling(ctx context.Context, version uint64) (uint64, error) {
	o := &w.pool.options
	if o.Remote {
		if err := w.askForCeiling(ctx, version); err != nil {
			return 0, err
		}
	}
	return o.Meta.RaiseCeiling(ctx, w.index.Name, version)
}

// askForCeiling stores a request unless the ceiling is high enough, and waits for the source to delete it.
func (w *writer) askForCeiling(ctx context.Context, version uint64) error {
	ceiling, err := w.pool.options.Meta.RaiseCeiling(ctx, w.index.Name, 0) // only reads it
	if err != nil || ceiling >= version {
		return err
	}
	name := fmt.Sprintf("%s/%d", w.index.Name, version)
	if err := stored.Put(ctx, w.log, catalog.CeilingPrefix+name, catalog.CeilingRequest{Index: w.index.Name, Version: version}); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	err = w.awaitAnswer(waiting, name)
	if waiting.Err() != nil { // the request stays, so a source that comes back makes sure of the ceiling too
		return ctx.Err()
	}
	return err
}

func (w *writer) awaitAnswer(ctx context.Context, name string) error {
	requests := catalog.NewView[catalog.CeilingRequest](w.log, catalog.CeilingPrefix)
	for {
		open, _, err := requests.Load(ctx)
		if _, isOpen := open[name]; err != nil || !isOpen {
			return err
		}
		if err := requests.Await(ctx); err != nil {
			return err
		}
	}
}
