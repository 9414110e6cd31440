// Package render gives the document that a rule makes for a key. The writers, verify, trace and preview all ask it, so
// they cannot disagree. The one shortcut is a writer that has a whole row, and hands it straight to a document.Shaper.
package render

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// A Renderer makes the documents of one physical index.
type Renderer struct {
	db     schema.Database
	layout *document.Layout
	// revisions tells when the index manager has seen newer table definitions. It is nil in a Renderer from ForBound.
	revisions *catalog.View[int64]

	binding  pace.Lock // held while the table definitions are read
	bound    *document.Bound
	revision int
	// tenants outlasts each bound. seen holds the number of each group of tenants, as of revision.
	tenants document.TenantCache
	seen    map[string]int64
	// outdated makes the next call read the definitions again.
	outdated atomic.Bool

	mu sync.Mutex
	// latest is the layout as history narrows it.
	history *document.History
	latest  *document.Layout
}

// New makes a Renderer whose table definitions are always at least as new as those that the index was prepared for.
func New(log queue.Queue, db schema.Database, physicalName string, layout *document.Layout) *Renderer {
	return &Renderer{db: db, layout: layout, revisions: catalog.NewView[int64](log, catalog.SchemaRevisionKey(physicalName))}
}

// ForBound makes a Renderer for a command that runs without the queue. It starts with the definitions in bound.
func ForBound(db schema.Database, bound *document.Bound) *Renderer {
	return &Renderer{db: db, layout: bound.Layout, bound: bound}
}

// Bind checks a rule against the tables as they are now, and binds it to them.
func Bind(ctx context.Context, db schema.Database, rule config.Index) (*document.Bound, error) {
	resolved, err := document.Resolve(ctx, db, rule)
	if err != nil {
		return nil, err
	}
	layout, err := document.NewLayout(resolved)
	if err != nil {
		return nil, err
	}
	return layout.Bind(ctx, db)
}

// Layout gives the layout under a history of columns, and the same one for as long as the history stays the same.
func (r *Renderer) Layout(history *document.History) (*document.Layout, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil || !reflect.DeepEqual(history, r.history) {
		layout, err := r.layout.With(history)
		if err != nil {
			return nil, err
		}
		r.latest = layout
	}
	r.history = history
	return r.latest, nil
}

// Render makes the documents of these keys from MySQL as it is now, and hands them to take batch by batch.
func (r *Renderer) Render(ctx context.Context, layout *document.Layout, keys []string, forms document.Forms, take func(keys []string, built []document.Built) error) error {
	bound, err := r.bind(ctx, layout)
	if err != nil {
		return err
	}
	err = bound.Build(ctx, keys, forms, take)
	if err != nil { // a DDL that the stream has not reached may be the cause, so the next call reads the definitions again
		r.outdated.Store(true)
	}
	return err
}

// RootParents is document.Bound.RootParents.
func (r *Renderer) RootParents(ctx context.Context, layout *document.Layout, keys []string) (map[string][]byte, error) {
	bound, err := r.bind(ctx, layout)
	if err != nil {
		return nil, err
	}
	return bound.RootParents(ctx, keys)
}

// MayProduceGenerated is document.Bound.MayProduceGenerated. It is true too if the tables cannot be read.
func (r *Renderer) MayProduceGenerated(ctx context.Context, layout *document.Layout) bool {
	if len(layout.Rule.Generated) == 0 {
		return false
	}
	bound, err := r.bind(ctx, layout)
	return err != nil || bound.MayProduceGenerated()
}

// RenderRows is Render for rows that have been read already. It queries MySQL only if the rule needs more than the row.
func (r *Renderer) RenderRows(ctx context.Context, layout *document.Layout, rows []change.Row, forms document.Forms, take func(keys []string, built []document.Built) error) error {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	if r.layout.Built() {
		return r.Render(ctx, layout, keys, forms, take)
	}
	built, shaper := make([]document.Built, len(rows)), layout.NewShaper(forms)
	for i, row := range rows {
		if len(row.JSON) == 0 {
			continue
		}
		hashedKey := ""
		if change.IsHashed([]byte(row.Key)) {
			hashedKey = row.Key
		}
		built[i].Document = shaper.Append(nil, row.JSON, row.Parents, hashedKey)
	}
	return take(keys, built)
}

func (r *Renderer) bind(ctx context.Context, layout *document.Layout) (bound *document.Bound, err error) {
	var revision int
	var groups map[string]int64
	if r.revisions != nil {
		if groups, revision, err = r.revisions.Load(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.binding.Lock(ctx); err != nil {
		return nil, err
	}
	defer r.binding.Unlock()
	outdated := r.outdated.Swap(false)
	if r.revision < revision {
		r.forgetChanged(groups)
		outdated, r.revision = true, revision
	}
	if outdated || r.bound == nil || r.bound.Layout != layout {
		r.bound, err = layout.BindForBuilds(pace.WithClient(ctx, nil), r.db, &r.tenants) // these queries do not show how quick the builds are
	}
	return r.bound, err
}

func (r *Renderer) forgetChanged(groups map[string]int64) {
	for group, number := range groups {
		if group != "" && number != r.seen[group] {
			r.tenants.Forget(group)
		}
	}
	r.seen = groups
}
