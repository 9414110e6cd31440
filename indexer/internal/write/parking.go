package write

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/seal"
	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	// parkingBatchBytes keeps an append within what a remote broker takes in one request.
	parkingBatchBytes = 256 << 10
	// keptRejections is how many earlier rejections an index remembers. Each new one takes the place of the oldest.
	keptRejections = 1024
)

// parking keeps the list of one physical index's rejected documents.
type parking struct {
	log          queue.Queue
	physicalName string
	parked       *catalog.ParkedList
	rejections   ringCursor
}

func newParking(log queue.Queue, physicalName string) *parking {
	return &parking{log: log, physicalName: physicalName, parked: catalog.ParkedIn(log, physicalName)}
}

// park lists the rejected writes, and takes the accepted ones off the list. It runs before their messages are
// finished, or a crash in between would leave a document both unwritten and unlisted.
func (p *parking) park(ctx context.Context, items []item, readsOtherTables bool) (rejected int, err error) {
	listed, count, err := p.find(ctx, items)
	if err != nil {
		return 0, err
	}
	var changes queue.Batch
	overflowed := false
	for i := range items {
		each := &items[i]
		was, isListed := listed[string(each.id)]
		if !isListed && each.rejection == "" || was.Version > each.version {
			continue
		}
		if changes.Size() > parkingBatchBytes {
			if err := p.log.Append(ctx, &changes); err != nil {
				return 0, err
			}
			changes.Reset()
		}
		if isListed {
			p.keepRejection(&changes, each.id, was)
			count--
		}
		switch {
		case each.rejection == "":
			changes.Delete(p.parked.Prefix + string(each.id))
		case isListed || count < catalog.MaxParked:
			changes.Put(p.parked.Prefix+string(each.id), stored.Encode(each.asParked(readsOtherTables)))
			rejected++
			count++
		case !overflowed:
			reason := fmt.Sprintf("more than %d documents were rejected, the latest for: %s", catalog.MaxParked, each.rejection)
			changes.Put(p.parked.Prefix+catalog.OverflowID, stored.Encode(catalog.Parked{Reason: reason, Version: each.version, At: time.Now()}))
			overflowed = true
		}
	}
	if changes.Empty() {
		return 0, nil
	}
	return rejected, p.log.Append(ctx, &changes)
}

// find gives those of the items that are on the list, by id, and the length of the list.
func (p *parking) find(ctx context.Context, items []item) (listed map[string]catalog.Parked, count int, err error) {
	_, count, err = queue.FindState(ctx, p.log, p.parked.Prefix)
	if err != nil || count == 0 {
		return nil, 0, err
	}
	ids := make([][]byte, len(items))
	for i := range items {
		ids[i] = items[i].id
	}
	listed, err = p.parked.FindBytes(ctx, ids)
	return listed, count, err
}

func (it *item) asParked(readsOtherTables bool) catalog.Parked {
	parked := catalog.Parked{Key: it.key(), Reason: it.rejection, Version: it.version, At: time.Now()}
	if !it.hasNoDocument() || it.hasRootParents {
		parked.Parents, parked.RootOnly = document.DecodeParents(it.parents), it.hasRootParents && readsOtherTables
	}
	return parked
}

// hasNoDocument reports whether a rejected item failed before it had a document, which would hold its parent references.
func (it *item) hasNoDocument() bool {
	return it.op == change.Reject || it.built && it.op == change.Delete
}

// dropDocument frees a built document once it has been sent. If it was rejected, its parent references are kept.
func (it *item) dropDocument() {
	if it.rejection != "" {
		it.parents = bytes.Clone(seal.ParentsOf(it.row))
	}
	it.row = nil
}

// readRootParents gives parent references to the rejected items that have no document. Without them, no cascade that
// deletes their rows could find them. It makes one attempt, since a document whose references stay unknown is read
// again after the next cascade.
func (b *batch) readRootParents(ctx context.Context) {
	var keys []string
	var items []*item
	for i := range b.items {
		if it := &b.items[i]; it.rejection != "" && it.hasNoDocument() && catalog.IsRetryable(string(it.id)) {
			keys, items = append(keys, it.key()), append(items, it)
		}
	}
	if len(keys) == 0 {
		return
	}
	b.releaseSlots() // other indexes must not wait while this one waits for MySQL
	found, err := b.writer.renderer.RootParents(ctx, b.layout, keys)
	if err != nil {
		return
	}
	for i, it := range items {
		it.parents, it.hasRootParents = found[keys[i]]
	}
}

// recordRejections makes the next requests smaller if many items of this one, of size bytes, were rejected.
func (w *writer) recordRejections(sent []*item, size int) {
	count := 0
	for _, it := range sent {
		if it.rejection != "" {
			count++
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pacing.rejected(count, size)
}

// keepRejection remembers the outcome of an attempt whose entry in the parked list is being replaced or removed.
func (p *parking) keepRejection(changes *queue.Batch, id []byte, was catalog.Parked) {
	key := fmt.Sprint(catalog.RejectionsOf(p.physicalName), p.rejections.next(keptRejections))
	changes.Put(key, stored.Encode(catalog.Rejection{ID: string(id), Version: was.Version}))
}

// A ringCursor hands out the places of a ring in turn. It starts anywhere, so that writers which follow each other or
// run side by side seldom overwrite each other's newest entries.
type ringCursor struct{ at atomic.Uint32 }

func (c *ringCursor) next(size uint32) uint32 {
	c.at.CompareAndSwap(0, rand.Uint32())
	return c.at.Add(1) % size
}
