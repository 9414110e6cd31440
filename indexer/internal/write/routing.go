package write

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/queue"
)

// This file writes to an index whose documents have routing values.
//
// The engine compares versions only within a shard, and a record does not tell which shard has its document. So a batch
// asks every shard. It leaves out a write if any shard has that version or a later one. It deletes the copies on other
// shards after the write, and before the messages are finished. In the other order, a crash between the two steps would
// leave no copy with the newest version, and a redelivered older write could take the document back in time.

// lateWritesFor is how long after its start a writer expects requests of the writer before it to arrive. It is the
// default of index.gc_deletes, after which an index without routing is not safe from them either.
const lateWritesFor = time.Minute

// sendRouted is send for such an index.
func (b *batch) sendRouted(ctx context.Context, items []*item) error {
	locator, err := b.locator(ctx)
	if err != nil {
		return err
	}
	var routable []*item
	for _, it := range items {
		it.routing, it.rejection = b.routingOf(it)
		if it.op == change.Delete {
			it.routing = locator.Routes[0]
		}
		if it.rejection == "" {
			routable = append(routable, it)
		}
	}
	if len(locator.Routes) == 1 {
		return b.sendBulks(ctx, routable)
	}
	writes := slices.DeleteFunc(routable, func(it *item) bool { return it.op == change.Delete })
	found, err := b.locate(ctx, locator, writes)
	if err != nil {
		return err
	}
	var newer []*item
	for i, it := range writes {
		if newest := engine.Newest(found[i], it.routing); newest == nil || newest.Version < it.version {
			newer = append(newer, it)
			it.settled = (newest == nil || len(found[i]) == 1 && newest.Routing == it.routing) && !b.needsTombstones(it)
		}
	}
	if err := b.sendBulks(ctx, newer); err != nil {
		return err
	}
	return b.settle(ctx, items)
}

// routingOf gives an item's routing value, or the reason to park it.
func (b *batch) routingOf(it *item) (routing, rejection string) {
	switch {
	case it.op == change.Delete:
		return "", ""
	case it.built:
		return b.layout.RoutingOf(it.row)
	}
	b.body = b.shaper.Append(b.body[:0], it.row, nil, "")
	return b.layout.RoutingOf(b.body)
}

// needsTombstones reports whether an older write of the key may yet reach a shard that has no copy now. A delete there
// keeps it out, since the shard remembers the delete's version.
func (b *batch) needsTombstones(it *item) bool {
	if it.isDelete() && it.built && it.supersedes && !b.layout.Built() { // fenceDeletes did not know that it was one
		return true
	}
	// A whole row has the same routing value in any writer. Anything else may have been sent to another shard before.
	sameShard := !it.built && !it.supersedes && it.op != change.Delete && it.op != change.Reject
	return it.inherited && !sameShard && time.Since(b.writer.started) < lateWritesFor
}

func (it *item) isDelete() bool { return it.op == change.Delete && it.rejection == "" }

// settleUnsent is settle for the items that were parked or left out before they could be sent. Each may have replaced a
// message whose write was cut short by a crash.
func (b *batch) settleUnsent(ctx context.Context) error {
	if !b.writer.index.IsRouted() {
		return nil
	}
	items := make([]*item, len(b.items))
	for i := range b.items {
		items[i] = &b.items[i]
	}
	return b.settle(ctx, items)
}

// settle leaves one copy of each item's document, or none if the item is a delete. It asks the shards after the write,
// because two routing values may lead to the same shard, and the write has then replaced the old copy.
func (b *batch) settle(ctx context.Context, items []*item) error {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.settled })
	if len(items) == 0 {
		return nil
	}
	locator, err := b.locator(ctx)
	if err != nil || len(locator.Routes) == 1 {
		return err
	}
	found, err := b.locate(ctx, locator, items)
	if err != nil {
		return err
	}
	var deletes, owners []*item
	for i, it := range items {
		for _, each := range planDeletes(it, found[i], locator.Routes, b.needsTombstones(it)) {
			deletes, owners = append(deletes, each), append(owners, it)
		}
		it.settled = true
	}
	if err := b.noteNewerCopies(ctx, items, found); err != nil {
		return err
	}
	if err := b.sendBulks(ctx, slices.Clone(deletes)); err != nil {
		return err
	}
	for i, each := range deletes {
		it := owners[i]
		it.rejection = cmp.Or(it.rejection, each.rejection)
		if each.outdated {
			it.outdated, it.conflict = true, max(it.conflict, each.conflict)
		}
	}
	return nil
}

// planDeletes gives the deletes that follow an item, whose id has these copies now. With everywhere, the shards without
// a copy get one too. Copies with a higher version than the item's are left to the message that has written them.
func planDeletes(it *item, copies []engine.Copy, routes []string, everywhere bool) (deletes []*item) {
	kept := engine.Newest(copies, it.routing)
	planned := item{id: it.id, op: change.Delete, version: it.version, orEqual: true}
	switch {
	case kept != nil && kept.Version >= it.version: // a second build of the same message may have gone to another shard
	case it.isDelete():
		kept, planned.orEqual = nil, false
	default: // the item was not written, so the old copy stays, and a later attempt must not meet its own version
		planned.version--
	}
	for shard, route := range routes {
		at := slices.IndexFunc(copies, func(each engine.Copy) bool { return each.Shard == shard })
		if at < 0 && everywhere || at >= 0 && &copies[at] != kept && copies[at].Version <= planned.version {
			planned.routing = route
			deletes = append(deletes, new(planned))
		}
	}
	return deletes
}

// noteNewerCopies treats a higher version on any shard as the engine's refusal of that item would be treated.
func (b *batch) noteNewerCopies(ctx context.Context, items []*item, found [][]engine.Copy) error {
	var highest uint64
	for i, it := range items {
		if newest := engine.Newest(found[i], it.routing); newest != nil && newest.Version > it.version && it.rejection == "" {
			it.outdated, it.conflict, highest = true, newest.Version, max(highest, newest.Version)
		}
	}
	if highest <= b.writer.ceiling.Load() {
		return nil
	}
	return b.persist(ctx, func() error {
		ceiling, err := b.writer.pool.options.Meta.RaiseCeiling(ctx, b.writer.index.Name, 0) // only reads it
		if err != nil {
			return err
		}
		for _, it := range items {
			it.rejectIfAbove(ceiling)
		}
		return nil
	})
}

func (b *batch) locator(ctx context.Context) (locator *engine.Locator, err error) {
	err = b.persist(ctx, func() (err error) {
		locator, err = b.writer.pool.options.Client.Locator(ctx, b.writer.index.Name, b.writer.index.Identity)
		return err
	})
	return locator, err
}

// locate gives the copies of each item's id.
func (b *batch) locate(ctx context.Context, locator *engine.Locator, items []*item) (found [][]engine.Copy, err error) {
	err = b.persist(ctx, func() (err error) {
		if err := b.bulkSlot.Take(ctx); err != nil {
			return err
		}
		if !b.hasLease() {
			return queue.ErrLeaseLost
		}
		found, err = locator.Locate(ctx, idsOf(items))
		return err
	})
	return found, err
}
