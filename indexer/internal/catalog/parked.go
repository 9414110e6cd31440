package catalog

import (
	"slices"
	"strings"
	"time"

	"tailrace/internal/change"
	"tailrace/queue"
)

// OverflowID is the one entry that stands for all rejected documents which did not fit on a list. Retrying it copies the
// index again.
const OverflowID = "(and more)"

// A Parked document is one that could not be written. Only its key is kept: a retry reads the row afresh.
type Parked struct {
	Key     string    `json:"key"`
	Reason  string    `json:"reason"`
	Version uint64    `json:"version"`
	At      time.Time `json:"at"`
}

// ParkedIn gives the parked documents of a physical index, by id.
func ParkedIn(log queue.Queue, physicalName string) *View[Parked] {
	return NewView[Parked](log, parkedPrefix+physicalName+"/")
}

// Retryable gives the keys of the parked documents that can be read again. If there are ids, it gives only theirs.
func Retryable(listed map[string]Parked, ids []string) (keys []string) {
	for id, each := range listed {
		if id != OverflowID && !strings.HasPrefix(id, change.NullKeyPrefix) && (len(ids) == 0 || slices.Contains(ids, id)) {
			keys = append(keys, each.Key)
		}
	}
	return keys
}

// A Rejection is a version of a document that was parked, and that a later attempt has taken off the list.
type Rejection struct {
	ID      string `json:"id"`
	Version uint64 `json:"version"`
}

// RejectionsOf is the prefix under which the Rejections of a physical index are stored.
func RejectionsOf(physicalName string) string { return "rejected/" + physicalName + "/" }
