package lagmon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tailrace/internal/pace"
	"tailrace/lagmon/internal/diagnose"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

const (
	maxTraced      = 100
	inspectTimeout = 5 * time.Second
	// traceLooks is how often a trace looks at a wrong document that no waiting change explains. The change may be so
	// recent that no sample covers it yet.
	traceLooks = 6
)

// find returns an index by name, with its configuration as it stands.
func (m *Monitor) find(name string) (*watched, Index, error) {
	m.list()
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.byName[name]; w != nil {
		return w, w.Index, nil
	} else if !m.ready {
		return nil, Index{}, ErrStarting
	}
	return nil, Index{}, fmt.Errorf("index %q: %w; `tailrace status` lists the indexes", name, ErrNotFound)
}

func (m *Monitor) trace(ctx context.Context, name, id string) (*report.Trace, error) {
	for look := 1; ; look++ {
		trace, explained, err := m.traceOnce(ctx, name, id)
		if err != nil || explained || look == traceLooks {
			return trace, err
		}
		nudge(m.sampleNow)
		if err := pace.Sleep(ctx, sampleEvery); err != nil {
			return nil, err
		}
	}
}

func (m *Monitor) traceOnce(ctx context.Context, name, id string) (_ *report.Trace, explained bool, _ error) {
	w, index, err := m.find(name)
	if err != nil {
		return nil, false, err
	}
	// The comparison comes first, so that the changes include any that it has seen the effect of.
	document := diagnose.Document{Waiting: marks.Done}
	document.State, document.Problem = m.inspect(ctx, name, id)
	changes, err := m.options.Controls.Changes(ctx, name, id)
	if err != nil {
		return nil, false, err
	}
	trace := &report.Trace{Index: name, ID: id, Document: document.State, Changes: []report.Change{}}
	if index.Parked > 0 {
		if trace.Parked, err = m.parkedReason(ctx, name, id); err != nil {
			return nil, false, err
		}
	}
	document.Parked = trace.Parked != ""

	m.mu.Lock()
	for i, change := range changes[:min(len(changes), maxTraced)] {
		row, waitsAt := m.followChange(w, change, i == 0, trace)
		trace.Changes = append(trace.Changes, row)
		if i == 0 && row.Outcome == report.Waiting {
			document.Waiting = waitsAt
		}
	}
	m.mu.Unlock()

	facts, verdict := m.assess()
	at := slices.IndexFunc(facts.Indexes, func(x diagnose.Index) bool { return x.Name == name })
	if at < 0 {
		return nil, false, ErrStarting
	}
	var waitsAt marks.Stage
	trace.Summary, waitsAt, explained = facts.Explain(document, at, &verdict)
	if waitsAt != marks.Done {
		trace.WaitsAt = waitsAt.String()
	}
	return trace, explained, nil
}

// inspect says how a document compares with MySQL, or why that is unknown.
func (m *Monitor) inspect(ctx context.Context, name, id string) (state, problem string) {
	if m.options.Inspect == nil {
		return report.Unknown, ""
	}
	bounded, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	state, err := m.options.Inspect(bounded, name, id)
	if err != nil {
		return report.Unknown, describe(bounded, err)
	}
	return state, ""
}

func (m *Monitor) parkedReason(ctx context.Context, name, id string) (string, error) {
	if reader, ok := m.options.Controls.(parkedReader); ok {
		return reader.ParkedReason(ctx, name, id)
	}
	parked, err := m.options.Controls.Parked(ctx, name, maxParked)
	for _, document := range parked {
		if document.ID == id {
			return document.Reason, err
		}
	}
	return "", err
}

// followChange describes one change, and gives the first stage that it has not passed. The caller holds the lock.
func (m *Monitor) followChange(w *watched, change Change, newest bool, trace *report.Trace) (report.Change, marks.Stage) {
	row := report.Change{Op: change.Op, Version: change.Version, CommittedAt: change.CommittedAt,
		Topic: change.Lane.Topic, Queue: change.Queue, Offset: change.Offset, Outcome: report.Waiting}
	var journey marks.Journey
	switch change.Lane {
	case w.Documents:
		journey = w.track.Follow(change.Queue, change.Offset)
		if change.Rejected || newest && trace.Parked != "" && journey.Waiting > marks.Index {
			journey.Waiting, row.Outcome, row.Summary = marks.Index, report.Rejected, "Rejected, and parked."
		} else {
			row.Outcome, row.Summary = summarize(journey, change.StoredAt, newest, trace.Document, m.options.Inspect != nil)
		}
	case w.Work:
		journey.Waiting = w.track.Work.Reached(change.Queue, change.Offset)
		row.Summary = "A request to read the row again, which waits at " + journey.Waiting.String() + "."
		if journey.Waiting == marks.Refresh {
			journey.Waiting, row.Outcome = marks.Done, report.Replaced
			row.Summary = "The row was read again, and the result is listed as a separate change."
		}
	default:
		journey.Waiting, row.Outcome = marks.Commit, report.Replaced
		row.Summary = "It is in a topic that this index no longer reads, so its later progress is not known."
	}
	journey.PassedBy[marks.Read] = change.StoredAt
	for stage := range marks.Done {
		passage := report.Passage{Name: stage.String(), Passed: stage < journey.Waiting, Hidden: m.hidden[stage]}
		if passage.Passed && !passage.Hidden {
			passage.By = journey.PassedBy[stage]
		}
		row.Stages = append(row.Stages, passage)
	}
	return row, journey.Waiting
}

// summarize calls a change searchable only if it is the newest, and no comparison has failed or spoken against it.
func summarize(journey marks.Journey, storedAt time.Time, newest bool, document string, compared bool) (outcome, summary string) {
	if journey.Waiting != marks.Done {
		return report.Waiting, "Waits at " + journey.Waiting.String() + "."
	}
	var when, forgotten string
	if by := journey.PassedBy[marks.Refresh]; by.IsZero() {
		forgotten = " When it passed each stage is no longer known: Tailrace keeps only recent timings, and none across a restart."
	} else if !storedAt.IsZero() {
		when = " at most " + report.Span(by.Sub(storedAt).Seconds()) + " after it was read"
	}
	switch {
	case !newest:
		return report.Replaced, "Finished" + when + ", and replaced by a later change." + forgotten
	case document == report.Unknown && compared:
		return report.Passed, "Passed every stage" + when + "." + forgotten
	case document == report.Stale, document == report.Missing, document == report.Extra:
		return report.Outdated, "Passed every stage" + when + ", but the document is not what MySQL holds now." + forgotten
	}
	return report.Searchable, "Searchable" + when + "." + forgotten
}
