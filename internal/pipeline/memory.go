package pipeline

import (
	"context"
	"runtime/debug"
	"time"

	"tailrace/indexer"
	"tailrace/internal/pace"
)

const (
	manyParked = 10_000
	// tightGCPercent is how far the heap may grow between collections while many documents are parked.
	tightGCPercent = 30
)

// limitGarbage has garbage collected sooner while many documents are parked, until ctx ends. Their list stays in
// memory, and by default the collector would leave as much room again for garbage.
func limitGarbage(ctx context.Context, statuses func() []indexer.Status) {
	awaitMany := func(want bool) {
		for pace.Sleep(ctx, 2*time.Second) == nil {
			parked := 0
			for _, status := range statuses() {
				parked += status.Parked
			}
			if (parked >= manyParked) == want {
				return
			}
		}
	}
	for awaitMany(true); ctx.Err() == nil; awaitMany(true) {
		usual := debug.SetGCPercent(tightGCPercent)
		debug.SetGCPercent(min(usual, tightGCPercent)) // GOGC may be lower still, or off
		awaitMany(false)
		debug.SetGCPercent(usual)
	}
}
