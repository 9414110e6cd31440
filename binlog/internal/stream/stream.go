// Package stream follows the binlog: it connects, checks that the server's binlog goes on from the stored position,
// and handles each event. Package emit makes the records.
package stream

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"tailrace/binlog/internal/inspector"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/setup"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// Options are what a Stream works with.
type Options struct {
	DB        upstream.Server
	Log       queue.Queue
	Sequencer *sequencer.Sequencer
	Tables    *tables.Set
	Sinks     *sinks.Registry
	Progress  *progress.Tracker
	Setup     *setup.Monitor
	Inspector *inspector.Inspector
	// Server describes the server as it was at the start. Only how it spells names is used.
	Server wire.Server
	// Gate lets an operator pause the stream.
	Gate   *pace.Gate
	Logger *zap.Logger
}

// A Stream reads the binlog over one connection after another.
type Stream struct {
	db        upstream.Server
	sequencer *sequencer.Sequencer
	tables    *tables.Set
	sinks     *sinks.Registry
	progress  *progress.Tracker
	setup     *setup.Monitor
	inspector *inspector.Inspector
	gate      *pace.Gate
	logger    *zap.Logger

	decoder *decoder
	// gap says why the next connection has to start at the head. It is nil while the stream can go on.
	gap *gapError
}

// Open loads the XA transactions that were prepared before the stored position.
func Open(ctx context.Context, o Options) (*Stream, error) {
	d, err := newDecoder(ctx, o)
	if err != nil {
		return nil, err
	}
	return &Stream{
		db: o.DB, sequencer: o.Sequencer, tables: o.Tables, sinks: o.Sinks, progress: o.Progress, setup: o.Setup,
		inspector: o.Inspector, gate: o.Gate, logger: o.Logger, decoder: d,
	}, nil
}

// Run follows the binlog until the context ends. It gives up only if the server cannot be followed from the start.
func (s *Stream) Run(ctx context.Context) error {
	var backoff pace.Backoff
	for reported := ""; ; {
		started := time.Now()
		err := s.followConnection(ctx)
		s.progress.Disconnected(err)
		s.db.DropConnections()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if problem, ok := errors.AsType[*upstream.ProblemError](err); ok && s.decoder.received == 0 {
			return problem
		}
		if time.Since(started) > 2*time.Second {
			backoff.Reset()
			reported = ""
		}
		if wire.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || errors.Is(err, wire.ErrUnreadable) {
			s.gap = &gapError{fmt.Sprintf("the binlog after %s is purged or unreadable (%v)", s.sequencer.ResumeAt(), err)}
		} else if found, ok := errors.AsType[*gapError](err); ok {
			s.gap = found
		} else if errors.Is(err, progress.ErrUnloggedGTIDs) {
			s.gap = &gapError{err.Error()}
		} else if err.Error() != reported {
			reported = err.Error()
			s.logger.Warn("the binlog stream is down; reconnecting", zap.Error(err))
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// followConnection follows one connection until it fails.
func (s *Stream) followConnection(ctx context.Context) error {
	conn, err := s.db.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Disconnecting only closes the socket. It must not cancel an append that is under way.
	connection, disconnect := context.WithCancelCause(ctx)
	defer disconnect(nil)
	context.AfterFunc(connection, conn.Close)

	facts, err := s.requireCompleteBinlog(ctx, conn)
	if err != nil {
		return err
	}
	head, err := s.awaitMember(ctx, conn, facts)
	if err != nil {
		return err
	}
	var born uint32
	if s.gap == nil && s.sequencer.ResumeAt().Server != "" {
		err = s.requireContinuity(ctx, conn, head)
	} else {
		head, born, err = s.recognisableHead(ctx, conn)
	}
	var dump upstream.Dump
	if err == nil {
		dump, err = s.startDump(ctx, conn, head, born, disconnect)
	}
	if err == nil {
		s.db.Following(head.Server)
		err = s.follow(ctx, dump)
		s.db.Following("")
	}
	if code := wire.ErrorCode(err); code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR || code == mysql.ER_ACCESS_DENIED_ERROR {
		err = s.db.With(ctx, func(conn upstream.Conn) error { return conn.MissingGrant(ctx, "REPLICATION SLAVE ON *.*") })
	}
	if connection.Err() != nil {
		return context.Cause(connection)
	}
	return err
}

// requireCompleteBinlog gives the facts of a server whose binlog has every change. A problem that only delays changes does
// not keep the stream from following: the samples report it, and the stream may find that a replica has been promoted.
func (s *Stream) requireCompleteBinlog(ctx context.Context, conn upstream.Conn) (*precondition.Facts, error) {
	facts, problems, err := s.setup.Test(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, problem := range problems {
		if problem.Hides && !problem.MayPass || facts.HeadDenied {
			return nil, upstream.Refusal(problem)
		}
	}
	return facts, nil
}

// startDump asks the server for the events after the position. After a gap, it first moves the position to the head.
func (s *Stream) startDump(ctx context.Context, conn upstream.Conn, head wire.Head, born uint32, disconnect context.CancelCauseFunc) (upstream.Dump, error) {
	tx, err := s.sequencer.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Unlock()
	server, checkpoint := conn.Server(), &tx.Cursor.Checkpoint
	continues := s.gap == nil && checkpoint.Server != ""
	if !continues {
		if err := s.restartAt(ctx, tx, conn, head, born); err != nil {
			return nil, err
		}
		s.gap = nil
	}
	s.decoder.reset(tx, server)
	if checkpoint.Server != head.Server {
		if err := s.switchServer(ctx, tx, conn, head); err != nil {
			return nil, err
		}
	}
	checkpoint.GTIDScope = galeraGTIDScope(server)
	if tx.Cursor.GTIDs == nil {
		tx.Cursor.GTIDs, err = server.ParseGTIDs(checkpoint.GTIDs)
		if err != nil {
			return nil, &gapError{"the stored GTIDs are another kind of server's"}
		}
	}
	for _, topic := range s.sequencer.Topics() {
		topic.InvalidateWindows(tx)
	}
	for _, t := range s.tables.All(tx) { // a server that has restarted gives the same ids to other tables
		t.Signs.ID = 0
	}
	s.inspector.Request(inspector.AllTables)
	s.progress.Connected(disconnect, head.Position, continues)
	s.logger.Info("following the binlog", zap.Stringer("from", checkpoint.Position), zap.Bool("by_gtid", server.HasGTIDs()),
		zap.String("server", server.Variables["version"]))
	if server.HasGTIDs() {
		return conn.DumpAfter(ctx, tx.Cursor.GTIDs)
	}
	offset := checkpoint.Offset
	if offset > math.MaxUint32 { // the command takes 32 bits
		offset, s.decoder.skipTo = uint64(max(checkpoint.Anchor, wire.FirstOffset)), checkpoint.Position
	}
	return conn.DumpFile(ctx, checkpoint.File, uint32(offset), true)
}

// switchServer moves the position to another server's binlog, in which only the GTIDs mean anything.
func (s *Stream) switchServer(ctx context.Context, tx *sequencer.Tx, conn upstream.Conn, head wire.Head) error {
	checkpoint := &tx.Cursor.Checkpoint
	s.tables.MapStore(tx).ForgetAfter(0)
	if checkpoint.Events > 0 { // that transaction may be cut into other events here, or be missing
		s.decoder.rereadNext = true
		if err := s.sinks.ScheduleAll(ctx, jobs.Job{Reason: "a failover interrupted a transaction", Stale: true, All: true, Heal: true}); err != nil {
			return err
		}
	}
	if wire.IsGaleraNodeID(head.Server) {
		if err := moveToNode(ctx, tx, conn, head); err != nil {
			return err
		}
	}
	s.logger.Info("another server answers at MySQL's address; going on by GTID", zap.String("server", head.Server))
	*checkpoint = sequencer.Checkpoint{Position: wire.Position{Server: head.Server}, GTIDs: checkpoint.GTIDs, Version: checkpoint.Version}
	return nil
}

// restartAt moves the position to the head. It first stores the copies that make up for what is skipped, or a crash in
// between would leave no sign of the gap.
func (s *Stream) restartAt(ctx context.Context, tx *sequencer.Tx, conn upstream.Conn, head wire.Head, born uint32) error {
	gtids, err := conn.GTIDsAt(ctx, head)
	if err != nil {
		return err
	}
	if s.gap != nil {
		s.logger.Warn("the stream cannot go on; copying every table again", zap.String("reason", s.gap.reason))
		if err := s.sinks.ScheduleAll(ctx, jobs.Job{Reason: s.gap.reason, Stale: true, All: true, Heal: true, Unlogged: true, Restart: true}); err != nil {
			return err
		}
	}
	s.tables.MarkAllLost(tx)
	s.decoder.forgetPrepared(tx)
	tx.Cursor.Checkpoint = sequencer.Checkpoint{Position: head.Position, GTIDs: gtids, FileBorn: born, Version: tx.Cursor.Checkpoint.Version}
	tx.Cursor.GTIDs = nil
	return tx.Save(ctx)
}

// follow handles events until the connection fails. It appends whenever it would have to wait, so a lone change
// leaves at once and a backlog leaves in large batches.
func (s *Stream) follow(ctx context.Context, dump upstream.Dump) error {
	defer s.sequencer.AwaitSubmitted()
	for {
		event, err := dump.Next()
		if err != nil {
			return err
		}
		if err := s.gate.Pass(ctx); err != nil {
			return err
		}
		if err := s.handleAvailable(ctx, dump, event); err != nil {
			return err
		}
	}
}

// handleAvailable handles an event and those that have already arrived after it, and appends their records.
func (s *Stream) handleAvailable(ctx context.Context, dump upstream.Dump, event *wire.Event) error {
	tx, err := s.sequencer.LockForStream(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	for {
		if err := s.decoder.handle(ctx, tx, event); err != nil {
			return err
		}
		if !dump.Ready() || tx.Full() {
			return tx.Submit(ctx)
		}
		event, err = dump.Next()
		if err != nil {
			return err
		}
	}
}

// StoreLastPosition is for after Run. It stores a position that has only moved past events that gave no record. If a
// batch never got into the log, the stored position stays, and the next run reads those events again.
func (s *Stream) StoreLastPosition() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	tx, err := s.sequencer.Lock(ctx)
	if err != nil {
		return nil // the holder is waiting to append a batch, with the position
	}
	defer tx.Unlock()
	if !tx.Empty() || tx.Cursor.Checkpoint.Server == "" || s.decoder.midEvent {
		return nil
	}
	return tx.Save(ctx)
}
