package integration

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// traceOf gives a document's trace, and checks that its text calls a change searchable only where that is allowed.
func traceOf(t *testing.T, p *harness.Pipeline, index, id string, mayBeSearchable bool) (trace report.Trace) {
	t.Helper()
	text := p.Command("trace", index, id).Output()
	require.Equal(t, mayBeSearchable, strings.Contains(strings.ToLower(text), "searchable"), text)
	require.NoError(t, json.Unmarshal([]byte(p.Command("trace", "--json", index, id).Stdout), &trace))
	if trace.Document == report.Stale {
		assert.Contains(t, text, "is stale")
	}
	return trace
}

func TestTraceSaysWhereTheChangeOfAStaleDocumentWaits(t *testing.T) {
	t.Parallel()
	p, flat := family(t, 10)
	built := p.AddIndex("{table: t, embed: {parent: {table: parents}}}")
	p.Start()
	for _, c := range []struct{ paused, statement, index, id, document string }{
		{"dispatch", "UPDATE parents SET name = 'second' WHERE id = 1", built, "1", report.Stale},
		{"pull", "UPDATE parents SET name = 'third' WHERE id = 1", built, "1", report.Stale},
		{"read", "UPDATE t SET n = 1 WHERE id = 1", flat, "1", report.Stale},
		{"commit", "UPDATE t SET n = 2 WHERE id = 1", flat, "1", report.Stale},
		{"index", "UPDATE t SET n = 3 WHERE id = 1", flat, "1", report.Stale},
		{"read", "INSERT INTO t VALUES (11, 0, 1)", flat, "11", report.Missing},
		{"dispatch", "DELETE FROM parents WHERE id = 2", flat, "2", report.Extra},
		{"dispatch", "BEGIN; DELETE FROM parents WHERE id = 3; UPDATE t SET n = 1 WHERE id = 4; COMMIT", flat, "4", report.Stale},
	} {
		p.Wait()
		p.Do("pause", c.paused)
		p.Database.Exec(t, c.statement)
		p.AwaitState("stalled")
		trace := traceOf(t, p, c.index, c.id, false)
		assert.Equal(t, c.document, trace.Document, c.statement)
		assert.Equal(t, c.paused, trace.WaitsAt, trace.Summary)
		p.Do("resume", c.paused)
	}
	p.Wait()
	for _, index := range []string{flat, built} {
		trace := traceOf(t, p, index, "1", true)
		assert.Equal(t, report.Current, trace.Document)
		assert.Equal(t, report.Searchable, trace.Changes[0].Outcome)
	}
}

func TestTraceKeepsTheOutcomeOfEachAttempt(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9)); INSERT INTO t VALUES (1, 'many')")
	p := harness.New(t, database)
	index := p.AddIndex("{table: t, mapping: {n: {type: long}}}")
	outcomes := func(searchable bool) (list []string) {
		p.Wait()
		for _, change := range traceOf(t, p, index, "1", searchable).Changes {
			list = append(list, change.Outcome)
		}
		return list
	}
	p.Start()
	p.Wait()
	p.Do("parked", "retry")
	assert.Equal(t, []string{report.Rejected, report.Rejected}, outcomes(false))
	database.Exec(t, "UPDATE t SET n = '7'")
	p.Wait()
	p.Stop()
	p.Start()
	assert.Equal(t, []string{report.Searchable, report.Rejected, report.Rejected}, outcomes(true))
}

func TestTraceTellsAnIDWithoutARowFromARowThatIsNotCopied(t *testing.T) {
	t.Parallel()
	p, index := family(t, 2000)
	p.Set("source.copy_rate", 10)
	p.Start()
	awaitStatus(t, p, "the index exists and has its first rows", func(s *report.Status) bool { return s.Indexes[index].Written > 0 })
	p.Do("pause", "copy")
	assert.NotEqual(t, strings.Replace(p.Command("trace", index, "2000").Output(), "/2000", "/2001", 1), p.Command("trace", index, "2001").Output())
	waiting := traceOf(t, p, index, "2000", false)
	assert.Equal(t, report.Missing, waiting.Document)
	assert.Contains(t, waiting.Summary, "copy of "+index+" has not reached it")
	for _, id := range []string{"2001", "not a number", "1' OR '1"} {
		assert.Equal(t, report.NoRow, traceOf(t, p, index, id, false).Document, id)
	}
}

func TestReindexNamesItsPhasesAndCountsItsDocuments(t *testing.T) {
	t.Parallel()
	const rows, perSecond = 3000, 600
	p, index := counters(t, servers.MySQL(t), rows)
	p.Database.Exec(t, "ANALYZE TABLE t")
	startEqual(p)
	p.Stop()
	p.Set("source.copy_rate", perSecond)
	p.Start()
	p.Wait()
	command := harness.Launch(t, p.Dir, nil, harness.Binary(t), "reindex", index)

	// The rate is capped, so a time left that covers the comparison cannot be below this.
	late := awaitStatus(t, p, "the copy is past its middle", func(s *report.Status) bool {
		jobs := s.Indexes[index].Jobs
		return len(jobs) > 0 && jobs[0].Done > rows/2 && jobs[0].SecondsLeft != nil
	}).Indexes[index]
	require.Equal(t, "copying", late.Jobs[0].Phase)
	assert.GreaterOrEqual(t, *late.Jobs[0].SecondsLeft, 0.7*rows/perSecond)
	assert.Positive(t, late.DocumentsPerSecond)
	awaitHeadline(t, p, "comparing, ")

	result := command.Exit()
	assert.Zero(t, result.Code)
	harness.Mentions(t, result.Stderr, index+": copying, ", index+": comparing, ", " left")
	written := awaitStatus(t, p, "it is over", func(s *report.Status) bool { return s.State == report.OK }).Indexes[index].Written
	assert.GreaterOrEqual(t, written, uint64(rows))
}

func TestCopyProgressCountsDocumentsWritten(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 500)
	release := holdRequests(p.ProxyTarget(), "/_bulk")
	p.Start()
	status := awaitStatus(t, p, "all rows are queued", func(s *report.Status) bool { return s.Backlog >= 500 })
	assert.Zero(t, status.Indexes[index].Jobs[0].Done)
	awaitStatus(t, p, "the engine is named", func(s *report.Status) bool {
		return bottleneckOf(s) == "index" && strings.Contains(s.Diagnosis, "search engine")
	})
	release()
	p.RequireEqual()
}

func TestDayOfHistoryShowsTheCauseOfLagAndOfGaps(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	front := p.ProxyTarget()
	source := p.ProxySource()
	began := time.Now()
	startEqual(p)
	pause := max(8*time.Second, time.Since(began)) // the chart keeps the worst lag, which must not be the first copy's
	release := holdRequests(front, "/_refresh")    // so that the worst moment is certain to be at another stage
	p.Do("pause", "dispatch")
	p.Database.Exec(t, "UPDATE t SET n = 1")
	time.Sleep(pause)
	p.Do("resume", "dispatch")
	time.Sleep(2 * time.Second)
	release()
	p.Wait()
	source.Down()
	p.AwaitState("unknown")
	time.Sleep(3 * time.Second)
	source.Up()
	p.Stop()
	p.Start()
	p.Wait()

	var history report.History
	_, body := lagRequest(http.MethodGet, "http://"+p.Listen()+"/v1/history?range=24h")
	require.NoError(t, json.Unmarshal([]byte(body), &history))
	worst := func(stage string) (most float64) {
		for _, lag := range history.Stages[stage] {
			if lag != nil {
				most = max(most, *lag)
			}
		}
		return most
	}
	assert.Greater(t, worst("dispatch"), pause.Seconds()/2)
	assert.Greater(t, worst("dispatch"), worst("refresh"))
	assert.Contains(t, history.Outages, report.MySQLDown)
}
