package runner

import (
	"context"
	"errors"
	"time"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
)

// A DDL during a reindex gives both the live index and its replacement a copy to make. If the live index made its copy
// first, moving the alias would bring back the documents that it had removed. Waiting for a pass that no DDL interrupts
// could take for ever. So the replacement makes one last pass, during which the jobs of the live index are suspended.

// errOutdated ends the pass of a replacement that may be behind the live index.
var errOutdated = errors.New("the live index may be ahead of its replacement")

// liveDrainLimit keeps a live index that cannot be written from holding up its replacement.
const liveDrainLimit = 5 * time.Second

// live returns the sink that this worker's is built to replace, or nil.
func (w *worker) live() *sinks.Sink {
	index, mayReplace := w.sink.Index.(change.Replacer)
	if !mayReplace {
		return nil
	}
	live, _ := w.options.Sinks.Named(index.Replaces()) // nil if there is none
	return live
}

// isOutdatedReplacement reports whether the index has to make a last pass before it replaces the live one.
func (w *worker) isOutdatedReplacement() bool {
	return w.resumeLive == nil && w.sink.HasPendingRepair() && w.live() != nil
}

// beginLastPass merges the run, whose copy is complete, into the pending job.
func (w *worker) beginLastPass(ctx context.Context, run *jobs.Run) error {
	w.suspendLive()
	if live := w.live(); live != nil {
		draining, cancel := context.WithTimeout(ctx, liveDrainLimit)
		defer cancel()
		_ = live.Index.Drain(draining) // the documents that it has queued are built from the rows as they are then
	}
	return w.sink.Amend(ctx, run, (*jobs.State).PutBack)
}

func (w *worker) suspendLive() {
	if live := w.live(); live != nil && w.resumeLive == nil {
		w.resumeLive = live.Suspend()
	}
}

func (w *worker) releaseLive() {
	if w.resumeLive != nil {
		w.resumeLive()
		w.resumeLive = nil
	}
}
