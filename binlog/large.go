package binlog

import (
	"context"
	"errors"
	"strings"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
)

// A row that its topic cannot carry travels as its key, and the writer reads it from MySQL. That gives the row as it is
// by then, so no image from the stream may follow: it could be older. The key is therefore listed as large, and all
// its changes travel as the key, until the stream has passed whatever a writer may have read.
const (
	largePrefix = "large/" // then the topic and the id
	// alwaysCarried spares ordinary rows the question.
	alwaysCarried    = 64 << 10
	forgetLargeEvery = time.Minute
)

func (s *Source) exceedsTopic(f *feed, record *change.Record) bool {
	const headRoom = 4 << 10
	size := len(record.Row) + len(record.Parents)
	return size > alwaysCarried && s.carries != nil && size+headRoom > s.carries(f.Topic)
}

func (f *feed) isLarge(key []byte) bool {
	return len(f.large) > 0 && f.large[string(change.ID(key))] > 0
}

// lighten turns what a page has for a key into the key alone, where it must be.
func (s *Source) lighten(f *feed, key []byte, record *change.Record) {
	if record.Op == change.Reject || !f.isLarge(key) && !s.exceedsTopic(f, record) {
		return
	}
	id := string(change.ID(key))
	*record, f.large[id] = change.Record{Op: change.Rebuild}, s.writer.position.Version+1
	s.writer.batch.Put(largePrefix+f.Topic+"/"+id, stored.Encode(f.large[id]))
}

func (s *Source) loadLarge(ctx context.Context) error {
	listed, err := stored.Load[uint64](ctx, s.log, largePrefix)
	for name, version := range listed {
		topic, id, _ := strings.Cut(name, "/")
		if f := s.feed(topic); f != nil {
			f.large[id] = version
		} else {
			s.writer.batch.Delete(largePrefix + name)
		}
	}
	return err
}

// forgetLarge keeps the lists short, until the context ends.
func (s *Source) forgetLarge(ctx context.Context) error {
	for pace.Sleep(ctx, forgetLargeEvery) == nil {
		for _, f := range s.feeds {
			_ = s.forgetLargeOf(ctx, f) // a key that stays listed only costs a query for each change
		}
	}
	return ctx.Err()
}

func (s *Source) forgetLargeOf(ctx context.Context, f *feed) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	listed, sent := len(f.large), s.writer.position.Version
	var err error
	if listed > 0 {
		err = s.flush(ctx)
	}
	if s.turn.Release(); listed == 0 || err != nil {
		return err
	}
	for _, m := range s.mirrorsOf(f) {
		err = errors.Join(err, m.Settle(ctx))
	}
	if err := errors.Join(err, s.awaitHead(ctx)); err != nil {
		return err
	}
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.turn.Release()
	for id, version := range f.large {
		if version <= sent {
			delete(f.large, id)
			s.writer.batch.Delete(largePrefix + f.Topic + "/" + id)
		}
	}
	return s.flush(ctx)
}
