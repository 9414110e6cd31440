package binlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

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
		if problem, ok := errors.AsType[*ProblemError](err); ok && s.reader.received == 0 {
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

	head, err := s.requireCompleteBinlog(ctx, conn)
	if err != nil {
		return err
	}
	var born uint32
	if *gap == nil && s.writer.position.Server != "" {
		err = s.requireContinuity(ctx, conn, head)
	} else {
		head, born, err = s.recognisableHead(ctx, conn)
	}
	var dump *wire.Dump
	if err == nil {
		dump, err = s.startDump(ctx, conn, head, born, gap, cut)
	}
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

// requireCompleteBinlog gives the head of a server whose binlog has every change. A problem that only delays changes does
// not keep the stream from following: the samples report it, and the stream may find that a replica has been promoted.
func (s *Source) requireCompleteBinlog(ctx context.Context, conn *wire.Conn) (wire.Head, error) {
	facts, problems, err := s.setup.test(ctx, conn)
	if err != nil {
		return wire.Head{}, err
	}
	for _, problem := range problems {
		if problem.Hides && !problem.MayPass || facts.HeadDenied {
			return wire.Head{}, refusal(problem)
		}
	}
	return facts.Head, nil
}

func (s *Source) startDump(ctx context.Context, conn *wire.Conn, head wire.Head, born uint32, gap **gapError, cut context.CancelCauseFunc) (*wire.Dump, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer s.turn.Release()
	w := &s.writer
	continues := *gap == nil && w.position.Server != ""
	if !continues {
		if err := s.restartAt(ctx, conn, head, born, *gap); err != nil {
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
	for _, t := range s.tables.byName { // a server that has restarted gives the same ids to other tables
		t.signs.id = 0
	}
	s.requestInspection(allTables)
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
	return conn.DumpFile(ctx, w.position.File, uint32(offset), true)
}

// restartAt moves the position to the head, after owing the copies that make up for what is skipped.
func (s *Source) restartAt(ctx context.Context, conn *wire.Conn, head wire.Head, born uint32, gap *gapError) (err error) {
	if conn.Server.MariaDB {
		head.Executed, err = conn.Value(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d)", wire.QuoteText(head.File), head.Offset))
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
	w.position, w.gtids = position{Place: head.Place, GTIDs: head.Executed, FileBorn: born, Version: w.position.Version}, nil
	return s.save(ctx)
}
