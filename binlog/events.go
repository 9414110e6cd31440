package binlog

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/replication"

	"tailrace/binlog/internal/wire"
)

// A reader is what the stream remembers between events.
type reader struct {
	server   wire.Server
	serverID uint32 // as the server's own events carry it
	sessions int
	received uint64
	at       wire.Place // after the last event
	skipTo   wire.Place
	// midEvent is set while an event is half handled, when the position must not be stored for good.
	midEvent bool
	// opened counts this connection's transactions. Those who wait for a commit to show read it without a turn.
	opened       atomic.Int64
	distrustNext bool

	transaction transaction
	bindings    map[uint64]*binding // by table id
	prepared    map[string]*prepared
	inflater    wire.Inflater
	rows        rowScratch
}

// A transaction is the one that the stream is in.
type transaction struct {
	open    bool
	opening wire.Opening
	start   uint64
	sum     uint32
	// begun is set when an event will end it. Otherwise it is one statement.
	begun bool
	// distrusted rows are read again, as some may have been appended already and an image would turn them back.
	distrusted bool
	events     int
	xa         *prepared
	wrote      []*table
}

func (r *reader) reset(server wire.Server) {
	r.server, r.at, r.skipTo = server, wire.Place{Server: server.ID}, wire.Place{}
	r.transaction, r.bindings, r.midEvent = transaction{}, map[uint64]*binding{}, false
	serverID, _ := strconv.ParseUint(server.Variables["server_id"], 10, 32)
	r.serverID = uint32(serverID)
	r.sessions++
	r.opened.Store(0)
}

// follow handles events until the connection fails. It appends whenever it would have to wait, so a lone change
// leaves at once and a backlog leaves in large batches.
func (s *Source) follow(ctx context.Context, dump *wire.Dump) error {
	for {
		event, err := dump.Next()
		if err != nil {
			return err
		}
		if err := s.Reading.Pass(ctx); err != nil {
			return err
		}
		if err := s.handleRun(ctx, dump, event); err != nil {
			return err
		}
	}
}

func (s *Source) handleRun(ctx context.Context, dump *wire.Dump, event *wire.Event) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.turn.Release()
	for {
		if err := s.handle(ctx, event); err != nil {
			return err
		}
		if !dump.Ready() || s.writer.batch.Size() >= batchBytes {
			return s.flush(ctx)
		}
		var err error
		if event, err = dump.Next(); err != nil {
			return err
		}
	}
}

// handle takes one event of the connection, and moves the stream past it.
func (s *Source) handle(ctx context.Context, event *wire.Event) error {
	r := &s.reader
	r.received++
	if event.Type == replication.ROTATE_EVENT {
		file, offset, err := event.Rotation()
		r.at.File, r.at.Offset = file, offset
		r.transaction = transaction{} // a file never ends inside one, unless the server crashed and took it back
		return err
	}
	after := r.at
	after.Offset = widen(r.at.Offset, event.End)
	switch {
	case event.Type == replication.FORMAT_DESCRIPTION_EVENT:
		r.at = after
		s.enterFile(event.Seconds)
		return nil
	case event.Type == replication.HEARTBEAT_EVENT:
		if string(event.Body) != r.at.File || r.transaction.open {
			return nil
		}
	case r.at.Before(r.skipTo):
	default:
		if err := s.apply(ctx, event, after.Offset); err != nil {
			return err
		}
	}
	r.at = after
	if p := &s.writer.position; !r.transaction.open && p.File == after.File && p.Offset < after.Offset {
		p.Offset, s.writer.moved = after.Offset, true
	}
	return nil
}

// widen gives the offset whose low 32 bits an event carries, in a file that may have outgrown them.
func widen(offset uint64, low uint32) uint64 {
	next := offset&^math.MaxUint32 | uint64(low)
	if low != 0 && next+1<<31 < offset {
		next += 1 << 32
	}
	return max(offset, next)
}

func (s *Source) enterFile(born uint32) {
	p := &s.writer.position
	if p.File != s.reader.at.File && p.Before(s.reader.at) {
		p.Place, p.FileBorn, p.Anchor, p.AnchorSum = s.reader.at, 0, 0, 0
	}
	if p.File == s.reader.at.File && p.FileBorn != born {
		p.FileBorn, s.writer.moved = born, true
	}
}

// apply does what an event means. It is also given the events inside a compressed transaction.
func (s *Source) apply(ctx context.Context, event *wire.Event, end uint64) error {
	const ignorableFlag = 0x80
	switch {
	case event.IsRows():
		return s.applyRowsEvent(ctx, event)
	case event.IsOpening():
		return s.open(event, end)
	}
	switch event.Type {
	case replication.TABLE_MAP_EVENT:
		return s.applyTableMap(event)
	case replication.XID_EVENT:
		s.commit(end)
	case replication.QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return s.applyQuery(ctx, event, end)
	case replication.XA_PREPARE_LOG_EVENT:
		return s.applyPrepare(ctx, event, end)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return s.reader.inflater.Each(event, func(inner *wire.Event) error {
			if err := s.apply(ctx, inner, end); err != nil || s.writer.batch.Size() < batchBytes {
				return err
			}
			return s.flush(ctx)
		})
	case replication.STOP_EVENT, replication.PREVIOUS_GTIDS_EVENT, replication.INTVAR_EVENT, replication.RAND_EVENT,
		replication.USER_VAR_EVENT, replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.ROWS_QUERY_EVENT, replication.IGNORABLE_EVENT, replication.HEARTBEAT_LOG_EVENT_V2, replication.VIEW_CHANGE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT,
		replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	case replication.INCIDENT_EVENT:
		return &gapError{"MySQL reports that its binlog has lost events"}
	default:
		if event.Flags&ignorableFlag == 0 {
			return &gapError{fmt.Sprintf("the binlog holds an event of the unknown type %d", event.Type)}
		}
	}
	return nil
}

func (s *Source) open(event *wire.Event, end uint64) error {
	r := &s.reader
	opening, err := event.Opening()
	if r.transaction.open { // the last one had no end of its own
		s.commit(r.at.Offset)
	}
	r.transaction = transaction{
		open: true, opening: opening, start: end - uint64(event.Size), sum: event.Sum(), begun: opening.Begins,
		distrusted: r.distrustNext, wrote: r.transaction.wrote[:0],
	}
	if opening.XA {
		r.transaction.xa = new(prepared)
	}
	r.distrustNext = false
	r.opened.Add(1)
	return err
}

// maxBindings bounds the table maps that are kept for reuse.
const maxBindings = 8192

// commit moves the position past the transaction.
func (s *Source) commit(end uint64) {
	r, w := &s.reader, &s.writer
	t := &r.transaction
	t.opening.AddTo(w.gtids)
	if w.position.File == r.at.File && w.position.Offset < end {
		w.position.Offset = end
		if t.open && t.start <= math.MaxUint32 {
			w.position.Anchor, w.position.AnchorSum = uint32(t.start), t.sum
		}
	}
	w.position.Events, w.moved = 0, true
	*t = transaction{wrote: t.wrote[:0]}
	if len(r.bindings) > maxBindings {
		clear(r.bindings)
	}
}
