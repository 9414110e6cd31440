package sequencer

import (
	"context"
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/stored"
)

// If a row is too large for its topic, only its key is appended, and the writer reads the row from MySQL. The writer
// gets the row as it is by then, so a later image from the stream could be older and must not be written. The key is
// therefore listed as large, and its changes carry only the key until the stream has passed all that a writer may have
// read.
const (
	largePrefix = "large/" // then the topic and the id
	// alwaysCarried is a size that every topic takes, so that an ordinary row needs no call of carries.
	alwaysCarried = 64 << 10
)

// Exceeds reports whether a record is too large for the topic.
func (t *Topic) Exceeds(record *change.Record) bool {
	const headRoom = 4 << 10
	size := len(record.Row) + len(record.Parents)
	return size > alwaysCarried && t.carries != nil && size+headRoom > t.carries(t.Name)
}

// IsLarge reports whether a key is listed as large.
func (t *Topic) IsLarge(_ *Tx, key []byte) bool {
	return len(t.large) > 0 && t.large[string(change.ID(key))] > 0
}

// replaceIfLarge turns what a page has for a key into the key alone, if the row is too large or was so lately.
func (tx *Tx) replaceIfLarge(t *Topic, key []byte, record *change.Record) {
	if record.Op == change.Reject || !t.IsLarge(tx, key) && !t.Exceeds(record) {
		return
	}
	id := string(change.ID(key))
	*record = change.Record{Op: change.Rebuild}
	t.large[id] = tx.Cursor.Checkpoint.Version + 1
	tx.Put(largePrefix+t.Name+"/"+id, t.large[id])
}

func (s *Sequencer) loadLarge(ctx context.Context) error {
	listed, err := stored.Load[uint64](ctx, s.log, largePrefix)
	for name, version := range listed {
		topic, id, _ := strings.Cut(name, "/")
		if t := s.Topic(topic); t != nil {
			t.large[id] = version
		} else {
			s.tx.Delete(largePrefix + name)
		}
	}
	return err
}

// FlushLarge returns whether the topic lists any keys as large. If so, all records up to the version are appended.
func (s *Sequencer) FlushLarge(ctx context.Context, t *Topic) (version uint64, listed bool, err error) {
	tx, err := s.Lock(ctx)
	if err != nil {
		return 0, false, err
	}
	defer tx.Unlock()
	if len(t.large) == 0 {
		return 0, false, nil
	}
	version = tx.Cursor.Checkpoint.Version
	return version, true, tx.Flush(ctx)
}

// ForgetLarge takes the keys off the list that have not travelled since a version.
func (s *Sequencer) ForgetLarge(ctx context.Context, t *Topic, upTo uint64) error {
	tx, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	for id, version := range t.large {
		if version <= upTo {
			delete(t.large, id)
			tx.Delete(largePrefix + t.Name + "/" + id)
		}
	}
	return tx.Flush(ctx)
}
