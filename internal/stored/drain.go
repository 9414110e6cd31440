package stored

import (
	"context"

	"tailrace/internal/pace"
	"tailrace/queue"
)

// Drain returns once a group has finished all that was stored in a topic before the call.
func Drain(ctx context.Context, log queue.Queue, group, topic string) error {
	var ends []queue.Offsets
	return pace.Poll(ctx, func() (bool, error) {
		now, err := log.Offsets(ctx, group, topic)
		if err != nil {
			return false, err
		}
		if ends == nil {
			ends = now
		}
		for i := range min(len(ends), len(now)) {
			// A topic that was deleted and made again counts from 0, and would never reach its old end.
			if now[i].Finished < min(ends[i].Appended, now[i].Appended) {
				return false, nil
			}
		}
		return true, nil
	})
}
