package sequencer

import (
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/internal/change"
)

// A verdict is what becomes of one row of a page.
type verdict int

const (
	appendRow verdict = iota
	// dropRow: the log already has a record for the key that is at least as new.
	dropRow
	// readAgain: the row may have changed since it was read, and no record in the log says how.
	readAgain
)

// judge decides on a row that was read while the window was open. A topic that carries only keys never needs a row
// read again, since its documents are built from MySQL as it is by then.
func (w *Window) judge(key, parents []byte, keysOnly bool) verdict {
	switch written := w.written[string(key)]; {
	case written == writtenToAll:
		return dropRow
	case !keysOnly && (written == writtenToOne || w.cascaded(parents)):
		return readAgain
	}
	return appendRow
}

// cascaded reports whether a cascade has passed that may have hit a row with these parents.
func (w *Window) cascaded(parents []byte) bool {
	for len(w.cascades) > 0 && len(parents) > 0 {
		size := change.ValueSize(parents)
		if w.cascades[string(parents[:size])] {
			return true
		}
		parents = parents[min(size+1, len(parents)):]
	}
	return false
}

// AddPage merges a page with what the stream has appended since the window was opened, and returns the keys that have
// to be read again. The page is for the named sink, or for all if the name is empty. Each of the asked keys that the
// page has no row for is deleted.
func (tx *Tx) AddPage(w *Window, pg *page.Page, sink string, asked []string) (again []string) {
	t, kind := w.topic, writtenToAll
	if sink != "" {
		kind = writtenToOne
	}
	add := func(p *plan.Plan, key []byte, record *change.Record) {
		switch w.judge(key, record.Parents, t.Spec.KeysOnly) {
		case dropRow:
		case readAgain:
			again = append(again, string(key))
		case appendRow:
			tx.replaceIfLarge(t, key, record)
			record.For = sink
			if p != nil {
				tx.add(t, p.Route(record.Op), key, record)
			} else {
				tx.add(t, t.route(record.Op), key, record)
			}
			t.noteWrite(key, kind)
		}
	}
	for i := range pg.Rows {
		row := &pg.Rows[i]
		record := change.Record{Op: change.Read, Parents: pg.Parents(row), Row: pg.JSON(row)}
		if row.Rejection != "" {
			record = change.Record{Op: change.Reject, Reason: row.Rejection}
		} else if t.Spec.KeysOnly {
			record = change.Record{Op: change.Rebuild}
		}
		add(row.Plan, pg.Key(row), &record)
	}
	if len(asked) > 0 {
		for _, key := range pg.Absent(asked) {
			add(nil, []byte(key), &change.Record{Op: change.Delete})
		}
	}
	return again
}
