package router

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tailrace/queue/internal/record"
)

// Inherit copies the state of a primary broker whose topics have all moved to one cluster, so that the cluster can be
// the primary broker from now on. It reports false, and does nothing, if some have not, or if the cluster has a state
// of its own. This process must lead the cluster.
func Inherit(ctx context.Context, from Backend, to Cluster) (bool, error) {
	placements, err := readPlacements(ctx, from)
	groups, failure := from.Groups(ctx)
	if err := cmp.Or(err, failure); err != nil || len(placements) == 0 || slices.ContainsFunc(groups, func(g Group) bool { return !g.Outside }) {
		return false, err
	}
	id := to.ClusterID()
	for _, p := range placements {
		if p.Now.Cluster != id || p.From != nil {
			return false, nil
		}
	}
	r := New(from, Options{Source: true})
	r.directory.table.Store(&Table{primary: from, remotes: map[string]*remote{id: {to, func() {}}}})
	if err := r.Recover(ctx); errors.Is(err, record.ErrInvalid) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	entries, err := r.State(ctx, "")
	marks, failure := to.State(ctx, keyPrefix)
	if err := cmp.Or(err, failure); err != nil {
		return false, err
	}
	var batch record.Batch
	for key, value := range entries {
		batch.Change(record.KindPut, key, value)
	}
	for key := range marks {
		batch.Change(record.KindDelete, key, nil)
	}
	return true, to.Append(ctx, &batch)
}
