package binlog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/stored"
)

const (
	preparedPrefix = "xa/"
	// maxPreparedBytes bounds the keys kept for one XA transaction. A larger one copies its tables at its commit.
	maxPreparedBytes = 1 << 20
)

// An effect is something that a change calls for and that takes a query: a record for a work topic, or a debt.
type effect struct {
	Topic string    `json:"topic"`
	Op    change.Op `json:"op,omitempty"`
	Tap   int       `json:"tap,omitempty"`
	Key   string    `json:"key,omitempty"`
	Debt  *debt     `json:"debt,omitempty"`
}

// prepared holds an XA transaction's effects from its rows, which are logged at PREPARE, until its outcome.
type prepared struct {
	Feeds   string   `json:"feeds"` // a fingerprint, since a feed that is added meanwhile has no effects here
	Effects []effect `json:"effects,omitempty"`
	bytes   int
}

// cause brings an effect about: now, or at the commit if the stream is in an XA transaction.
func (s *Source) cause(ctx context.Context, f *feed, e effect) error {
	if xa := s.reader.transaction.xa; xa != nil {
		e.Topic = f.Topic
		xa.add(e)
		return nil
	}
	if !f.active.Load() {
		return nil
	}
	if e.Debt != nil {
		if len(e.Debt.Links) > 0 {
			for _, w := range f.watches {
				w.links = union(w.links, e.Debt.Links)
			}
		}
		return s.owe(ctx, f, *e.Debt)
	}
	if e.Op == change.Cascade {
		f.noteCascade(e.Key)
	}
	s.writer.add(f.route(e.Op), []byte(e.Key), &change.Record{Op: e.Op, Tap: e.Tap, At: s.reader.transaction.opening.CommittedAt})
	return nil
}

func (p *prepared) add(e effect) {
	const overhead = 64
	if p.bytes += overhead + len(e.Key); p.bytes > maxPreparedBytes {
		e = effect{Topic: e.Topic, Debt: &debt{Reason: "a large XA transaction", Stale: true, All: true}}
	}
	if e.Debt != nil {
		at := slices.IndexFunc(p.Effects, func(other effect) bool { return other.Debt != nil && other.Topic == e.Topic })
		if at == 0 {
			p.Effects[0].Debt.merge(*e.Debt)
			return
		} else if at > 0 {
			e.Debt.merge(*p.Effects[at].Debt)
			p.Effects = slices.Delete(p.Effects, at, at+1)
		}
		p.Effects = slices.Insert(p.Effects, 0, e) // in front, where the next search ends soon
		return
	}
	p.Effects = append(p.Effects, e)
}

func (s *Source) loadPrepared(ctx context.Context) (err error) {
	s.reader.prepared, err = stored.Load[*prepared](ctx, s.log, preparedPrefix)
	return err
}

func (s *Source) forgetPrepared() {
	for xid := range s.reader.prepared {
		s.writer.batch.Delete(preparedPrefix + xid)
	}
	clear(s.reader.prepared)
}

func (s *Source) applyPrepare(ctx context.Context, event *wire.Event, end uint64) error {
	xid, onePhase, err := event.Prepare()
	if err != nil {
		return err
	}
	xa := s.reader.transaction.xa
	s.reader.transaction.xa = nil
	if xa != nil {
		xa.Feeds = s.fingerprintFeeds()
		s.reader.prepared[xid] = xa
		s.writer.batch.Put(preparedPrefix+xid, stored.Encode(xa))
		if onePhase {
			err = s.resolvePrepared(ctx, xid, true)
		}
	}
	if err == nil {
		s.commit(end)
	}
	return err
}

func (s *Source) resolvePrepared(ctx context.Context, xid string, committed bool) error {
	s.reader.transaction.xa = nil
	xa := s.reader.prepared[xid]
	switch {
	case !committed:
	case xa == nil || xa.Feeds != s.fingerprintFeeds():
		reason := "an XA transaction committed that was prepared before its tables were followed"
		if err := s.oweAll(ctx, debt{Reason: reason, Stale: true, All: true}); err != nil {
			return err
		}
	default:
		for _, e := range xa.Effects {
			if err := s.cause(ctx, s.feed(e.Topic), e); err != nil {
				return err
			}
		}
	}
	delete(s.reader.prepared, xid)
	s.writer.batch.Delete(preparedPrefix + xid)
	return nil
}

func (s *Source) fingerprintFeeds() string {
	if s.tables.feedsFingerprint == "" {
		sum := sha256.New()
		for _, f := range s.feeds {
			_, _ = fmt.Fprintln(sum, f.Topic)
		}
		s.tables.feedsFingerprint = fmt.Sprintf("%.8x", sum.Sum(nil))
	}
	return s.tables.feedsFingerprint
}

func union[T comparable](have, more []T) []T {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(slices.Clip(have), item)
		}
	}
	return have
}
