package indexer

import (
	"context"
	"reflect"
	"sync"

	"tailrace/indexer/internal/document"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// A builder makes documents by query, under definitions that are at least as new as the keeper's.
type builder struct {
	db     schema.Database
	layout *document.Layout
	shape  *view[int64]

	mu       sync.Mutex
	bound    *document.Bound
	revision int
	// latest is the layout as history narrows it.
	history *document.History
	latest  *document.Layout
}

func shapeKey(targetName string) string { return shapePrefix + targetName + "/" }

func newBuilder(log queue.Queue, db schema.Database, targetName string, layout *document.Layout) *builder {
	return &builder{db: db, layout: layout, shape: &view[int64]{log: log, prefix: shapeKey(targetName)}}
}

// narrowed gives the layout for a history, and the same one for as long as the history stays the same.
func (b *builder) narrowed(history *document.History) (*document.Layout, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest == nil || !reflect.DeepEqual(history, b.history) {
		layout, err := b.layout.With(history)
		if err != nil {
			return nil, err
		}
		b.latest = layout
	}
	b.history = history
	return b.latest, nil
}

// build makes documents by a layout that narrowed has given.
func (b *builder) build(ctx context.Context, layout *document.Layout, keys, booleans []string, take func(keys []string, built []document.Built) error) error {
	bound, err := b.bind(ctx, layout)
	if err != nil {
		return err
	}
	if err = bound.Build(ctx, keys, booleans, take); err != nil { // perhaps by a DDL that the stream has not reached
		b.mu.Lock()
		defer b.mu.Unlock()
		b.bound = nil
	}
	return err
}

func (b *builder) bind(ctx context.Context, layout *document.Layout) (bound *document.Bound, err error) {
	_, revision, err := b.shape.load(ctx)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bound == nil || b.revision < revision || b.bound.Layout != layout {
		b.bound, err = layout.Bind(ctx, b.db)
		b.revision = revision
	}
	return b.bound, err
}
