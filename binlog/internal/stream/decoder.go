package stream

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/replication"

	"tailrace/binlog/internal/emit"
	"tailrace/binlog/internal/inspector"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/setup"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/stored"
)

// A decoder is what the stream remembers between events. Only the stream's goroutine uses it.
type decoder struct {
	sequencer *sequencer.Sequencer
	tables    *tables.Set
	sinks     *sinks.Registry
	setup     *setup.Monitor
	inspector *inspector.Inspector
	emitter   *emit.Emitter
	spelling  wire.Server // says how the server spells names

	serverID uint32 // as the server's own events carry it
	received uint64 // events, on all connections
	skipTo   wire.Position
	// midEvent is set while a rows event is half handled. A position stored then would skip the rest of it.
	midEvent bool
	// rereadNext has the rows of the next transaction read from MySQL, in place of their images.
	rereadNext bool

	transaction       transaction
	bindings          map[uint64]*tables.Binding // by table id
	prepared          map[string]*emit.Prepared  // by XID
	topicsFingerprint string
	inflater          wire.Inflater
}

// A transaction is the one that the stream is in.
type transaction struct {
	open  bool
	start uint64 // the offset of its first event
	sum   uint32 // of that event
	// begun is set when an event will end it. Otherwise it is one statement.
	begun  bool
	events int // rows events so far
	wrote  []*tables.Table
}

func newDecoder(ctx context.Context, o Options) (*decoder, error) {
	prepared, err := stored.Load[*emit.Prepared](ctx, o.Log, preparedPrefix)
	if err != nil {
		return nil, err
	}
	return &decoder{
		sequencer: o.Sequencer, tables: o.Tables, sinks: o.Sinks, setup: o.Setup, inspector: o.Inspector, spelling: o.Server,
		emitter: emit.New(o.Tables, o.DB.Charsets(), o.Logger), prepared: prepared, topicsFingerprint: fingerprintTopics(o.Sequencer.Topics()),
	}, nil
}

// reset starts on a new connection.
func (d *decoder) reset(tx *sequencer.Tx, server wire.Server) {
	tx.Connected(server)
	d.clearTransaction(tx)
	d.skipTo, d.bindings, d.midEvent = wire.Position{}, map[uint64]*tables.Binding{}, false
	serverID, _ := strconv.ParseUint(server.Variables["server_id"], 10, 32)
	d.serverID = uint32(serverID)
}

// clearTransaction notes that the stream is in no transaction.
func (d *decoder) clearTransaction(tx *sequencer.Tx) {
	d.transaction = transaction{wrote: d.transaction.wrote[:0]}
	d.emitter.Transaction = emit.Transaction{}
	tx.Cursor.Opening = wire.Opening{}
}

// handle takes one event of the connection, and moves the stream past it.
func (d *decoder) handle(ctx context.Context, tx *sequencer.Tx, event *wire.Event) error {
	d.received++
	if event.Type == replication.ROTATE_EVENT {
		file, offset, err := event.Rotation()
		tx.Cursor.At.File, tx.Cursor.At.Offset = file, offset
		d.clearTransaction(tx) // a file never ends inside one, unless the server crashed and took it back
		return err
	}
	after := tx.Cursor.At
	after.Offset = widen(tx.Cursor.At.Offset, event.End)
	switch {
	case event.Type == replication.FORMAT_DESCRIPTION_EVENT:
		tx.Cursor.At = after
		d.enterFile(tx, event.Seconds)
		return nil
	case event.Type == replication.HEARTBEAT_EVENT:
		if string(event.Body) != tx.Cursor.At.File || d.transaction.open {
			return nil
		}
	case tx.Cursor.At.Before(d.skipTo): // appended already, but the dump could not start any later
	default:
		if err := d.apply(ctx, tx, event, after.Offset); err != nil {
			return err
		}
	}
	tx.Cursor.At = after
	if p := &tx.Cursor.Checkpoint; !d.transaction.open && p.File == after.File && p.Offset < after.Offset {
		p.Offset, tx.Cursor.Moved = after.Offset, true
	}
	return nil
}

// widen returns the full offset of an event. The event carries only the low 32 bits, and a file may be larger than 4
// GiB.
func widen(offset uint64, low uint32) uint64 {
	next := offset&^math.MaxUint32 | uint64(low)
	if low != 0 && next+1<<31 < offset {
		next += 1 << 32
	}
	return max(offset, next)
}

// enterFile moves the position into a new file, and notes the second in which that file was made.
func (d *decoder) enterFile(tx *sequencer.Tx, born uint32) {
	p := &tx.Cursor.Checkpoint
	if p.File != tx.Cursor.At.File && p.Before(tx.Cursor.At) {
		p.Position, p.FileBorn, p.Anchor, p.AnchorSum = tx.Cursor.At, 0, 0, 0
	}
	if p.File == tx.Cursor.At.File && p.FileBorn != born {
		p.FileBorn, tx.Cursor.Moved = born, true
	}
}

// apply does what an event means. It is also given the events inside a compressed transaction.
func (d *decoder) apply(ctx context.Context, tx *sequencer.Tx, event *wire.Event, end uint64) error {
	const ignorableFlag = 0x80
	switch {
	case event.IsRows():
		return d.applyRowsEvent(ctx, tx, event)
	case event.IsOpening():
		return d.open(tx, event, end)
	}
	switch event.Type {
	case replication.TABLE_MAP_EVENT:
		return d.applyTableMap(tx, event)
	case replication.XID_EVENT:
		d.commit(tx, end)
	case replication.QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return d.applyQuery(ctx, tx, event, end)
	case replication.XA_PREPARE_LOG_EVENT:
		return d.applyPrepare(ctx, tx, event, end)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return d.inflater.Each(event, func(inner *wire.Event) error {
			if err := d.apply(ctx, tx, inner, end); err != nil || !tx.Full() {
				return err
			}
			return tx.Flush(ctx)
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

// open starts a transaction.
func (d *decoder) open(tx *sequencer.Tx, event *wire.Event, end uint64) error {
	opening, err := event.Opening()
	if d.transaction.open { // the last one had no end of its own
		d.commit(tx, tx.Cursor.At.Offset)
	}
	d.transaction = transaction{open: true, start: end - uint64(event.Size), sum: event.Sum(), begun: opening.Begins, wrote: d.transaction.wrote[:0]}
	d.emitter.Transaction = emit.Transaction{CommittedAt: opening.CommittedAt, Reread: d.rereadNext}
	if opening.XA {
		d.emitter.BeginXA(tx)
	}
	d.rereadNext = false
	tx.Cursor.Opening = opening
	tx.CountTransaction()
	return err
}

// maxBindings bounds the table maps that are kept for reuse.
const maxBindings = 8192

// commit moves the position past the transaction.
func (d *decoder) commit(tx *sequencer.Tx, end uint64) {
	t, position := &d.transaction, &tx.Cursor.Checkpoint
	tx.Cursor.Opening.AddTo(tx.Cursor.GTIDs)
	if position.File == tx.Cursor.At.File && position.Offset < end {
		position.Offset = end
		if t.open && t.start <= math.MaxUint32 {
			position.Anchor, position.AnchorSum = uint32(t.start), t.sum
		}
	}
	position.Events, tx.Cursor.Moved = 0, true
	d.clearTransaction(tx)
	if len(d.bindings) > maxBindings {
		clear(d.bindings)
	}
}
