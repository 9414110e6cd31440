package binlog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	positionKey = "position"
	// batchBytes is where a batch is cut while more events wait.
	batchBytes = 512 << 10
	// idleSaveEvery spaces the saves of a position that moved past nothing of ours.
	idleSaveEvery = time.Second
)

// A position is where the stream goes on from. It is stored with every batch.
type position struct {
	wire.Place        // after the last whole transaction
	GTIDs      string `json:"gtids,omitempty"`
	// Events counts the rows events of the next transaction that are appended already.
	Events int `json:"events,omitempty"`
	// FileBorn and the anchor, which is the start of the last transaction, tell this file from a later one of its name.
	FileBorn  uint32 `json:"file_born,omitempty"`
	Anchor    uint32 `json:"anchor,omitempty"`
	AnchorSum uint32 `json:"anchor_sum,omitempty"`

	Version  uint64    `json:"version"` // the last one minted
	CaughtUp time.Time `json:"caught_up"`
	// Lead is how far the versions run ahead of the clock, in microseconds, since they had to pass another process's.
	// They still advance with the clock. If they only counted up, a restored copy of this position would give out the
	// same versions again, and the engine would refuse the writes.
	Lead uint64 `json:"lead,omitempty"`
}

// A writer gathers the next batch.
type writer struct {
	batch    queue.Batch
	position position
	gtids    mysql.GTIDSet // the live form of position.GTIDs
	moved    bool
	savedAt  time.Time
	head     []byte // scratch
	lead     uint64 // the live form of position.Lead
	// stored is the highest version that has been handed to the log. It is read without the append lock.
	stored atomic.Uint64
}

func (s *Source) loadPosition(ctx context.Context) error {
	positions, err := stored.Load[position](ctx, s.log, positionKey)
	s.writer.position = positions[""]
	s.writer.stored.Store(s.writer.position.Version)
	s.writer.lead = s.writer.position.Lead
	s.writer.skipTo(s.writer.position.Version)
	s.progress.caughtUp = s.writer.position.CaughtUp
	return err
}

// takeTurn makes the caller the writer, until s.turn.Release.
func (s *Source) takeTurn(ctx context.Context) error {
	if err := s.turn.Take(ctx); err != nil {
		return err
	}
	s.writer.readClock()
	return nil
}

func (w *writer) readClock() {
	w.position.Version = max(w.position.Version, uint64(time.Now().UnixMicro())+w.lead)
}

// skipTo makes all later versions higher than this one.
func (w *writer) skipTo(version uint64) {
	w.position.Version = max(w.position.Version, version)
	if now := uint64(time.Now().UnixMicro()); version > now {
		w.lead = max(w.lead, version-now)
	}
}

// add puts a record into the batch, with the next version unless it has one.
func (w *writer) add(route *queue.Route, key []byte, record *change.Record) {
	if record.Version == 0 {
		w.position.Version++
		record.Version = w.position.Version
	}
	if change.IsHashed(key) {
		record.Key, key = string(key), change.ID(key)
	}
	w.head = record.AppendHead(w.head[:0])
	w.batch.Add(route, key, w.head, record.Row, change.Tail)
}

// flush appends the batch with the position that it leads to. After a failure the batch stays, for the next writer.
func (s *Source) flush(ctx context.Context) error {
	w := &s.writer
	if !w.batch.Empty() || w.moved && time.Since(w.savedAt) >= idleSaveEvery {
		if err := s.save(ctx); err != nil {
			return err
		}
	}
	s.progress.advance(s.reader.at, s.tables.unsettled > 0)
	return nil
}

func (s *Source) save(ctx context.Context) error {
	w := &s.writer
	if w.gtids != nil {
		w.position.GTIDs = w.gtids.String()
	}
	w.position.CaughtUp, w.position.Lead = s.progress.owedSince(), w.lead
	w.batch.Put(positionKey, stored.Encode(&w.position))
	records := w.batch.Len()
	w.stored.Store(w.position.Version) // before the append, since an indexer may write these versions before it returns
	if err := s.log.Append(ctx, &w.batch); err != nil {
		return err
	}
	s.progress.changes.Add(uint64(records))
	w.batch.Reset()
	w.moved, w.savedAt = false, time.Now()
	w.readClock()
	return nil
}

// storeLastPosition saves a position that only idle saves would have. A batch that never got in is left to the binlog.
func (s *Source) storeLastPosition() error {
	if !s.writer.batch.Empty() || s.writer.position.Server == "" || s.reader.midEvent {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return s.save(ctx)
}

// divide gives a version above floor that parts a feed's records: all that are read from now on have a higher one,
// also after a crash.
func (s *Source) divide(ctx context.Context, f *feed, floor uint64) (uint64, error) {
	if err := s.takeTurn(ctx); err != nil {
		return 0, err
	}
	defer s.turn.Release()
	for _, w := range f.watches {
		w.spoiled = w.spoiled || w.rereading
	}
	s.writer.skipTo(floor)
	s.writer.position.Version++
	version := s.writer.position.Version
	return version, s.save(ctx)
}

// route gives the way of a record that belongs to no one table. It must be called in turn.
func (f *feed) route(op change.Op) *queue.Route {
	if f.routes[op] == nil {
		topic := f.Topic
		if op == change.Reread || op == change.Cascade || op == change.Follow {
			topic = WorkTopic(topic)
		}
		if f.routes == nil {
			f.routes = map[change.Op]*queue.Route{}
		}
		f.routes[op] = route(topic, f.Taps[0].Table.String(), op)
	}
	return f.routes[op]
}

func route(topic string, table string, op change.Op) *queue.Route {
	return &queue.Route{Topic: topic, Tag: string(op), Properties: map[string]string{
		"MessageType": table + "." + string(op), "table": table, "op": string(op),
	}}
}
