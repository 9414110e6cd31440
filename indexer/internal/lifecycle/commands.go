package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/change"
)

// Commands are what an operator can ask for.
type Commands struct{ manager *Manager }

// Commands gives them for this Manager's indexes.
func (m *Manager) Commands() Commands { return Commands{m} }

// ErrRefused is a request that the state of an index does not allow.
var ErrRefused = errors.New("that cannot be done now")

// keptOrders is how many an index remembers. A repeat comes within seconds of a restart.
const keptOrders = 8

// run carries out a request, unless one with its id has been. The id is stored with what it did.
func (c Commands) run(ctx context.Context, name, id string, begin func(x *Index, e *catalog.Entry, taken *catalog.Order) error) (replaces string, err error) {
	x, err := c.manager.Named(name)
	if err == nil {
		err = x.Reconcile(ctx)
	}
	if err != nil {
		return "", err
	}
	// Reconcile leaves out a physical index that is still to be prepared, and it may be another source's. If the first
	// look finds another index behind the name, the second finds out whose that is.
	for range 2 {
		if err := x.edit(ctx, func(e *catalog.Entry) error { return x.reconciler.repair(ctx, callingJob{}, e, e.Live.Name) }); err != nil {
			return "", err
		}
	}
	taken := catalog.Order{ID: id}
	err = x.edit(ctx, func(e *catalog.Entry) error {
		if at := slices.IndexFunc(e.Orders, func(o catalog.Order) bool { return o.ID == id }); at >= 0 {
			taken = e.Orders[at]
			return nil
		}
		if err := begin(x, e, &taken); err != nil || id == "" {
			return err
		}
		e.Orders = append(e.Orders[max(0, len(e.Orders)+1-keptOrders):], taken)
		return nil
	})
	return taken.Replaces, err
}

// requireOwner refuses an operator's request for an index that is another source's.
func requireOwner(e *catalog.Entry) error {
	if e.Live.OwnedElsewhere != "" {
		return fmt.Errorf("%w: %s", ErrRefused, e.Live.OwnedElsewhere)
	}
	return nil
}

// Resync has an index copied again in place. Here and below, a request with the id of an earlier one does nothing.
func (c Commands) Resync(ctx context.Context, name, id string, allowDeletes bool) error {
	return c.ResyncDatabase(ctx, name, "", id, allowDeletes)
}

// ResyncDatabase is Resync for one database of a pattern, or for all with "".
func (c Commands) ResyncDatabase(ctx context.Context, name, database, id string, allowDeletes bool) error {
	_, err := c.run(ctx, name, id, func(x *Index, e *catalog.Entry, _ *catalog.Order) error {
		if err := cmp.Or(requireOwner(e), x.RequireDatabase(ctx, database)); err != nil {
			return err
		}
		request := change.Request{Reason: "a resync was asked for", Database: database, AllowDeletes: allowDeletes, Intact: true}
		for _, p := range e.Active() {
			if err := c.manager.deps.source.Resync(ctx, p.Name, request); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// TakeOver is Resync for an index that another source may be writing. That source's pipeline stops writing it.
func (c Commands) TakeOver(ctx context.Context, name, id string, allowDeletes bool) error {
	_, err := c.run(ctx, name, id, func(x *Index, e *catalog.Entry, _ *catalog.Order) error {
		p := &e.Live
		if err := x.recopy(ctx, callingJob{}, p, change.Request{Reason: "a take-over was asked for", AllowDeletes: allowDeletes}); err != nil || p.OwnedElsewhere == "" {
			return err
		}
		found, err := c.manager.deps.client.Require(ctx, p.Name)
		if err != nil {
			return err
		}
		previous := meta.StampOf(found)
		stamp := x.owner.claimant(p).Next(previous)
		stamp.ForcedAt = time.Now().UnixMilli()
		x.logger.Warn("taking the index over from another source", zap.String("name", p.Name))
		p.OwnedElsewhere = ownership.HandOverMessage(x.name)
		return x.owner.sign(ctx, p, stamp, previous)
	})
	return err
}

// Reindex starts on a new index, unless one is being built. It gives the index that is to be replaced.
func (c Commands) Reindex(ctx context.Context, name, id string, allowDeletes bool) (replaces string, err error) {
	request := change.Request{Reason: "a reindex was asked for", Verify: true, AllowDeletes: allowDeletes, Since: time.Now()}
	return c.run(ctx, name, id, func(x *Index, e *catalog.Entry, taken *catalog.Order) error {
		if err := requireOwner(e); err != nil {
			return err
		}
		taken.Replaces = e.Live.Name
		if e.Next == nil {
			x.beginReplacement(e, request)
			return nil
		} else if e.Next.Pinned {
			return fmt.Errorf("%w: a rollback of %s is under way; let it finish", ErrRefused, name)
		}
		if jobs, held := c.manager.deps.source.Jobs(e.Next.Name); held > 0 || allowDeletes && len(jobs) > 0 && jobs[0].Guarded {
			return c.manager.deps.source.Resync(ctx, e.Next.Name, request)
		}
		return nil
	})
}

// Rollback gives up a reindex that is under way. Otherwise it brings the previous index up to date and moves the
// alias back, and gives the index that is to be replaced.
func (c Commands) Rollback(ctx context.Context, name, id string) (replaces string, err error) {
	return c.run(ctx, name, id, func(x *Index, e *catalog.Entry, taken *catalog.Order) error {
		action, err := decideRollback(e, name)
		if err != nil {
			return err
		}
		switch action {
		case abandonReindex:
			e.AbandonNext("a rollback was asked for")
			return nil
		case restorePrevious:
			if _, err := c.manager.deps.client.Require(ctx, e.Retired[len(e.Retired)-1].Name); err != nil {
				return fmt.Errorf("%w: %w", ErrRefused, err)
			}
			// The previous index may still have its old consumer group, and must start with a new one.
			if err := x.releaseDropped(ctx, e); err != nil {
				return err
			}
			beginRollback(e, x.layout, time.Now())
		case continueRollback:
		}
		taken.Replaces = e.Live.Name
		return nil
	})
}

// Prune deletes the previous indexes that were kept as a way back, and gives their names.
func (c Commands) Prune(ctx context.Context, name string) (deleted []string, err error) {
	_, err = c.run(ctx, name, "", func(x *Index, e *catalog.Entry, _ *catalog.Order) error {
		if err := requireOwner(e); err != nil {
			return err
		}
		if err := x.releaseDropped(ctx, e); err != nil {
			return err
		}
		// The engine may hold some that a lost data directory knew of.
		found, err := c.manager.deps.client.GetMany(ctx, e.NamePatterns(x.name))
		if err != nil {
			return err
		}
		for other, index := range found {
			m, err := meta.Of(other, index)
			forgotten := err == nil && m != nil && m.Owned && catalog.IsIndexNameOf(x.name, other) && x.owner.isOurs(m.Owner)
			retired := slices.ContainsFunc(e.Retired, func(p catalog.PhysicalIndex) bool { return p.Name == other })
			delete(index.Aliases, catalog.WriteAlias(other))
			if forgotten && !retired && len(index.Aliases) == 0 {
				e.Retired = append(e.Retired, catalog.PhysicalIndex{Name: other})
			}
		}
		for _, p := range e.Retired {
			if e.Find(p.Name) != nil {
				continue
			}
			if err := c.manager.deps.client.Delete(ctx, p.Name); err != nil {
				return err
			}
			deleted = append(deleted, p.Name)
		}
		e.Retired = nil
		return nil
	})
	return deleted, err
}

// Retry has parked documents read afresh and sent again: those with these ids, or all.
func (c Commands) Retry(ctx context.Context, name string, ids []string) (count int, err error) {
	indexes, err := c.manager.Select(name)
	for i := 0; err == nil && i < len(indexes); i++ {
		live := indexes[i].Live()
		var keys []string
		var overflowed bool
		keys, overflowed, err = live.Parked.Retryable(ctx, ids)
		if err != nil {
			break
		}
		count += len(keys)
		if overflowed {
			err = c.manager.deps.source.Resync(ctx, live.Name, change.Request{Reason: "more documents were rejected than are listed"})
		} else if len(keys) > 0 {
			err = c.manager.deps.source.Reread(ctx, live.Topic, keys)
		}
	}
	return count, err
}

// Repair has one document read afresh and sent again, or deleted if it has no row.
func (c Commands) Repair(ctx context.Context, name, key string) error {
	x, err := c.manager.Named(name)
	if err != nil {
		return err
	}
	if reason := x.Entry().Live.BlockReason(); reason != "" {
		return fmt.Errorf("%w: %s", ErrRefused, reason)
	}
	live := x.Live()
	// No row has the name of such an entry, so the delete would take it off the list with nothing mended.
	if !catalog.IsRetryable(key) {
		listed, err := live.Parked.Find(ctx, key)
		if err != nil {
			return err
		} else if len(listed) > 0 {
			return fmt.Errorf("%w: this entry of the parked list is no document's id; see its reason", ErrRefused)
		}
	}
	return c.manager.deps.source.Reread(ctx, live.Topic, []string{key})
}
