package write

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	// maxParked bounds one index's list. Further rejections share the entry catalog.OverflowID.
	maxParked = 100_000
	// parkingBatchBytes keeps an append within what a remote broker takes in one request.
	parkingBatchBytes = 256 << 10
	// keptRejections is how many earlier rejections an index remembers. Each new one takes the place of the oldest.
	keptRejections = 1024
)

// parking keeps the list of one physical index's rejected documents.
type parking struct {
	log          queue.Queue
	physicalName string
	parked       *catalog.View[catalog.Parked]
	rejections   ringCursor
}

func newParking(log queue.Queue, physicalName string) *parking {
	return &parking{log: log, physicalName: physicalName, parked: catalog.ParkedIn(log, physicalName)}
}

// park lists the rejected writes, and takes the accepted ones off the list. It runs before their messages are
// finished, or a crash in between would leave a document both unwritten and unlisted.
func (p *parking) park(ctx context.Context, items []item) (added int, err error) {
	listed, _, err := p.parked.Load(ctx)
	if err != nil {
		return 0, err
	}
	var changes queue.Batch
	overflowed := false
	for i := range items {
		each := &items[i]
		if each.rejection == "" && len(listed) == 0 {
			continue
		}
		if changes.Size() > parkingBatchBytes {
			if err := p.log.Append(ctx, &changes); err != nil {
				return 0, err
			}
			changes.Reset()
		}
		was, isListed := listed[string(each.id)]
		now := catalog.Parked{Key: each.key(), Reason: each.rejection, Version: each.version, At: time.Now()}
		switch {
		case isListed && was.Version > each.version:
		case each.rejection == "":
			if isListed {
				changes.Delete(p.parked.Prefix + string(each.id))
				p.keepRejection(&changes, each.id, was)
			}
		case isListed || len(listed)+added < maxParked:
			changes.Put(p.parked.Prefix+string(each.id), stored.Encode(now))
			added++
			if isListed {
				p.keepRejection(&changes, each.id, was)
			}
		case !overflowed:
			now.Key, now.Reason = "", fmt.Sprintf("more than %d documents were rejected, the latest for: %s", maxParked, each.rejection)
			changes.Put(p.parked.Prefix+catalog.OverflowID, stored.Encode(now))
			overflowed = true
		}
	}
	if changes.Empty() {
		return 0, nil
	}
	return added, p.log.Append(ctx, &changes)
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
