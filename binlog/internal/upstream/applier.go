package upstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// applierPatience is how long a replica's applier may stay in one transaction before it gets the blame for a wait.
const applierPatience = 2 * time.Second

// An applierWatch explains why hasCommitted stays false on a replica. MySQL counts a transaction as ongoing from when
// the applier begins it, long before it is in the binlog, and our grants cannot tell it from one that is there already.
// A read that went ahead on a guess could miss a change for good.
type applierWatch struct {
	lookedAt time.Time
	applying []string // where each busy channel was then, in its primary's binlog
}

// check fails if an applier is still in the transaction that it was in at the last look. The caller's retry keeps the
// error in the status, and frees the connection meanwhile.
func (w *applierWatch) check(ctx context.Context, c connection) error {
	if time.Since(w.lookedAt) < applierPatience {
		return nil
	}
	channels, err := c.raw.ReplicaStatus(ctx)
	if err != nil {
		return err
	}
	before := w.applying
	w.lookedAt, w.applying = time.Now(), nil
	for _, channel := range channels {
		// MySQL before 8.0.22 has the second name of each pair.
		applied := cmp.Or(channel["Relay_Source_Log_File"], channel["Relay_Master_Log_File"]) + ":" +
			cmp.Or(channel["Exec_Source_Log_Pos"], channel["Exec_Master_Log_Pos"])
		received := cmp.Or(channel["Source_Log_File"], channel["Master_Log_File"]) + ":" +
			cmp.Or(channel["Read_Source_Log_Pos"], channel["Read_Master_Log_Pos"])
		if applied == received {
			continue
		}
		if slices.Contains(before, applied) {
			return &ProblemError{
				Cause: fmt.Sprintf("the replica is still applying the transaction at %s of its primary's binlog, "+
					"and without GTIDs Tailrace cannot tell meanwhile whether SELECT sees the latest change", applied),
				Fix: "let that transaction finish; SHOW PROCESSLIST on the replica tells what it waits for. With GTIDs, it would not hold up reads",
			}
		}
		w.applying = append(w.applying, applied)
	}
	return nil
}
