package indexer

import (
	"context"

	"tailrace/indexer/internal/lifecycle"
	"tailrace/internal/change"
)

// ErrUnknownIndex is a name that is not configured.
var ErrUnknownIndex = lifecycle.ErrUnknownIndex

// ErrRefused is a request that the state of an index does not allow.
var ErrRefused = lifecycle.ErrRefused

// Resync has an index copied again in place. Here and below, a request with the id of an earlier one does nothing.
func (m *Manager) Resync(ctx context.Context, name, id string, allowDeletes bool) error {
	return m.indexes.Commands().Resync(ctx, name, id, allowDeletes)
}

// ResyncDatabase is Resync for one database of a pattern.
func (m *Manager) ResyncDatabase(ctx context.Context, name, database, id string, allowDeletes bool) error {
	return m.indexes.Commands().ResyncDatabase(ctx, name, database, id, allowDeletes)
}

// TakeOver is Resync for an index that another source may be writing. That source's pipeline stops writing it.
func (m *Manager) TakeOver(ctx context.Context, name, id string, allowDeletes bool) error {
	return m.indexes.Commands().TakeOver(ctx, name, id, allowDeletes)
}

// Reindex starts on a new index, unless one is being built. It gives the index that is to be replaced.
func (m *Manager) Reindex(ctx context.Context, name, id string, allowDeletes bool) (replaces string, err error) {
	return m.indexes.Commands().Reindex(ctx, name, id, allowDeletes)
}

// Rollback gives up a reindex that is under way. Otherwise it brings the previous index up to date and moves the
// alias back, and gives the index that is to be replaced.
func (m *Manager) Rollback(ctx context.Context, name, id string) (replaces string, err error) {
	return m.indexes.Commands().Rollback(ctx, name, id)
}

// Prune deletes the previous indexes that were kept as a way back, and gives their names.
func (m *Manager) Prune(ctx context.Context, name string) (deleted []string, err error) {
	return m.indexes.Commands().Prune(ctx, name)
}

// Retry has parked documents read afresh and sent again: those with these ids, or all.
func (m *Manager) Retry(ctx context.Context, name string, ids []string) (count int, err error) {
	return m.indexes.Commands().Retry(ctx, name, ids)
}

// Repair has one document read afresh and sent again, or deleted if it has no row. It returns once that is durably asked for.
func (m *Manager) Repair(ctx context.Context, name, key string) error {
	return m.indexes.Commands().Repair(ctx, name, key)
}

// Verify compares an index with MySQL. If the alias moves meanwhile, it starts again on the new index.
func (m *Manager) Verify(ctx context.Context, name string, verification change.Verification) (change.Report, error) {
	x, err := m.indexes.Named(name)
	if err == nil {
		err = x.RequireDatabase(ctx, verification.Database)
	}
	if err != nil {
		return change.Report{}, err
	}
	return m.verifiers[x.Name()].Verify(ctx, verification)
}
