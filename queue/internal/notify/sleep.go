package notify

import (
	"context"
	"time"
)

// Sleep waits for the duration. It reports false if the context ended first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
