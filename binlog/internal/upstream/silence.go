package upstream

import (
	"context"
	"fmt"
	"time"

	"tailrace/binlog/internal/wire"
)

// probeTimeout bounds the question about a silent dump, the wait for a free connection included.
const probeTimeout = 5 * time.Second

// excuseSkipping lets a dump of MariaDB stay silent while the server works for it. MariaDB sends nothing, not even a
// heartbeat, while it reads through a file to a GTID. To hang up would only make it begin again.
//
// A user sees its own threads without a grant. If the dump's thread has nothing more to send, cannot get rid of what it
// has, or is gone, then the silence is the network's.
func (c connection) excuseSkipping(ctx context.Context) error {
	var working string
	err := c.raw.Query(ctx, "SELECT ID, HOST FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID()", func(values [][]byte) error {
		// The client's port tells the thread from one with the same id after a restart.
		working = fmt.Sprintf("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID = %s AND HOST = %s "+
			"AND COALESCE(STATE, '') NOT REGEXP 'has sent all|Writing to net'", wire.QuoteText(string(values[0])), wire.QuoteText(string(values[1])))
		return nil
	})
	if err != nil || working == "" {
		return err
	}
	c.raw.ExcuseSilence(func() bool {
		bounded, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		var threads string
		err := c.db.pool.With(bounded, func(probe *wire.Conn) (err error) {
			if probe.Server.ID == c.raw.Server.ID {
				threads, err = probe.Value(bounded, working)
			}
			return err
		})
		return err == nil && threads == "1"
	})
	return nil
}
