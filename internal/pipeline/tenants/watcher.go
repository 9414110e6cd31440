package tenants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/lagmon/report"
)

const (
	// A Watcher looks every shortestPause, or less often to keep that to a small share of the time.
	shortestPause, restFactor = 2 * time.Second, 50
	// maxListed and maxNotes bound the waiting tenants in a status.
	maxListed, maxNotes = 100, 5
)

var errNewTenant = errors.New("a new database has no index yet")

// A Watcher notices tenants that have come to need an index, and keeps the list of those that wait.
type Watcher struct {
	settings *config.Config
	db       Database
	rules    []config.Index
	gone     map[string]bool // by index
	waiting  atomic.Pointer[[]Tenant]

	looking pace.Lock
	// found is closed once new rules are needed.
	found chan struct{}
}

// NewWatcher makes a Watcher for the tenants whose rules are in use.
func NewWatcher(set *Set, db Database) *Watcher {
	w := &Watcher{settings: set.settings, db: db, rules: set.Rules(nil), gone: map[string]bool{}, found: make(chan struct{})}
	for _, t := range set.Tenants {
		if t.Gone {
			w.gone[t.Rule.Name] = true
		}
	}
	w.noteWaiting(set)
	return w
}

func (w *Watcher) noteWaiting(set *Set) {
	w.waiting.Store(new(slices.DeleteFunc(slices.Clone(set.Tenants), func(t Tenant) bool { return t.Problem == nil })))
}

// RequireNoNewTable fails if a tenant should have an index and has none. Without it, a call of wait would succeed before
// a database that was created earlier has its index.
func (w *Watcher) RequireNoNewTable(ctx context.Context) error {
	if err := w.looking.Lock(ctx); err != nil {
		return err
	}
	defer w.looking.Unlock()
	select {
	case <-w.found:
		return errNewTenant
	default:
	}
	// A tenant that was gone has its last rule, which may not be the template's any more.
	set, err := find(ctx, w.settings, w.db, w.rules, func(name string) bool { return w.gone[name] })
	if err != nil {
		return err
	}
	w.noteWaiting(set)
	if slices.ContainsFunc(set.Tenants, func(t Tenant) bool { return t.Problem == nil && !t.Gone }) {
		close(w.found)
		return errNewTenant
	}
	return nil
}

// Await returns nil once a tenant has appeared that should have an index.
func (w *Watcher) Await(ctx context.Context) error {
	for pause := shortestPause; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.found:
			return nil
		case <-time.After(pause):
		}
		began := time.Now()
		if err := w.RequireNoNewTable(ctx); !errors.Is(err, errNewTenant) {
			cause.Looped(ctx, "looking for new databases", err)
		}
		pause = min(max(shortestPause, restFactor*time.Since(began)), 15*shortestPause)
	}
}

// Amend adds the waiting tenants to a status. It returns at once.
func (w *Watcher) Amend(status *report.Status) {
	waiting := *w.waiting.Load()
	for i, t := range waiting[:min(len(waiting), maxListed)] {
		status.WaitingDatabases = append(status.WaitingDatabases, report.WaitingDatabase{Database: t.Database, Rule: t.Template, Reason: t.Reason()})
		if i < maxNotes {
			status.Notes = append(status.Notes, t.Sentence())
		}
	}
	if len(waiting) > maxNotes {
		status.Notes = append(status.Notes, fmt.Sprintf("In all, %d databases wait for an index; `tailrace check` lists them.", len(waiting)))
	}
}
