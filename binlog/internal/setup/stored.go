package setup

import (
	"context"

	"tailrace/binlog/internal/precondition"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const setupKey = "setup"

// storedSetup is what a restart must not forget about the server's setup.
type storedSetup struct {
	// Compare says why the next start has to compare every index with its tables.
	Compare string `json:"compare,omitempty"`
	// Promoted is the server that was found to be a former replica, though it still has its replication settings.
	Promoted string `json:"promoted,omitempty"`
}

func loadSetup(ctx context.Context, log queue.Queue) (storedSetup, error) {
	entries, err := stored.Load[storedSetup](ctx, log, setupKey)
	return entries[""], err
}

// HiddenReason says why a comparison will be needed, or gives "" if these problems only delay changes.
func HiddenReason(problems []precondition.Problem) string {
	for _, problem := range problems {
		if problem.Hides {
			return "changes may have bypassed the binlog while " + problem.Cause
		}
	}
	return ""
}
