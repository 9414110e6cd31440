package setup

import (
	"context"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/upstream"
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
	// Boot is the start of the server that was seen last.
	Boot boot `json:"boot,omitzero"`
}

// restartReason is the reason of the comparison that follows a restart which no source has seen. In between, the server
// may have run without its binlog or with a filter, and that leaves no trace.
const restartReason = "MySQL was restarted while Tailrace was stopped"

// A boot is one start of a server.
type boot struct {
	Server string `json:"server"`
	At     int64  `json:"at"` // in Unix seconds, by the server's clock
}

func readBoot(ctx context.Context, conn upstream.Conn) (boot, error) {
	at, err := conn.StartedAt(ctx)
	return boot{Server: conn.Server().ID, At: at}, err
}

// isRestartOf reports whether both are starts of one server, and not the same start.
func (b boot) isRestartOf(earlier boot) bool {
	const toleranceSeconds = 1
	return b.Server == earlier.Server && max(b.At-earlier.At, earlier.At-b.At) > toleranceSeconds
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
