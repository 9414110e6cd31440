package discovery

import (
	"context"
	"errors"
	"fmt"

	"tailrace/binlog"
	"tailrace/lagmon/report"
)

// lookForDatabase learns whether the database is why no table has an index. A mistyped name is no reason to stop,
// because an application may create its database after Tailrace has started.
func (w *Watcher) lookForDatabase(ctx context.Context) error {
	if len(w.rules) > 0 {
		return nil
	}
	err := w.db.RequireDatabase(ctx, w.settings.Source.Database)
	problem, missing := errors.AsType[*binlog.ProblemError](err)
	if err != nil && !missing {
		return err
	}
	w.noDatabase.Store(problem)
	return nil
}

// Amend adds to a status why no table has an index, if that is so. It returns at once.
func (w *Watcher) Amend(status *report.Status) {
	switch problem := w.noDatabase.Load(); {
	case problem != nil && status.State == report.OK:
		status.State, status.Diagnosis = report.Degraded, fmt.Sprintf("Nothing is indexed, because %v", problem)
	case len(w.rules) == 0:
		status.Notes = append(status.Notes, fmt.Sprintf("No table of the database %q has an index yet; `tailrace check` says why.", w.settings.Source.Database))
	}
}
