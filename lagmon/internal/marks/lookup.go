package marks

import "time"

// QueueWait is the oldest mark with an unfinished record in one queue of the work lane or of the document lane.
func (t *Track) QueueWait(work bool, queue int, finished int64) Wait {
	for _, e := range t.entries {
		if e.phase != admitted && (e.phase == working) == work && e.goal.at(queue) > finished {
			return e.Wait
		}
	}
	return Wait{}
}

// A Journey is how far one record has come.
type Journey struct {
	// Waiting is the stage that it has yet to pass, or Done.
	Waiting Stage
	// PassedBy holds the times by which it had passed the stages before that, where they are known.
	PassedBy [Done]time.Time
}

// A passage is what tracing needs of a finished entry. Thousands are kept, so it is a quarter of an entry's size.
type passage struct {
	goal     target
	passedAt [Done]int64 // Unix nanoseconds
}

func (e *entry) passage() passage {
	p := passage{goal: e.goal}
	for stage, at := range e.passedAt {
		p.passedAt[stage] = at.UnixNano()
	}
	return p
}

func (p *passage) journey() Journey {
	journey := Journey{Waiting: Done}
	for stage, at := range p.passedAt {
		journey.PassedBy[stage] = time.Unix(0, at)
	}
	return journey
}

// Follow finds the first mark that covered a record of the document lane.
func (t *Track) Follow(queue int, offset int64) Journey {
	if offset < t.forgotten.at(queue) {
		if len(t.finished) == 0 && t.searchable == 0 {
			return Journey{Waiting: Refresh}
		}
		return Journey{Waiting: Done}
	}
	for _, p := range t.finished {
		if offset < p.goal.at(queue) {
			return p.journey()
		}
	}
	// The record itself may be further on than the last record of its mark.
	journey := Journey{Waiting: t.Documents.Reached(queue, offset)}
	for _, e := range t.entries {
		if e.phase == writing && offset < e.goal.at(queue) {
			return Journey{Waiting: max(journey.Waiting, e.stage), PassedBy: e.passedAt}
		}
	}
	return journey
}

// Reached gives the first stage that the offsets do not show a record to have passed. That is never Commit, because only
// a committed record can be looked up.
func (l Lane) Reached(queue int, offset int64) Stage {
	switch {
	case queue < 0 || queue >= len(l):
		return Dispatch
	case offset < l[queue].Finished:
		return Refresh
	case offset < l[queue].Pulled:
		return Index
	case offset < l[queue].Dispatched:
		return Pull
	}
	return Dispatch
}
