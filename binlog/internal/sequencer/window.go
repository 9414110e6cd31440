package sequencer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
	"tailrace/internal/jsontext"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// maxWindowKeys bounds a window. One that the stream fills is invalidated, and its page is read again.
const maxWindowKeys = 100_000

// ErrInvalidated says that a read has to be made again, because of what the stream met meanwhile.
var ErrInvalidated = errors.New("the table changed under a page")

// A writeKind is what has been appended for a key since a window was opened.
type writeKind uint8

const (
	unwritten writeKind = iota
	// writtenToOne: one sink has had a row from another page, which may be the newer of the two.
	writtenToOne
	// writtenToAll: every sink has had a record that is at least as new.
	writtenToAll
)

// A Window is a snapshot window. It notes what is appended to a topic while a page is read from MySQL. Without it, the
// page could put an old row after a newer change from the stream, and the index would keep the old row.
type Window struct {
	// Barrier, Plans and Waiting are those of the moment at which it was opened.
	Barrier upstream.Barrier
	Plans   [][]*plan.Plan
	Waiting []change.WaitingTenant

	topic     *Topic
	database  string // of all its rows, if that is known
	rereading bool   // its page goes to every sink
	// only is set for a window that has no page and notes these keys alone. No load can overfill it.
	only map[string]bool
	// collects is set for a window that notes that many written keys, for a spot check, and then closes itself.
	collects int

	written     map[string]writeKind
	cascades    map[string]bool // parent references, as JSON
	audits      []string        // prefixes of the foreign keys for which an audit was scheduled
	invalidated bool
	closed      atomic.Bool // set without the append lock, which may take long to get
}

// OpenWindow opens a window for a page, as soon as none of the topic's schemas is pending. rereading says that the page
// goes to every sink. With a database, the DDL of other tenants does not concern it. The caller closes the window.
func (s *Sequencer) OpenWindow(ctx context.Context, t *Topic, database string, rereading bool) (*Window, error) {
	return s.openWindow(ctx, t, database, rereading, nil)
}

// OpenKeyWindow opens a window that only tells which of these keys are written, by the stream or by a copy.
func (s *Sequencer) OpenKeyWindow(ctx context.Context, t *Topic, keys []string) (*Window, error) {
	only := make(map[string]bool, len(keys))
	for _, key := range keys {
		only[key] = true
	}
	return s.openWindow(ctx, t, t.DatabaseOfKeys(0, keys), false, only)
}

func (s *Sequencer) openWindow(ctx context.Context, t *Topic, database string, rereading bool, only map[string]bool) (w *Window, err error) {
	err = pace.Poll(ctx, func() (bool, error) {
		tx, err := s.Lock(ctx)
		if err != nil {
			return false, err
		}
		defer tx.Unlock()
		if t.hasPendingSchema(database) {
			return false, nil
		}
		w = &Window{
			Barrier: tx.Barrier(), Plans: t.plans, Waiting: t.problems.Waiting, topic: t, database: database, rereading: rereading, only: only,
			written: map[string]writeKind{}, cascades: map[string]bool{},
		}
		t.windows = append(t.openWindows(), w)
		return true, t.problems.Stop
	})
	if err != nil && w != nil {
		w.Close()
	}
	return w, err
}

// Plans returns a topic's plans, as soon as none of its schemas is pending.
func (s *Sequencer) Plans(ctx context.Context, t *Topic) ([][]*plan.Plan, error) {
	plans, _, err := s.PlansIn(ctx, t, "")
	return plans, err
}

// PlansIn is Plans for a caller that needs only those of one database, or all for "". It also gives Problems.Waiting.
func (s *Sequencer) PlansIn(ctx context.Context, t *Topic, database string) ([][]*plan.Plan, []change.WaitingTenant, error) {
	w, err := s.OpenWindow(ctx, t, database, false)
	if err != nil {
		return nil, nil, err
	}
	w.Close()
	return w.Plans, w.Waiting, nil
}

// CollectKeys opens a window that notes the next keys that are written, up to a count.
func (t *Topic) CollectKeys(_ *Tx, count int) *Window {
	w := &Window{topic: t, collects: count, written: map[string]writeKind{}}
	t.windows = append(t.openWindows(), w)
	return w
}

// Close stops the window from noting anything more. It does not need the append lock.
func (w *Window) Close() { w.closed.Store(true) }

// Invalidated reports whether a DDL, a reconnection or too many changes have made what was read useless.
func (w *Window) Invalidated(*Tx) bool { return w.invalidated }

// Unchanged reports whether a key is among those of OpenKeyWindow, and nothing has been appended for it.
func (w *Window) Unchanged(_ *Tx, key string) bool { return w.only[key] && w.written[key] == unwritten }

// WrittenKeys returns the keys that the window has noted.
func (w *Window) WrittenKeys(*Tx) []string { return slices.Collect(maps.Keys(w.written)) }

// Audits returns the prefixes of the foreign keys for which an audit was scheduled while the window was open.
func (w *Window) Audits(*Tx) []string { return w.audits }

func (t *Topic) openWindows() []*Window {
	t.windows = slices.DeleteFunc(t.windows, func(w *Window) bool { return w.invalidated || w.closed.Load() })
	return t.windows
}

// InvalidateWindows has every page that is being read for the topic read again.
func (t *Topic) InvalidateWindows(*Tx) {
	for _, w := range t.windows {
		w.invalidated = true
	}
	t.windows = nil
}

// InvalidateWindowsOf does that for the pages that may depend on one table.
func (t *Topic) InvalidateWindowsOf(_ *Tx, table schema.Name) {
	database := t.databaseOf(table)
	for _, w := range t.openWindows() {
		w.invalidated = database == "" || w.database == "" || w.database == database
	}
}

// NoteAudits tells the open windows that an audit of these foreign keys is being scheduled.
func (t *Topic) NoteAudits(_ *Tx, prefixes []string) {
	for _, w := range t.windows {
		w.audits = lists.Union(w.audits, prefixes)
	}
}

func (t *Topic) noteWrite(key []byte, how writeKind) {
	for _, w := range t.openWindows() {
		switch {
		case w.collects > 0:
			w.written[string(key)] = how
			w.closed.Store(len(w.written) >= w.collects)
		case w.only != nil:
			if w.only[string(key)] {
				w.written[string(key)] = how
			}
		case (how == writtenToAll || w.rereading) && w.written[string(key)] < how:
			w.written[string(key)] = how
			w.invalidated = len(w.written) > maxWindowKeys
		}
	}
}

func (t *Topic) noteCascade(ref string) {
	for _, w := range t.openWindows() {
		if w.only != nil || w.collects > 0 {
			continue
		}
		for _, hit := range append(plan.MarksOf(ref), ref) {
			w.cascades[string(jsontext.AppendString(nil, []byte(hit)))] = true
		}
		w.invalidated = len(w.cascades) > maxWindowKeys
	}
}
