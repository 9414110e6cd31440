package indexer

import (
	"context"
	"fmt"
	"time"

	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	// maxParked bounds one index's list. Further rejections are one entry, whose retry copies the index again.
	maxParked  = 100_000
	overflowID = "(and more)"
	// parkingBatchBytes keeps an append within what a remote broker takes in one request.
	parkingBatchBytes = 256 << 10
)

// A parked document is one that could not be written. Only its key is kept: a retry reads the row afresh.
type parked struct {
	Key     string    `json:"key"`
	Reason  string    `json:"reason"`
	Version uint64    `json:"version"`
	At      time.Time `json:"at"`
}

func parkedIn(log queue.Queue, targetName string) *view[parked] {
	return &view[parked]{log: log, prefix: parkedPrefix + targetName + "/"}
}

// park lists the rejected writes, and takes the accepted ones off the list. It comes before they are finished.
func (w *writer) park(ctx context.Context, writes []write) (added int, err error) {
	listed, _, err := w.parked.load(ctx)
	if err != nil {
		return 0, err
	}
	var batch queue.Batch
	overflowed := false
	for i := range writes {
		each := &writes[i]
		if each.rejection == "" && len(listed) == 0 {
			continue
		}
		if batch.Size() > parkingBatchBytes {
			if err := w.log.Append(ctx, &batch); err != nil {
				return 0, err
			}
			batch.Reset()
		}
		was, isListed := listed[string(each.id)]
		now := parked{Key: each.key(), Reason: each.rejection, Version: each.version, At: time.Now()}
		switch {
		case isListed && was.Version > each.version:
		case each.rejection == "":
			if isListed {
				batch.Delete(w.parked.prefix + string(each.id))
				w.keepRejection(&batch, each.id, was)
			}
		case isListed || len(listed)+added < maxParked:
			batch.Put(w.parked.prefix+string(each.id), stored.Encode(now))
			added++
			if isListed {
				w.keepRejection(&batch, each.id, was)
			}
		case !overflowed:
			now.Key, now.Reason = "", fmt.Sprintf("more than %d documents were rejected, the latest for: %s", maxParked, each.rejection)
			batch.Put(w.parked.prefix+overflowID, stored.Encode(now))
			overflowed = true
		}
	}
	if batch.Empty() {
		return 0, nil
	}
	return added, w.log.Append(ctx, &batch)
}
