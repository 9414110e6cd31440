package binlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"go.uber.org/zap"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

// catchUpPatience is how long a promoted replica may take to apply what its primary had already sent us.
const catchUpPatience = 5 * time.Second

// A gapError says why the stream cannot go on from its position. Everything is then copied again.
type gapError struct{ reason string }

func (g *gapError) Error() string { return g.reason }

// stream follows the binlog over one connection after another.
func (s *Source) stream(ctx context.Context) error {
	var backoff pace.Backoff
	var gap *gapError
	for reported := ""; ; {
		started := time.Now()
		err := s.session(ctx, &gap)
		s.progress.disconnected(err)
		s.db.pool.Drop()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if problem, ok := errors.AsType[*Problem](err); ok && s.reader.received == 0 {
			return problem
		}
		if time.Since(started) > 2*time.Second {
			backoff.Reset()
			reported = ""
		}
		if wire.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || errors.Is(err, wire.ErrUnreadable) {
			gap = &gapError{fmt.Sprintf("the binlog after %s is purged or unreadable (%v)", s.writer.position.Place, err)}
		} else if found, ok := errors.AsType[*gapError](err); ok {
			gap = found
		} else if err.Error() != reported {
			reported = err.Error()
			s.logger.Warn("the binlog stream is down; reconnecting", zap.Error(err))
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// session follows one connection until it fails. It clears the gap once the copies that heal it are owed.
func (s *Source) session(ctx context.Context, gap **gapError) error {
	conn, err := s.db.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A cut closes only the connection: an append that is under way has to finish.
	connection, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	context.AfterFunc(connection, conn.Close)

	head, err := s.db.requireFit(ctx, conn)
	if err != nil {
		return err
	}
	if *gap == nil && s.writer.position.Server != "" {
		if err := s.requireContinuity(ctx, conn, head); err != nil {
			return err
		}
	}
	dump, err := s.startDump(ctx, conn, head, gap, cut)
	if err == nil {
		err = s.follow(ctx, dump)
	}
	if code := wire.ErrorCode(err); code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR || code == mysql.ER_ACCESS_DENIED_ERROR {
		err = s.db.pool.With(ctx, func(conn *wire.Conn) error { return missingGrant(ctx, conn, "REPLICATION SLAVE ON *.*") })
	}
	if connection.Err() != nil {
		return context.Cause(connection)
	}
	return err
}

func (s *Source) startDump(ctx context.Context, conn *wire.Conn, head wire.Head, gap **gapError, cut context.CancelCauseFunc) (*wire.Dump, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer s.turn.Release()
	w := &s.writer
	continues := *gap == nil && w.position.Server != ""
	if !continues {
		if err := s.restartAt(ctx, conn, head, *gap); err != nil {
			return nil, err
		}
		*gap = nil
	}
	s.reader.reset(conn.Server)
	if w.position.Server != head.Server {
		s.logger.Info("another server answers at MySQL's address; going on by GTID", zap.String("server", head.Server))
		if w.position.Events > 0 { // that transaction may be cut into other events here, or be missing
			s.reader.distrustNext = true
			if err := s.oweAll(ctx, debt{Reason: "a failover interrupted a transaction", Stale: true, All: true}); err != nil {
				return nil, err
			}
		}
		w.position = position{Place: wire.Place{Server: head.Server}, GTIDs: w.position.GTIDs, Version: w.position.Version}
	}
	var err error
	if w.gtids == nil {
		if w.gtids, err = conn.Server.ParseGTIDs(w.position.GTIDs); err != nil {
			return nil, &gapError{"the stored GTIDs are another kind of server's"}
		}
	}
	for _, f := range s.feeds {
		f.spoilWatches()
	}
	s.progress.connected(cut, head.Place, continues)
	s.logger.Info("following the binlog", zap.Stringer("from", w.position.Place), zap.Bool("by_gtid", conn.Server.HasGTIDs()),
		zap.String("server", conn.Server.Variables["version"]))
	if conn.Server.HasGTIDs() {
		return conn.DumpAfter(ctx, w.gtids)
	}
	offset := w.position.Offset
	if offset > math.MaxUint32 { // the command takes 32 bits
		offset, s.reader.skipTo = uint64(max(w.position.Anchor, wire.FirstOffset)), w.position.Place
	}
	return conn.DumpFile(ctx, w.position.File, uint32(offset), true) //nolint:gosec // checked above
}

// restartAt moves the position to the head, after owing the copies that make up for what is skipped.
func (s *Source) restartAt(ctx context.Context, conn *wire.Conn, head wire.Head, gap *gapError) (err error) {
	if conn.Server.MariaDB {
		head.Executed, err = conn.Value(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d)", quoteText(head.File), head.Offset))
		if err != nil {
			return err
		}
	}
	if gap != nil {
		s.logger.Warn("the stream cannot go on; copying every table again", zap.String("reason", gap.reason))
		if err := s.oweAll(ctx, debt{Reason: gap.reason, Stale: true, All: true, Unordered: true, restart: true}); err != nil {
			return err
		}
	}
	s.doubtAllTables()
	s.forgetPrepared()
	w := &s.writer
	w.position, w.gtids = position{Place: head.Place, GTIDs: head.Executed, Version: w.position.Version}, nil
	return s.save(ctx)
}

// requireContinuity gives a gapError unless this server's binlog goes on from the stored position.
func (s *Source) requireContinuity(ctx context.Context, conn *wire.Conn, head wire.Head) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	if s.writer.gtids != nil {
		s.writer.position.GTIDs = s.writer.gtids.String()
	}
	from := s.writer.position
	s.turn.Release()

	switch {
	case from.Server != head.Server && (!conn.Server.HasGTIDs() || from.GTIDs == ""):
		return &gapError{"another server answers at MySQL's address, and there are no GTIDs to go on by"}
	case from.Server == head.Server && head.Before(from.Place):
		return &gapError{fmt.Sprintf("the binlog was reset: it ends at %s, before %s", head.Place, from.Place)}
	case from.Server == head.Server && from.FileBorn != 0:
		err := s.db.pool.With(ctx, func(probe *wire.Conn) error { return recogniseFile(ctx, probe, from) })
		// With GTIDs a file that was read to its end may be gone. The server itself refuses if it held more.
		if err != nil && (wire.ErrorCode(err) != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || !conn.Server.HasGTIDs()) {
			return err
		}
	}
	if conn.Server.MariaDB || !conn.Server.HasGTIDs() { // MariaDB refuses a GTID that it lacks
		return nil
	}
	if _, err := conn.Server.ParseGTIDs(from.GTIDs); err != nil {
		return &gapError{"the stored GTIDs are another kind of server's"}
	}
	deadline := time.Now().Add(catchUpPatience)
	return pace.Poll(ctx, func() (bool, error) {
		executed, err := hasExecuted(ctx, conn, from.GTIDs)
		if err == nil && !executed && time.Now().After(deadline) {
			err = &gapError{"the server lacks transactions that were already read from MySQL's address"}
		}
		return executed, err
	})
}

// recogniseFile checks that the position's file still is the one that was read.
func recogniseFile(ctx context.Context, conn *wire.Conn, from position) error {
	defer context.AfterFunc(ctx, conn.Close)()
	replaced := &gapError{fmt.Sprintf("the binlog was reset: %s is not the file that was read before", from.File)}
	dump, err := conn.DumpFile(ctx, from.File, max(from.Anchor, wire.FirstOffset), false)
	for err == nil {
		var event *wire.Event
		if event, err = dump.Next(); err != nil {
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
