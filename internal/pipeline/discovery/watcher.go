package discovery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"tailrace/binlog"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

const (
	// pollInterval is how soon a new table gets its index.
	pollInterval = 10 * time.Second
	// noticeWithin is how soon Await acts on a table that a call of RequireNoNewTable has found.
	noticeWithin = 250 * time.Millisecond
)

var errNewTable = errors.New("a new table has no index yet")

// A Watcher notices tables that have come to need an index.
type Watcher struct {
	settings *config.Config
	db       Catalog
	rules    []config.Index
	found    atomic.Bool
	// noDatabase is set while there are no rules because the database is missing.
	noDatabase atomic.Pointer[binlog.ProblemError]

	looking pace.Lock
	// unusable holds the tables that have a key and still get no index.
	unusable map[schema.Name]bool
}

// NewWatcher makes a Watcher for a configuration that discovers its tables. rules are those in use.
func NewWatcher(settings *config.Config, db Catalog, rules []config.Index) *Watcher {
	return &Watcher{settings: settings, db: db, rules: rules, unusable: map[schema.Name]bool{}}
}

// RequireNoNewTable fails if a table should have an index and has none, or if the database has never been seen. Without
// it, a call of wait would succeed before a table that was created earlier has its index.
func (w *Watcher) RequireNoNewTable(ctx context.Context) error {
	if w.found.Load() {
		return errNewTable
	}
	found, err := w.findNewTable(ctx)
	if found {
		return errNewTable
	} else if err == nil && len(w.rules) == 0 {
		return w.db.RequireDatabase(ctx, w.settings.Source.Database)
	}
	return err
}

// Await returns nil once a table has appeared that should have an index.
func (w *Watcher) Await(ctx context.Context) error {
	cause.Looped(ctx, "looking for new tables", w.lookForDatabase(ctx))
	for lookedAt := time.Now(); pace.Sleep(ctx, noticeWithin) == nil; {
		if time.Since(lookedAt) >= pollInterval && !w.found.Load() {
			_, err := w.findNewTable(ctx)
			cause.Looped(ctx, "looking for new tables", cmp.Or(err, w.lookForDatabase(ctx)))
			lookedAt = time.Now()
		}
		if w.found.Load() {
			return nil
		}
	}
	return ctx.Err()
}

func (w *Watcher) findNewTable(ctx context.Context) (bool, error) {
	if err := w.looking.Lock(ctx); err != nil {
		return false, err
	}
	defer w.looking.Unlock()
	tables, err := w.db.List(ctx, w.settings.Source.Database)
	if err != nil {
		return false, err
	}
	var keyed []schema.Name
	for _, name := range tables {
		if w.unusable[name] || !isWanted(w.settings, name) || w.hasRule(name) {
			continue
		}
		// A table without a key is looked at every time, since it gets its index once it has one.
		described, err := w.db.Describe(ctx, name)
		if err != nil && !errors.Is(err, schema.ErrUnreadable) {
			return false, err
		}
		if len(described) > 0 && len(described[0].Key()) > 0 {
			keyed = append(keyed, name)
		}
	}
	if len(keyed) == 0 {
		return false, nil
	}
	rules, _, err := Discover(ctx, w.settings, w.db, w.rules)
	if slices.ContainsFunc(rules, func(rule config.Index) bool { return !w.hasRule(tableOf(rule)) }) {
		w.found.Store(true)
		return true, nil
	}
	for _, name := range keyed {
		w.unusable[name] = err == nil
	}
	return false, err
}

func (w *Watcher) hasRule(table schema.Name) bool {
	return slices.ContainsFunc(w.rules, func(rule config.Index) bool { return tableOf(rule) == table })
}
