package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// lockPatienceAtStart is how long all indexes wait for a locked table, before they start without its rules being checked.
const lockPatienceAtStart = 3 * time.Second

func isLock(err error) bool { return errors.Is(err, schema.ErrLocked) }

func isRefusalOrLock(err error) bool { return isRefusal(err) || isLock(err) }

// checkAfterLocks makes up for the checks that locks prevented at the start. It asks for a restart only if a rule
// resolves differently than in the last run.
func (m *Manager) checkAfterLocks(ctx context.Context) {
	waiting := slices.DeleteFunc(slices.Clone(m.indexes), func(x *Index) bool { return x.unchecked == nil })
	for len(waiting) > 0 && pace.Sleep(ctx, time.Second) == nil {
		waiting = slices.DeleteFunc(waiting, func(x *Index) (checked bool) {
			resolved, err := document.Resolve(schema.WithLockPatience(ctx, schema.BriefLockPatience), m.deps.db, *x.unchecked)
			if err == nil && catalog.DocumentHash(resolved) != catalog.DocumentHash(x.layout.Rule) {
				m.deps.askForRestart()
			}
			return err == nil || isRefusal(err) // a start, too, keeps a rule that no longer fits
		})
	}
}
