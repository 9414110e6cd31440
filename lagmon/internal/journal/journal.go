// Package journal keeps the recent events of one index. It finds them by comparing each status with the one before, so
// like the status they hold no row data. It does no I/O.
package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tailrace/lagmon/report"
)

const (
	maxEvents    = 50
	maxTextBytes = 1000
	// An event takes the place of an earlier one of its kind among the last mergeWithin. Otherwise a job or a state that
	// keeps coming back would push all else out.
	mergeWithin = 4
)

// A Journal holds the last events of one index. The zero value is empty. It is not safe for concurrent use.
type Journal struct {
	entries []entry // oldest first
	jobs    []Job
	last    report.Index
	// noted is the last condition in the entries, and seen the one in the last status.
	noted, seen condition
}

type entry struct {
	report.Event
	kind string
}

// A Job is what tells one job of an index from another.
type Job struct{ Kind, Reason string }

// A condition leaves out the text of the problem, which may differ with each attempt.
type condition struct {
	state, bottleneck string
	fails             bool
}

// Events lists them, newest first.
func (j *Journal) Events() []report.Event {
	events := make([]report.Event, 0, len(j.entries))
	for _, each := range slices.Backward(j.entries) {
		events = append(events, each.Event)
	}
	return events
}

// add notes an event. An empty kind means that only the same text repeats it.
func (j *Journal) add(now time.Time, kind string, trouble bool, text string) {
	if len(text) > maxTextBytes {
		text = strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
	}
	added := entry{report.Event{At: now, Text: text, Trouble: trouble, Count: 1}, cmp.Or(kind, text)}
	for i := max(0, len(j.entries)-mergeWithin); i < len(j.entries); i++ {
		if j.entries[i].kind == added.kind {
			added.Count += j.entries[i].Count
			j.entries = slices.Delete(j.entries, i, i+1)
			break
		}
	}
	j.entries = append(slices.Delete(j.entries, 0, max(0, len(j.entries)+1-maxEvents)), added)
}

// NoteJobs takes the jobs that the index has now, and keeps the slice.
func (j *Journal) NoteJobs(now time.Time, jobs []Job) {
	for _, job := range j.jobs {
		if !slices.ContainsFunc(jobs, func(other Job) bool { return other.Kind == job.Kind }) {
			j.add(now, "", false, "The "+job.Kind+" job ended.")
		}
	}
	for _, job := range jobs {
		if !slices.Contains(j.jobs, job) {
			j.add(now, "", false, sentence("A "+job.Kind+" job was scheduled", job.Reason))
		}
	}
	j.jobs = jobs
}

// NoteRepair notes that an operator has asked for the repair of a document.
func (j *Journal) NoteRepair(now time.Time) {
	j.add(now, "", false, "The repair of a document was requested.")
}

// NoteStatus takes the status of the index. Call it at a steady pace.
func (j *Journal) NoteStatus(now time.Time, status report.Index) {
	last := j.last
	j.last = status
	if status.Parked > last.Parked {
		j.add(now, "parked", true, fmt.Sprintf("The number of parked documents rose to %d.", status.Parked))
	} else if status.Parked < last.Parked {
		j.add(now, "unparked", false, fmt.Sprintf("The number of parked documents fell to %d.", status.Parked))
	}
	if status.HeldRemovals > 0 && last.HeldRemovals == 0 {
		j.add(now, "", true, cmp.Or(status.HeldReason, fmt.Sprintf("The removal of %d documents was held for confirmation.", status.HeldRemovals)))
	}
	if status.SpotCheck.Differed > last.SpotCheck.Differed {
		j.add(now, "", true, "A spot check found a document that differed from MySQL.")
	}
	if verified := status.VerifiedAt.After(last.VerifiedAt); verified && status.Drift > 0 {
		j.add(now, "", true, fmt.Sprintf("A verify ended. Documents that still differ from MySQL: %d.", status.Drift))
	} else if verified {
		j.add(now, "", false, "A verify ended, and left no difference.")
	}
	j.noteCondition(now, status)
}

// noteCondition notes a condition once it has been found twice running, so that one on a threshold is no event.
func (j *Journal) noteCondition(now time.Time, status report.Index) {
	found, problem := condition{state: status.State}, status.Problem
	for _, job := range status.Jobs {
		problem = cmp.Or(problem, job.Problem)
	}
	found.fails = problem != ""
	if status.Bottleneck != nil && status.State != report.Copying {
		found.bottleneck = *status.Bottleneck
	}
	steady := found == j.seen
	if j.seen = found; !steady || found == j.noted {
		return
	}
	j.noted = found
	text := "The state became " + found.state
	if found.bottleneck != "" {
		text += ", at the " + found.bottleneck + " stage"
	}
	j.add(now, "", found.fails || found.state != report.OK && found.state != report.Copying, sentence(text, problem))
}

func sentence(statement, detail string) string {
	if detail != "" {
		statement += ": " + strings.TrimSuffix(detail, ".")
	}
	return statement + "."
}
