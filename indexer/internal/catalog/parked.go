package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// MaxParked bounds one index's list. Further rejections share the entry OverflowID.
const MaxParked = 100_000

// OverflowID is the one entry that stands for all rejected documents which did not fit on a list. Retrying it copies the
// index again.
const OverflowID = "(and more)"

// A Parked document is one that could not be written. Its row is not kept: a retry reads it afresh.
type Parked struct {
	Key     string    `json:"key"`
	Reason  string    `json:"reason"`
	Version uint64    `json:"version"`
	At      time.Time `json:"at"`
	// Parents are its parent references in plain form, by which a cascade finds it. They are nil if they are unknown, as
	// in an entry that an earlier release stored.
	Parents []string `json:"parents,omitzero"`
	// RootOnly is set if the document could not be built, so that Parents lacks the references of its embedded rows.
	RootOnly bool `json:"root_only,omitempty"`
}

// IsRetryable reports whether the document that is parked under an id can be read again by its key.
func IsRetryable(id string) bool {
	return id != OverflowID && !strings.HasPrefix(id, change.NullKeyPrefix)
}

// A ParkedList reads the parked documents of one physical index from the queue's state. It keeps no copy of them.
type ParkedList struct {
	log queue.Queue
	// Prefix and a document's id make the key of its entry.
	Prefix string

	counting pace.Lock // keeps an older count from replacing a newer one
	count    atomic.Int64
}

// ParkedIn gives the list of a physical index. It reads nothing yet.
func ParkedIn(log queue.Queue, physicalName string) *ParkedList {
	return &ParkedList{log: log, Prefix: parkedPrefix + physicalName + "/"}
}

// Count counts the entries without reading them.
func (l *ParkedList) Count(ctx context.Context) (int, error) {
	if err := l.counting.Lock(ctx); err != nil {
		return 0, err
	}
	defer l.counting.Unlock()
	_, count, err := queue.FindState(ctx, l.log, l.Prefix)
	if err == nil {
		l.count.Store(int64(count))
	}
	return count, err
}

// LastCount gives the last result of Count, without waiting.
func (l *ParkedList) LastCount() int { return int(l.count.Load()) }

// Find gives those of the documents that are parked, by id.
func (l *ParkedList) Find(ctx context.Context, ids ...string) (map[string]Parked, error) {
	names := make([][]byte, len(ids))
	for i, id := range ids {
		names[i] = []byte(id)
	}
	return l.FindBytes(ctx, names)
}

// FindBytes is Find, and allocates nothing for a document that is not parked.
func (l *ParkedList) FindBytes(ctx context.Context, ids [][]byte) (map[string]Parked, error) {
	encoded, _, err := queue.FindState(ctx, l.log, l.Prefix, ids...)
	if err != nil {
		return nil, err
	}
	found := make(map[string]Parked, len(encoded))
	for id, value := range encoded {
		found[id], err = stored.Decode[Parked](l.Prefix+id, value)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Each visits every entry, one at a time.
func (l *ParkedList) Each(ctx context.Context, visit func(id string, parked Parked) error) error {
	return queue.ScanState(ctx, l.log, l.Prefix, true, func(id string, value []byte) error {
		parked, err := stored.Decode[Parked](l.Prefix+id, value)
		if err != nil {
			return err
		}
		return visit(id, parked)
	})
}

// FirstIDs gives up to limit ids. Shorter ones come first, so that numbers are in their order.
func (l *ParkedList) FirstIDs(ctx context.Context, limit int) ([]string, error) {
	var ids []string
	compare := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	cut := "" // an id that is known not to be among the first
	keepFirst := func() {
		slices.SortFunc(ids, compare)
		if len(ids) > limit {
			ids, cut = ids[:limit], ids[limit]
		}
	}
	err := queue.ScanState(ctx, l.log, l.Prefix, false, func(id string, _ []byte) error {
		if cut == "" || compare(id, cut) < 0 {
			ids = append(ids, id)
		}
		if len(ids)/2 > limit {
			keepFirst()
		}
		return nil
	})
	keepFirst()
	return ids, err
}

// Retryable gives the keys of the parked documents that can be read again: those with these ids, or all.
// It also reports whether OverflowID is among those documents.
func (l *ParkedList) Retryable(ctx context.Context, ids []string) (keys []string, overflowed bool, err error) {
	add := func(id string, parked Parked) error {
		if IsRetryable(id) {
			keys = append(keys, parked.Key)
		}
		overflowed = overflowed || id == OverflowID
		return nil
	}
	if len(ids) == 0 {
		err = l.Each(ctx, add)
		return keys, overflowed, err
	}
	found, err := l.Find(ctx, ids...)
	for id, parked := range found {
		_ = add(id, parked) // it never fails
	}
	return keys, overflowed, err
}

// A Rejection is a version of a document that was parked, and that a later attempt has taken off the list.
type Rejection struct {
	ID      string `json:"id"`
	Version uint64 `json:"version"`
}

// RejectionsOf is the prefix under which the Rejections of a physical index are stored.
func RejectionsOf(physicalName string) string { return "rejected/" + physicalName + "/" }
