package queue

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tailrace/queue/internal/wire"
)

// This file reads a part of the state that is too large to copy whole, as Queue.State does. The name of an entry is
// the rest of its key after a prefix.

type stateFinder interface {
	findState(ctx context.Context, prefix string, names [][]byte) (found map[string][]byte, total int, err error)
}

type stateScanner interface {
	scanState(ctx context.Context, prefix string, withValues bool, visit func(name string, value []byte) error) error
}

// FindState gives those of the named entries that exist under a prefix, by name, and counts all entries under it.
// On this package's queues, its cost does not depend on that count.
func FindState(ctx context.Context, q Queue, prefix string, names ...[]byte) (found map[string][]byte, total int, err error) {
	if finder, ok := q.(stateFinder); ok {
		return finder.findState(ctx, prefix, names)
	}
	entries, err := q.State(ctx, prefix)
	found = map[string][]byte{}
	for _, name := range names {
		if value, exists := entries[prefix+string(name)]; exists {
			found[string(name)] = value
		}
	}
	return found, len(entries), err
}

// ScanState visits the entries under a prefix in order, as they were at the call, until visit fails. A value is valid
// only during its visit, and may be nil unless withValues is set. A Broker or a Kafka copies one entry at a time.
func ScanState(ctx context.Context, q Queue, prefix string, withValues bool, visit func(name string, value []byte) error) error {
	if scanner, ok := q.(stateScanner); ok {
		return scanner.scanState(ctx, prefix, withValues, visit)
	}
	entries, err := q.State(ctx, prefix)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := visit(strings.TrimPrefix(key, prefix), entries[key]); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) findState(_ context.Context, prefix string, names [][]byte) (map[string][]byte, int, error) {
	return b.store.FindState(prefix, names)
}

func (b *Broker) scanState(_ context.Context, prefix string, withValues bool, visit func(string, []byte) error) error {
	if err := b.store.Err(); err != nil {
		return err
	}
	return b.store.State().Scan(prefix, withValues, visit)
}

func (k *Kafka) findState(ctx context.Context, prefix string, names [][]byte) (map[string][]byte, int, error) {
	return k.cluster.FindState(ctx, prefix, names)
}

func (k *Kafka) scanState(ctx context.Context, prefix string, withValues bool, visit func(string, []byte) error) error {
	return k.cluster.ScanState(ctx, prefix, withValues, visit)
}

func (r *Router) findState(ctx context.Context, prefix string, names [][]byte) (map[string][]byte, int, error) {
	if err := r.routes.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	return FindState(ctx, r.primary, prefix, names...)
}

func (r *Router) scanState(ctx context.Context, prefix string, withValues bool, visit func(string, []byte) error) error {
	if err := r.routes.CatchUp(ctx); err != nil {
		return err
	}
	return ScanState(ctx, r.primary, prefix, withValues, visit)
}

func (c *Client) findState(ctx context.Context, prefix string, names [][]byte) (map[string][]byte, int, error) {
	request := wire.Search{Prefix: wire.Bytes(prefix)}
	for _, name := range names {
		request.Names = append(request.Names, name)
	}
	var reply wire.Found
	if err := c.api.Post(ctx, "state/find", request, &reply); err != nil {
		return nil, 0, err
	}
	found := make(map[string][]byte, len(reply.Entries))
	for _, entry := range reply.Entries {
		found[strings.TrimPrefix(string(entry.Key), prefix)] = entry.Value
	}
	return found, reply.Total, nil
}
