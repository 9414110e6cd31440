package journal

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/lagmon/report"
)

func textsOf(j *Journal) (texts []string) {
	for _, event := range slices.Backward(j.Events()) {
		texts = append(texts, fmt.Sprintf("%s x%d %v", event.Text, event.Count, event.Trouble))
	}
	return texts
}

func TestChangesOfTheStatusBecomeEvents(t *testing.T) {
	t.Parallel()
	var j Journal
	now := time.Now()
	j.NoteJobs(now, []Job{{"copy", "the first copy"}})
	j.NoteJobs(now, []Job{{"copy", "the first copy"}})
	j.NoteJobs(now, nil)
	ok, stalled := report.Index{State: report.OK}, report.Index{State: report.Stalled, Bottleneck: new("index"), Problem: "it is closed"}
	worn := report.Index{State: report.Degraded, HeldRemovals: 9, SpotCheck: report.SpotCheck{Differed: 1}, Drift: 3, VerifiedAt: now}
	for _, status := range []report.Index{ok, ok, {State: report.Behind}, ok, stalled, stalled, stalled, {State: report.OK, Parked: 1}, {State: report.Behind, Parked: 4}, worn} {
		j.NoteStatus(now, status)
	}
	assert.Equal(t, []string{
		"A copy job was scheduled: the first copy. x1 false",
		"The copy job ended. x1 false",
		"The state became ok. x1 false",
		"The state became stalled, at the index stage: it is closed. x1 true",
		"The number of parked documents rose to 4. x2 true",
		"The number of parked documents fell to 0. x1 false",
		"The removal of 9 documents was held for confirmation. x1 true",
		"A spot check found a document that differed from MySQL. x1 true",
		"A verify ended. Documents that still differ from MySQL: 3. x1 true",
	}, textsOf(&j))
}

func TestTheJournalIsBounded(t *testing.T) {
	t.Parallel()
	var j Journal
	now := time.Now()
	j.NoteRepair(now)
	for range 1000 {
		j.NoteJobs(now, []Job{{Kind: "cascade"}})
		j.NoteJobs(now, nil)
	}
	assert.Equal(t, []string{
		"The repair of a document was requested. x1 false", "A cascade job was scheduled. x1000 false", "The cascade job ended. x1000 false",
	}, textsOf(&j))

	for i := range 200 {
		j.NoteJobs(now, []Job{{"copy", fmt.Sprint(i, strings.Repeat("é", 5000))}})
	}
	events := j.Events()
	require.Len(t, events, maxEvents)
	assert.Regexp(t, "scheduled: 199é+…$", events[0].Text)
	assert.Less(t, len(events[0].Text), maxTextBytes+5)
}
