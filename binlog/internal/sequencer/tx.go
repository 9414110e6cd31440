package sequencer

import (
	"context"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	positionKey = "position"
	// fullBatchBytes is the size at which a batch is appended even while more events wait.
	fullBatchBytes = 512 << 10
	// idleSaveEvery is how often the position is stored while the binlog only has events that give no record.
	idleSaveEvery = time.Second
)

// A Checkpoint is the binlog position that the stream goes on from, and the last version. It is stored with every batch.
type Checkpoint struct {
	wire.Position        // after the last whole transaction
	GTIDs         string `json:"gtids,omitempty"`
	// GTIDScope names the Galera cluster whose other nodes know the same transactions by these GTIDs, if there is one.
	GTIDScope string `json:"gtid_scope,omitempty"`
	// Events counts the rows events of the next transaction that are appended already.
	Events int `json:"events,omitempty"`
	// A reset binlog reuses file names. FileBorn (the file's creation time) and the anchor (the offset and checksum of
	// the last transaction's first event) tell this file from a later one of the same name.
	FileBorn  uint32 `json:"file_born,omitempty"`
	Anchor    uint32 `json:"anchor,omitempty"`
	AnchorSum uint32 `json:"anchor_sum,omitempty"`

	Version  uint64    `json:"version"` // the last one given out
	CaughtUp time.Time `json:"caught_up"`
	// Lead is how far the versions run ahead of the clock, in microseconds, because they once had to exceed those of
	// another process. They still advance with the clock. If they only counted up, a data directory that is restored
	// from a backup would give out the same versions again, and the engine would refuse the writes.
	Lead uint64 `json:"lead,omitempty"`
}

// A Cursor is where the stream stands. Only the stream changes it.
type Cursor struct {
	Checkpoint Checkpoint
	GTIDs      mysql.GTIDSet // the live form of Checkpoint.GTIDs; nil until the stream has connected
	Moved      bool          // the position has changed since it was stored
	At         wire.Position // after the last event, which may be inside a transaction
	Opening    wire.Opening  // of the transaction that the stream is in
	Server     wire.Server
}

// A Tx is the holder's access to what the append lock guards. There is no rollback: what is added to the batch stays
// there until some holder appends it.
type Tx struct {
	Cursor Cursor

	sequencer      *Sequencer
	connection     int // counts the stream's connections
	pendingSchemas int
	batch          queue.Batch
	background     backgroundAppend
	queued         bool // the batch has been submitted, and waits for the background append
	savedAt        time.Time
	lead           uint64 // the live form of Checkpoint.Lead
	head           []byte // scratch
}

// Unlock releases the append lock.
func (tx *Tx) Unlock() { tx.sequencer.lock.Release() }

// Connected notes a new connection of the stream.
func (tx *Tx) Connected(server wire.Server) {
	tx.Cursor.Server, tx.Cursor.At = server, wire.Position{Server: server.ID}
	tx.connection++
	tx.sequencer.transactions.Store(0)
}

// CountTransaction notes that the stream has begun one.
func (tx *Tx) CountTransaction() { tx.sequencer.transactions.Add(1) }

// Barrier returns all that the stream has received by now, the transaction that it is in included.
func (tx *Tx) Barrier() upstream.Barrier {
	c := &tx.Cursor
	barrier := upstream.Barrier{Connection: tx.connection, Server: c.Server.ID, Transactions: tx.sequencer.Transactions()}
	if c.GTIDs != nil && c.Server.HasGTIDs() && !c.Server.MariaDB {
		seen := c.GTIDs.Clone()
		c.Opening.AddTo(seen)
		barrier.GTIDs = seen.String()
	}
	return barrier
}

// Reconnected reports whether the stream has made a new connection since a barrier was taken.
func (tx *Tx) Reconnected(since upstream.Barrier) bool { return since.Connection != tx.connection }

// CountPendingSchemas changes the number of definitions that are being read, in all and for each of these topics.
// While there are any, no sample passes, and no snapshot window opens that may need the table. Without a table, none opens.
func (tx *Tx) CountPendingSchemas(step int, topics []*Topic, table schema.Name) {
	tx.pendingSchemas += step
	for _, t := range topics {
		t.countPendingSchemas(step, t.databaseOf(table))
	}
}

func (tx *Tx) readClock() {
	checkpoint := &tx.Cursor.Checkpoint
	checkpoint.Version = max(checkpoint.Version, uint64(time.Now().UnixMicro())+tx.lead)
}

// skipTo makes all later versions higher than this one.
func (tx *Tx) skipTo(version uint64) {
	tx.Cursor.Checkpoint.Version = max(tx.Cursor.Checkpoint.Version, version)
	if now := uint64(time.Now().UnixMicro()); version > now {
		tx.lead = max(tx.lead, version-now)
	}
}

func (tx *Tx) nextVersion() uint64 {
	tx.Cursor.Checkpoint.Version++
	return tx.Cursor.Checkpoint.Version
}

// add puts a record into the batch, with the next version unless it has one.
func (tx *Tx) add(t *Topic, route *queue.Route, key []byte, record *change.Record) {
	if record.Version == 0 {
		record.Version = tx.nextVersion()
	}
	if change.IsHashed(key) {
		record.Key, key = string(key), change.ID(key)
	}
	tx.head = record.AppendHead(tx.head[:0])
	if t.inRuns {
		tx.batch.AddInRuns(route, key, tx.head, record.Row, change.Tail)
	} else {
		tx.batch.Add(route, key, tx.head, record.Row, change.Tail)
	}
}

// AddChange adds a record from the stream. It is newer than any page that is being read, so the open windows note it.
func (tx *Tx) AddChange(t *Topic, p *plan.Plan, key []byte, record *change.Record) {
	tx.add(t, p.Route(record.Op), key, record)
	if len(t.windows) > 0 {
		t.noteWrite(key, writtenToAll)
	}
}

// AddLookup adds a record to the work topic, which asks for rows to be read from MySQL.
func (tx *Tx) AddLookup(t *Topic, key string, record *change.Record) {
	if record.Op == change.Cascade {
		t.noteCascade(key)
	}
	tx.add(t, t.route(record.Op), []byte(key), record)
}

// Put stores a value with the batch, so that a crash keeps both or neither.
func (tx *Tx) Put(key string, value any) { tx.batch.Put(key, stored.Encode(value)) }

// Delete removes a stored value with the batch.
func (tx *Tx) Delete(key string) { tx.batch.Delete(key) }

// Empty reports whether all that was added has been appended.
func (tx *Tx) Empty() bool {
	return tx.batch.Empty() && !tx.background.running() && tx.background.batch.Empty()
}

// Full reports whether the batch should be appended before more is added.
func (tx *Tx) Full() bool {
	if tx.sequencer.overlap {
		return tx.batch.Size() >= fullOverlappedBytes
	}
	return tx.batch.Size() >= fullBatchBytes
}

// Flush appends the batch if there is anything to store, and tells those who wait how far the stream has come.
func (tx *Tx) Flush(ctx context.Context) error {
	if err := tx.finishBackground(ctx); err != nil {
		return err
	}
	if !tx.batch.Empty() || tx.Cursor.Moved && time.Since(tx.savedAt) >= idleSaveEvery {
		if err := tx.Save(ctx); err != nil {
			return err
		}
	}
	tx.queued = false
	tx.sequencer.announce(tx.reached())
	return nil
}

// Save appends the batch with the position that it leads to. After a failure the batch stays, for the next holder.
func (tx *Tx) Save(ctx context.Context) error {
	if err := tx.finishBackground(ctx); err != nil {
		return err
	}
	tx.putPosition()
	if err := tx.sequencer.append(ctx, &tx.batch); err != nil {
		return err
	}
	tx.noteSaved()
	return nil
}

func (tx *Tx) putPosition() {
	s, checkpoint := tx.sequencer, &tx.Cursor.Checkpoint
	if tx.Cursor.GTIDs != nil {
		checkpoint.GTIDs = tx.Cursor.GTIDs.String()
	}
	checkpoint.CaughtUp, checkpoint.Lead = s.progress.CaughtUpAt(), tx.lead
	tx.Put(positionKey, checkpoint)
	// An indexer may write these versions before Append returns. If it then reported a conflict with one of them, and
	// this were not yet set, the version would seem to be another process's.
	s.storedVersion.Store(checkpoint.Version)
}

func (tx *Tx) noteSaved() {
	tx.Cursor.Moved, tx.savedAt = false, time.Now()
	tx.readClock()
}

// A milestone is how far the stream has come once a batch is appended.
type milestone struct {
	at            wire.Position
	gtids         string
	schemaPending bool
}

func (tx *Tx) reached() milestone {
	return milestone{tx.Cursor.At, tx.Barrier().GTIDs, tx.pendingSchemas > 0}
}

func (s *Sequencer) announce(reached milestone) {
	s.progress.NoteGTIDs(reached.gtids)
	s.progress.Advance(reached.at, reached.schemaPending)
}

// append empties the batch, unless it fails.
func (s *Sequencer) append(ctx context.Context, batch *queue.Batch) error {
	records := batch.Len()
	if err := s.log.Append(ctx, batch); err != nil {
		return err
	}
	s.progress.CountChanges(records)
	batch.Reset()
	return nil
}
