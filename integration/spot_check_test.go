package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

type spotChecks struct {
	Checked, Differed int
	At                time.Time
}

func spotChecksOf(t *testing.T, p *harness.Pipeline, index string) spotChecks {
	t.Helper()
	var status struct {
		Indexes map[string]struct {
			SpotCheck spotChecks `json:"spot_check"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(p.Status().Text), &status))
	return status.Indexes[index].SpotCheck
}

// awaitSpotChecks returns once that many more documents of the index have been checked.
func awaitSpotChecks(t *testing.T, p *harness.Pipeline, index string, more int) spotChecks {
	t.Helper()
	now := spotChecksOf(t, p, index)
	goal := now.Checked + more
	p.Eventually("more documents are checked", func() bool {
		now = spotChecksOf(t, p, index)
		return now.Checked >= goal
	})
	return now
}

// unlogged changes rows without a trace in the binlog.
func unlogged(t *testing.T, p *harness.Pipeline, statement string) {
	t.Helper()
	p.Drifts = true
	p.Database.Exec(t, "SET sql_log_bin = 0; "+statement+"; SET sql_log_bin = 1")
}

// With the defaults a minute holds 1,200 checks. Counting those, and not seconds, keeps the test true on a busy machine.
func TestSpotChecksRepairDrift(t *testing.T) {
	t.Parallel()
	const aMinute = 1200
	database := servers.MySQL(t).NewDatabase(t)
	p, drifts := harness.New(t, database), map[string]string{}
	for table, c := range map[string]struct{ key, rule, drift string }{
		"stale":   {"id", "", "UPDATE stale SET n = 1 WHERE id BETWEEN 3401 AND 3600"},
		"missing": {"note", "", "INSERT INTO missing SELECT 2 * i + 1, 0, CONCAT('row 150/', i) FROM " + harness.Sequence(100)},
		"extra":   {"id", ", settings: {number_of_shards: 3}", "DELETE FROM extra WHERE id BETWEEN 2001 AND 2200"},
		"built":   {"n, id", `, where: "note LIKE '%'"`, "UPDATE built SET note = 'changed' WHERE id % 40 = 0"},
	} {
		database.Exec(t, fmt.Sprintf("CREATE TABLE %s (id INT NOT NULL, n INT NOT NULL, note VARCHAR(40) NOT NULL, PRIMARY KEY (%s))", table, c.key))
		database.Exec(t, "INSERT INTO "+table+" SELECT 2 * i, 0, CONCAT('row ', i) FROM "+harness.Sequence(2000))
		drifts[p.AddIndex("{table: "+table+c.rule+"}")] = c.drift
	}
	startEqual(p)
	before := map[string]int{}
	for index, drift := range drifts {
		unlogged(t, p, drift)
		before[index] = spotChecksOf(t, p, index).Checked
	}
	for index := range drifts {
		var found spotChecks
		p.Eventually("a spot check finds: "+drifts[index], func() bool {
			found = spotChecksOf(t, p, index)
			return found.Differed > 0
		})
		require.Less(t, found.Checked-before[index], aMinute, drifts[index])
		require.WithinDuration(t, time.Now(), found.At, harness.Patience)
	}
	p.RequireEqual()
	p.AwaitState("ok")
}

func TestSpotChecksWithoutRepairOnlyReport(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 200)
	p.Set("spot_check", map[string]any{"rate": 200, "repair": false})
	front := p.ProxyTarget()
	startEqual(p)
	written := len(front.Writes(index))
	unlogged(t, p, "UPDATE t SET n = 1 WHERE id <= 20")
	harness.Mentions(t, p.AwaitState("degraded").Text, "spot check", "verify "+index+" --repair")
	p.WaitFails()
	p.Eventually("the whole index is compared", func() bool { return strings.Contains(p.Log(), "repair is off") })
	require.Len(t, front.Writes(index), written)

	p.Do("verify", index, "--repair")
	p.RequireEqual()
	p.AwaitState("ok")
}

func TestSpotChecksHoldAMassRemoval(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 1500)
	startEqual(p)
	unlogged(t, p, "DELETE FROM t WHERE id > 100")
	p.Eventually("the removal is held", func() bool { return strings.Contains(p.Status().Text, "--allow-deletes") })
	p.WaitFails()
	require.Equal(t, 1500, p.Count(index, harness.MatchAll))
	p.Do("resync", index, "--allow-deletes")
	p.RequireEqual()
}

func TestSpotChecksRaiseNoFalseAlarm(t *testing.T) {
	t.Parallel()
	p, flat := counters(t, servers.MySQL(t), 60)
	built := p.AddIndex(`{table: t, where: "note LIKE '%'"}`)
	p.Database.Exec(t, `CREATE TABLE parents (id INT PRIMARY KEY);
		CREATE TABLE children (id INT PRIMARY KEY, parent INT, price VARCHAR(9), FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO children VALUES (0, NULL, 'no number')`)
	children := p.AddIndex("{table: children, mapping: {price: {type: long}}}")
	p.Set("spot_check.rate", 300)
	p.Start()
	p.RequireEqual("0")

	stop := harness.Churn(t, p.Database, "t", harness.Random(t))
	round := 0
	before := spotChecksOf(t, p, built).Checked
	p.Eventually("every document has been checked several times", func() bool {
		round++
		p.Database.Exec(t, fmt.Sprintf("INSERT INTO parents VALUES (%[1]d); INSERT INTO children SELECT 10 * %[1]d + i, %[1]d, '1' FROM %s; DELETE FROM parents WHERE id < %[1]d",
			round, harness.Sequence(9)))
		p.Wait() // or the cascades would pile up on a busy machine, and no check could end
		return spotChecksOf(t, p, built).Checked > before+300
	})
	stop()
	p.RequireEqual("0")
	for _, index := range []string{flat, built, children} {
		found := spotChecksOf(t, p, index)
		require.Positive(t, found.Checked, index)
		require.Zero(t, found.Differed, index)
	}
}

func TestSpotChecksLeaveAloneWhatSourceOmits(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"excludes": `{"excludes": ["no*"]}`, "includes": `{"includes": ["n"]}`, "disabled": `{"enabled": false}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, index := counters(t, servers.MySQL(t), 200)
			p.Search.Do(t, http.MethodPut, "/"+index, `{"mappings": {"_source": `+source+`}}`)
			p.Set("spot_check.rate", 400)
			front := p.ProxyTarget()
			p.Start()
			p.Wait()
			require.Zero(t, awaitSpotChecks(t, p, index, 600).Differed)
			require.Len(t, front.Writes(index), 200)
			harness.Mentions(t, p.Command("verify", index).Stdout, "no difference", "out of _source")

			// What can be read back is still checked, and a repair covers what cannot.
			unlogged(t, p, "UPDATE t SET note = 'changed' WHERE id <= 20; DELETE FROM t WHERE id > 180")
			p.Eventually("the drift is repaired", func() bool {
				return p.Count(index, harness.MatchAll) == 180 && p.Count(index, `{"match": {"note": "changed"}}`) == 20
			})
		})
	}
}

func TestSpotChecksFindWhatASelectiveRuleMisses(t *testing.T) {
	t.Parallel()
	const aMinute = 1200
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 40_000)
	database.Exec(t, "UPDATE t SET n = 1 WHERE id % 20 = 0")
	p := harness.New(t, database)
	index := p.AddIndex("{table: t, where: n = 1}")
	startEqual(p)
	unlogged(t, p, "UPDATE t SET n = 1 WHERE id BETWEEN 30001 AND 30105")
	before := spotChecksOf(t, p, index).Checked
	p.Eventually("a spot check finds it", func() bool {
		found := spotChecksOf(t, p, index)
		require.Less(t, found.Checked-before, aMinute)
		return found.Differed > 0
	})
	p.RequireEqual()
}
