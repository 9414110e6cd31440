package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

// catchUpTimeout is how long a promoted replica may take to apply what its primary had already sent us.
const catchUpTimeout = 5 * time.Second

// A GapError says why the stream cannot go on from its position. Everything is then copied again.
type gapError struct{ reason string }

func (g *gapError) Error() string { return g.reason }

// requireContinuity gives a gapError unless this server's binlog goes on from the stored position.
func (s *Stream) requireContinuity(ctx context.Context, conn upstream.Conn, head wire.Head) error {
	tx, err := s.sequencer.Lock(ctx)
	if err != nil {
		return err
	}
	if tx.Cursor.GTIDs != nil {
		tx.Cursor.Checkpoint.GTIDs = tx.Cursor.GTIDs.String()
	}
	if tx.Cursor.Checkpoint.Server == conn.Server().StandaloneID() { // its file will show whether it is this node
		tx.Cursor.Checkpoint.Server = head.Server
	}
	from := tx.Cursor.Checkpoint
	tx.Unlock()

	switch {
	case from.Server != head.Server && (!conn.Server().HasGTIDs() || from.GTIDs == ""):
		return &gapError{"another server answers at MySQL's address, and there are no GTIDs to go on by"}
	case from.Server != head.Server:
		if err := requireSharedGTIDs(from, conn.Server()); err != nil {
			return err
		}
	case head.Before(from.Position):
		return &gapError{fmt.Sprintf("the binlog was reset: it ends at %s, before %s", head.Position, from.Position)}
	case from.FileBorn != 0:
		err := s.db.With(ctx, func(probe upstream.Conn) error { return recogniseFile(ctx, probe, from) })
		// With GTIDs a file that was read to its end may be gone. The server itself refuses if it held more.
		// But a state transfer gives a Galera node another node's binlog, and so that node's GTIDs.
		byGTID := conn.Server().HasGTIDs() && requireSharedGTIDs(from, conn.Server()) == nil
		if err != nil && (wire.ErrorCode(err) != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || !byGTID) {
			return err
		}
	}
	return requireExecuted(ctx, conn, from)
}

// requireExecuted gives a gapError if MySQL lacks transactions that the stream has read.
func requireExecuted(ctx context.Context, conn upstream.Conn, from sequencer.Checkpoint) error {
	if conn.Server().MariaDB || !conn.Server().HasGTIDs() { // MariaDB refuses a GTID that it lacks
		return nil
	}
	if _, err := conn.Server().ParseGTIDs(from.GTIDs); err != nil {
		return &gapError{"the stored GTIDs are another kind of server's"}
	}
	deadline := time.Now().Add(catchUpTimeout)
	return pace.Poll(ctx, func() (bool, error) {
		executed, err := conn.HasExecuted(ctx, from.GTIDs)
		if err == nil && !executed && time.Now().After(deadline) {
			err = &gapError{"the server lacks transactions that were already read from MySQL's address"}
		}
		return executed, err
	})
}

// recogniseFile checks that the position's file still is the one that was read.
func recogniseFile(ctx context.Context, conn upstream.Conn, from sequencer.Checkpoint) error {
	defer context.AfterFunc(ctx, conn.Close)()
	replaced := &gapError{fmt.Sprintf("the binlog was reset: %s is not the file that was read before", from.File)}
	dump, err := conn.DumpFile(ctx, from.File, max(from.Anchor, wire.FirstOffset), false)
	for err == nil {
		var event *wire.Event
		event, err = dump.Next()
		if err != nil {
			break
		}
		switch {
		case event.Type == replication.FORMAT_DESCRIPTION_EVENT && event.Seconds != from.FileBorn:
			return replaced
		case event.Type == replication.FORMAT_DESCRIPTION_EVENT && from.Anchor == 0, event.IsOpening() && event.Sum() == from.AnchorSum:
			return nil
		case event.End != 0 && event.Type != replication.FORMAT_DESCRIPTION_EVENT:
			return replaced
		}
	}
	if errors.Is(err, io.EOF) {
		return replaced
	}
	return err
}

// recognisableHead returns a head to start from, and the second in which its file was created. Until a transaction has
// been read, only that second tells the file from a new one of the same name after a reset. So it waits until the second
// is over.
func (s *Stream) recognisableHead(ctx context.Context, conn upstream.Conn) (head wire.Head, born uint32, err error) {
	for {
		now, err := conn.Clock(ctx)
		if err == nil {
			head, err = conn.Head(ctx)
		}
		if err == nil {
			err = s.db.With(ctx, func(probe upstream.Conn) (err error) {
				born, err = birthOf(ctx, probe, head.File)
				return err
			})
		}
		const setBack = 5 // seconds: a file from further ahead only shows that the clock was changed
		if err != nil || int64(born) < now || int64(born) > now+setBack {
			return head, born, err
		}
		if err := pace.Sleep(ctx, 250*time.Millisecond); err != nil {
			return head, born, err
		}
	}
}

// birthOf returns the second in which a binlog file was made.
func birthOf(ctx context.Context, conn upstream.Conn, file string) (second uint32, err error) {
	defer context.AfterFunc(ctx, conn.Close)()
	dump, err := conn.DumpFile(ctx, file, wire.FirstOffset, false)
	for err == nil {
		var event *wire.Event
		event, err = dump.Next()
		if err == nil && event.Type == replication.FORMAT_DESCRIPTION_EVENT {
			return event.Seconds, nil
		}
	}
	return 0, err
}
