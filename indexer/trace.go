package indexer

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// keptRejections is how many earlier rejections an index remembers. Each new one takes the place of the oldest.
const keptRejections = 1024

// A rejection is a version of a document that was parked, and that a later attempt has taken off the list.
type rejection struct {
	ID      string `json:"id"`
	Version uint64 `json:"version"`
}

func rejectionsOf(targetName string) string { return "rejected/" + targetName + "/" }

// A ringCursor hands out the places of a ring in turn. It starts anywhere, so that writers which follow each other or
// run side by side seldom overwrite each other's newest entries.
type ringCursor struct{ at atomic.Uint32 }

func (c *ringCursor) next(size uint32) uint32 {
	c.at.CompareAndSwap(0, rand.Uint32())
	return c.at.Add(1) % size
}

// keepRejection remembers the outcome of an attempt whose entry in the parked list is being replaced or removed.
func (w *writer) keepRejection(batch *queue.Batch, id []byte, was parked) {
	key := fmt.Sprint(rejectionsOf(w.target.Name), w.rejections.next(keptRejections))
	batch.Put(key, stored.Encode(rejection{string(id), was.Version}))
}

// Rejected gives the versions of a document that are known to have been parked, now or earlier.
func (k *Keeper) Rejected(ctx context.Context, name, id string) (versions []uint64, err error) {
	x, err := k.named(name)
	if err != nil {
		return nil, err
	}
	live := x.live.Load()
	listed, _, err := live.parked.load(ctx)
	if err != nil {
		return nil, err
	}
	if now, isParked := listed[id]; isParked {
		versions = append(versions, now.Version)
	}
	earlier, err := stored.Load[rejection](ctx, k.options.Log, rejectionsOf(live.physical))
	for _, each := range earlier {
		if each.ID == id {
			versions = append(versions, each.Version)
		}
	}
	return versions, err
}

// Inspect compares one document with MySQL as both are now. It reports whether the rule gives a document for the key,
// and the kind of change.Difference, which is empty if there is none.
func (k *Keeper) Inspect(ctx context.Context, name, key string) (hasRow bool, difference string, err error) {
	x, err := k.named(name)
	if err != nil {
		return false, "", err
	}
	live := x.live.Load()
	t := x.entry.Load().find(live.physical)
	if t == nil {
		return false, "", change.ErrSuperseded
	}
	indexes, err := k.client.Get(ctx, t.Name)
	if err != nil {
		return false, "", err
	}
	layout, err := live.builder.narrowed(x.entry.Load().Columns)
	if err != nil {
		return false, "", err
	}
	err = live.builder.build(ctx, layout, []string{key}, t.Booleans, func(keys []string, built []document.Built) error {
		hasRow = built[0].Document != nil || built[0].Rejection != ""
		if indexes[t.Name] == nil { // it has not been created yet, or has been deleted
			if hasRow {
				difference = change.Missing
			}
			return nil
		}
		found, err := live.differences(ctx, keys, built)
		if len(found) > 0 {
			difference = found[0].Kind
		}
		return err
	})
	return hasRow, difference, err
}
