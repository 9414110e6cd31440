package catalog

import (
	"bytes"
	"context"
	"maps"
	"strings"
	"sync/atomic"

	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// A View is a part of the queue's state, decoded once for each change.
type View[T any] struct {
	log queue.Queue
	// Prefix starts the keys of that part.
	Prefix string

	loading  pace.Lock
	encoded  map[string][]byte
	values   map[string]T // replaced, never changed
	revision int

	// These two are read without the lock.
	version atomic.Uint64
	shown   atomic.Pointer[map[string]T]
}

// NewView makes one. It reads nothing yet.
func NewView[T any](log queue.Queue, prefix string) *View[T] {
	return &View[T]{log: log, Prefix: prefix}
}

// Load gives the values as they are now, and a number that rises when they change.
func (v *View[T]) Load(ctx context.Context) (values map[string]T, revision int, err error) {
	version, err := v.log.WatchState(ctx, v.Prefix, 0)
	if err != nil {
		return nil, 0, err
	}
	if err := v.loading.Lock(ctx); err != nil {
		return nil, 0, err
	}
	defer v.loading.Unlock()
	if version == v.version.Load() {
		return v.values, v.revision, nil
	}
	encoded, err := v.log.State(ctx, v.Prefix)
	if err != nil {
		return nil, 0, err
	}
	if !maps.EqualFunc(encoded, v.encoded, bytes.Equal) {
		values = make(map[string]T, len(encoded))
		for key, value := range encoded {
			name := strings.TrimPrefix(key, v.Prefix)
			values[name] = v.values[name]
			if !bytes.Equal(value, v.encoded[key]) {
				if values[name], err = stored.Decode[T](key, value); err != nil {
					return nil, 0, err
				}
			}
		}
		v.encoded, v.values = encoded, values
		v.revision++
		shown := values
		v.shown.Store(&shown)
	}
	v.version.Store(version)
	return v.values, v.revision, nil
}

// Await returns once the values may differ from those last loaded.
func (v *View[T]) Await(ctx context.Context) error {
	_, err := v.log.WatchState(ctx, v.Prefix, v.version.Load())
	return err
}

// Last gives the values as they were last loaded, without waiting.
func (v *View[T]) Last() map[string]T {
	if values := v.shown.Load(); values != nil {
		return *values
	}
	return nil
}
