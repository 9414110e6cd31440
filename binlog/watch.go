package binlog

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"tailrace/internal/change"
	"tailrace/internal/jsontext"
	"tailrace/internal/pace"
)

// maxWatchedKeys bounds a watch. One that the stream fills is spoiled, and its page is read again once it has caught up.
const maxWatchedKeys = 100_000

// errSpoiled is a page that has to be read again, because of what the stream met meanwhile.
var errSpoiled = errors.New("the table changed under a page")

// A touch is what has happened to a key since a page began to be read.
type touch uint8

const (
	untouched touch = iota
	// overtaken: one mirror has had a row from another page, which may be the newer of the two.
	overtaken
	// superseded: every mirror has had a record that is at least as new.
	superseded
)

// A watch notes what the stream does to a feed while a page is read, so that the page cannot turn a key back.
type watch struct {
	point     point
	plans     [][]*plan
	rereading bool
	// only is set for a watch that appends nothing, and cares for these keys alone. No load can spoil it.
	only map[string]bool
	// collects is set for a watch that only notes that many written keys, for a spot check, and then closes itself.
	collects int

	touched  map[string]touch
	cascades map[string]bool // tokens, as JSON
	links    []string        // that an audit was owed for
	spoiled  bool
	closed   atomic.Bool // set without a turn, which may be long in coming
}

// watch starts one, once the feed's definitions are settled. The caller sets closed.
func (s *Source) watch(ctx context.Context, f *feed, rereading bool) (*watch, error) {
	return s.startWatch(ctx, f, rereading, nil)
}

// watchKeys starts one that only tells which of these keys are written, by the stream or by a copy.
func (s *Source) watchKeys(ctx context.Context, f *feed, keys []string) (*watch, error) {
	only := make(map[string]bool, len(keys))
	for _, key := range keys {
		only[key] = true
	}
	return s.startWatch(ctx, f, false, only)
}

func (s *Source) startWatch(ctx context.Context, f *feed, rereading bool, only map[string]bool) (w *watch, err error) {
	err = pace.Poll(ctx, func() (bool, error) {
		if err := s.takeTurn(ctx); err != nil {
			return false, err
		}
		defer s.turn.Release()
		if f.unsettled > 0 {
			return false, nil
		}
		w = &watch{point: s.point(), plans: f.plans, rereading: rereading, only: only, touched: map[string]touch{}, cascades: map[string]bool{}}
		f.watches = append(f.openWatches(), w)
		return true, f.problem
	})
	if err != nil && w != nil {
		w.closed.Store(true)
	}
	return w, err
}

// settledPlans gives a feed's plans once its definitions are settled.
func (s *Source) settledPlans(ctx context.Context, f *feed) ([][]*plan, error) {
	w, err := s.watch(ctx, f, false)
	if err != nil {
		return nil, err
	}
	w.closed.Store(true)
	return w.plans, nil
}

func (f *feed) openWatches() []*watch {
	f.watches = slices.DeleteFunc(f.watches, func(w *watch) bool { return w.spoiled || w.closed.Load() })
	return f.watches
}

func (f *feed) spoilWatches() {
	for _, w := range f.watches {
		w.spoiled = true
	}
	f.watches = nil
}

func (f *feed) touch(key []byte, how touch) {
	for _, w := range f.openWatches() {
		switch {
		case w.collects > 0:
			w.touched[string(key)] = how
			w.closed.Store(len(w.touched) >= w.collects)
		case w.only != nil:
			if w.only[string(key)] {
				w.touched[string(key)] = how
			}
		case (how == superseded || w.rereading) && w.touched[string(key)] < how:
			w.touched[string(key)] = how
			w.spoiled = len(w.touched) > maxWatchedKeys
		}
	}
}

func (f *feed) noteCascade(token string) {
	for _, w := range f.openWatches() {
		if w.only != nil || w.collects > 0 {
			continue
		}
		for _, hit := range []string{token, tokenPrefix(token) + inexactMark} {
			w.cascades[string(jsontext.AppendString(nil, []byte(hit)))] = true
		}
		w.spoiled = len(w.cascades) > maxWatchedKeys
	}
}

// cascaded reports whether a cascade has passed that may have hit a row with these parents.
func (w *watch) cascaded(parents []byte) bool {
	for len(w.cascades) > 0 && len(parents) > 0 {
		size := change.ValueSize(parents)
		if w.cascades[string(parents[:size])] {
			return true
		}
		parents = parents[min(size+1, len(parents)):]
	}
	return false
}
