package marks

import (
	"slices"
	"time"
)

// A phase says which offsets an entry has taken.
type phase uint8

const (
	admitted phase = iota // none yet
	working               // those of the work lane, whose re-reads will append documents
	writing               // those of the document lane
)

// An entry is a mark on its way through one index.
type entry struct {
	Mark
	phase    phase
	goal     target
	wrote    int64
	stage    Stage
	left     int64
	passedAt [Done]time.Time
}

// A Track follows the marks that the reader has passed through the rest of one index's stages.
type Track struct {
	// Limit bounds the marks in flight, and Memory the finished ones that are kept for tracing.
	Limit, Memory int
	// Work and Documents are the lanes as last observed.
	Work, Documents Lane

	entries  []entry
	finished []passage
	// forgotten is the end of the records whose times are not known.
	forgotten target
	// newest is the last target taken from Documents. Until one is, even an unchanged lane needs a refresh,
	// because an earlier process may have left acknowledged writes unsearchable.
	newest     target
	started    bool
	searchable uint64
	// arrivals numbers the entries' arrivals at the refresh stage.
	arrivals int64
}

// Admit starts following a mark. The next Observe must be given offsets that were read after this call.
func (t *Track) Admit(mark Mark, now time.Time) {
	if last := len(t.entries) - 1; last >= 0 && t.entries[last].phase == admitted {
		t.entries[last].absorb(mark)
		return
	}
	mark.MovedAt = now
	t.entries = append(t.entries, entry{Mark: mark, stage: Pull})
}

// Restart forgets all offsets, because they have changed their meaning. What was waiting keeps its age.
func (t *Track) Restart(now time.Time) {
	waiting := t.entries
	*t = Track{Limit: t.Limit, Memory: t.Memory, searchable: t.searchable, arrivals: t.arrivals}
	for _, e := range waiting {
		t.Admit(e.Mark, now)
	}
}

// Observe moves the marks on. The caller reads work first, then documents, then the log.
func (t *Track) Observe(now time.Time, work, documents Lane, log Log) {
	if work.rewound(t.Work) || documents.rewound(t.Documents) {
		t.Restart(now)
	}
	t.Work, t.Documents = work, documents

	kept := t.entries[:0]
	for _, e := range t.entries {
		var previous *entry
		if len(kept) > 0 {
			previous = &kept[len(kept)-1]
		}
		switch {
		case t.advance(&e, previous, now, log):
			kept = append(kept, e)
		case previous != nil:
			previous.Seq = e.Seq
		default:
			t.searchable = e.Seq
		}
	}
	clear(t.entries[len(kept):])
	t.entries = kept
	t.thin()
}

// advance updates one entry. It returns false if the entry adds nothing to the one before it.
func (t *Track) advance(e, previous *entry, now time.Time, log Log) bool {
	if e.phase == admitted {
		e.phase, e.wrote = working, log.Wrote
		if t.Work.Backlog().Total() > 0 || (previous != nil && previous.phase == working) {
			var shared target
			if previous != nil && previous.phase == working {
				shared = previous.goal
			}
			e.goal, _ = t.Work.target(shared)
		}
	}
	if e.phase == working {
		if stage, left := t.Work.locate(e.goal, e.wrote, log); stage != Refresh {
			e.moveTo(stage, left, now)
			return true
		}
		goal, changed := t.Documents.target(t.newest)
		if t.started && !changed {
			return false
		}
		if !t.started {
			for _, queue := range t.Documents {
				t.forgotten = append(t.forgotten, queue.Finished)
			}
		}
		t.started, t.newest = true, goal
		e.phase, e.goal, e.wrote, e.stage, e.MovedAt = writing, goal, log.Wrote, Read, now
	}
	if e.stage == Refresh {
		return true
	}
	stage, left := t.Documents.locate(e.goal, e.wrote, log)
	for passed := range stage {
		if e.passedAt[passed].IsZero() {
			e.passedAt[passed] = now
		}
	}
	if stage == Refresh {
		t.arrivals++
		left = t.arrivals
	}
	e.moveTo(stage, left, now)
	return true
}

func (e *entry) moveTo(stage Stage, left int64, now time.Time) {
	if stage != e.stage || left != e.left {
		e.stage, e.left, e.MovedAt = stage, left, now
	}
}

func (t *Track) thin() {
	for len(t.entries) > max(t.Limit, 4) {
		i := closestPair(len(t.entries), func(i int) time.Time { return t.entries[i].Since })
		merged := t.entries[i].Mark
		merged.absorb(t.entries[i+1].Mark)
		merged.MovedAt = t.entries[i+1].MovedAt
		t.entries[i+1].Mark = merged
		t.entries = slices.Delete(t.entries, i, i+1)
	}
}

// A Receipt names the marks that were acknowledged at some moment, and so are covered by a refresh begun after it.
type Receipt int64

// AwaitsRefresh gives the receipt for a refresh that begins now, and reports whether any mark needs one.
func (t *Track) AwaitsRefresh() (Receipt, bool) {
	return Receipt(t.arrivals), len(t.entries) > 0 && t.entries[0].stage == Refresh
}

// Refreshed ends the marks of a receipt, and passes the time that each spent in each stage to observe.
func (t *Track) Refreshed(receipt Receipt, now time.Time, observe func(Stage, time.Duration)) {
	count := 0
	for _, e := range t.entries {
		if e.stage != Refresh || e.left > int64(receipt) {
			break
		}
		count++
		e.passedAt[Refresh] = now
		from := e.At
		for stage, at := range e.passedAt {
			observe(Stage(stage), max(0, at.Sub(from)))
			from = at
		}
		t.searchable = e.Seq
		t.finished = append(t.finished, e.passage())
	}
	t.entries = slices.Delete(t.entries, 0, count)
	if extra := len(t.finished) - t.Memory; extra > 0 {
		t.forgotten = t.finished[extra-1].goal
		t.finished = t.finished[extra:]
	}
}

// Acknowledged reports whether the engine has taken every write that the numbered mark stands for.
func (t *Track) Acknowledged(seq uint64) bool {
	reached := t.searchable
	for _, e := range t.entries {
		if e.stage != Refresh {
			break
		}
		reached = e.Seq
	}
	return reached >= seq
}

// Pending counts the marks that are not searchable yet.
func (t *Track) Pending() int { return len(t.entries) }

// NeedsOffsets reports whether anything is still on its way to the engine.
func (t *Track) NeedsOffsets() bool {
	if last := len(t.entries) - 1; last >= 0 && t.entries[last].stage != Refresh {
		return true
	}
	return t.Work.Backlog().Total()+t.Documents.Backlog().Total() > 0
}

// Waits gives the oldest mark at each stage, and apart from those the oldest that waits for re-reads from MySQL.
func (t *Track) Waits() (waits Waits, rereads Wait) {
	throttled := t.Work.Backlog().Throttled
	for _, e := range t.entries {
		if e.phase == working && (e.stage == Index || (e.stage == Pull && throttled)) {
			rereads = rereads.Older(e.Wait)
		} else {
			waits[e.stage] = waits[e.stage].Older(e.Wait)
		}
	}
	return waits, rereads
}
