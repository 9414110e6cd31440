package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

type verifyReport struct {
	Checked, Missing, Stale, Extra, Repaired, Remaining int
	Examples                                            []struct{ ID, Kind string }
}

// runVerify requires an exit status, and gives the report and its differences as sorted "kind id".
func runVerify(t *testing.T, p *harness.Pipeline, status int, args ...string) (report verifyReport, found string) {
	t.Helper()
	result := p.Command(append([]string{"verify", "--json"}, args...)...)
	var reports []verifyReport
	if err := json.Unmarshal([]byte(result.Stdout), &reports); err != nil || result.Code != status || len(reports) != 1 {
		t.Fatalf("verify %v gave exit status %d, want %d: %.1000s", args, result.Code, status, result.Output())
	}
	var lines []string
	for _, example := range reports[0].Examples {
		lines = append(lines, example.Kind+" "+example.ID)
	}
	slices.Sort(lines)
	return reports[0], strings.Join(lines, ", ")
}

func TestVerifyFindsAndRepairsTampering(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{"flat": "{table: products, where: deleted_at IS NULL, settings: {number_of_shards: 2}}", "embedded": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newShop(t, servers.MySQL(t), 1200)
			withoutSpotChecks(x.Pipeline)
			index, edit := x.name, `{"variants": [{"id": 1, "size": 99}]}`
			if rule != "" {
				index, edit = x.AddIndex(rule), `{"stock": 99}`
			}
			x.follow("UPDATE products SET deleted_at = '2024-01-01' WHERE id = 7")
			tamper := func(method, path, body string) { x.Search.Do(t, method, "/"+index+path, body) }
			tamper(http.MethodPost, "/_update/1", `{"doc": `+edit+`}`)
			tamper(http.MethodPost, "/_update/1100", `{"doc": {"planted": 1}}`)
			tamper(http.MethodDelete, "/_doc/2", "")
			tamper(http.MethodPut, "/_doc/7", `{"id": 7}`)
			tamper(http.MethodPut, "/_doc/5000", `{"id": 5000}`)
			tamper(http.MethodPut, "/_doc/not-a-number", `{}`)
			tamper(http.MethodPut, "/_doc/03", `{}`)
			const want = "extra 03, extra 5000, extra 7, extra not-a-number, missing 2, stale 1, stale 1100"
			if _, found := runVerify(t, x.Pipeline, 1, index); found != want {
				t.Errorf("found %s\nwant  %s", found, want)
			}
			if report, _ := runVerify(t, x.Pipeline, 0, index, "--repair"); report.Repaired != 7 || report.Remaining != 0 {
				t.Errorf("the repair: %+v", report)
			}
			x.RequireEqual()
			x.requireRight("the repair")
			said := x.Command("verify", index).Stdout
			harness.Mentions(t, said, "no difference")
			assert.NotContains(t, said, "_source")
		})
	}
}

func TestVerifyFindsRoutedDuplicates(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 10)
	p := harness.New(t, database)
	index := p.AddIndex("{table: t, settings: {number_of_shards: 4}}")
	withoutSpotChecks(p)
	startEqual(p)
	for id := 1; id <= 12; id++ { // some land beside their namesakes, and some on them
		p.Search.Do(t, http.MethodPut, fmt.Sprintf("/%s/_doc/%d?routing=shop", index, id), `{"n": -1}`)
	}
	if report, found := runVerify(t, p, 0, "--repair"); report.Repaired != 12 {
		t.Errorf("repaired %d of 12: %s", report.Repaired, found)
	}
	p.RequireEqual()
	if count := p.Count(index, harness.MatchAll); count != 10 {
		t.Errorf("%d documents, want 10", count)
	}
}

func TestVerifyRaisesNoFalseAlarmUnderWrites(t *testing.T) {
	t.Parallel()
	random, x := harness.Random(t), newShop(t, servers.MySQL(t), 300)
	harness.CreateCounters(t, x.Database, "t", 300)
	flat := x.AddIndex("{table: t}")
	x.AddIndex("{table: variants, where: size > 0}")
	withoutSpotChecks(x.Pipeline)
	x.follow()
	harness.Churn(t, x.Database, "t", random)
	churnShop(x, random, 300, func() error {
		time.Sleep(30 * time.Millisecond) // so that a loaded machine keeps up
		return nil
	})
	for range harness.Size(2, 30) {
		x.Do("verify")
	}
	x.Search.Do(t, http.MethodPut, "/"+flat+"/_doc/-1", "{}")
	if _, found := runVerify(t, x.Pipeline, 1, flat); found != "extra -1" {
		t.Errorf("among the writes it found %q, want the planted document", found)
	}
}

func TestVerifyKeepsToItsRateAndHoldsAMassRemoval(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 300)
	withoutSpotChecks(p)
	startEqual(p)
	began := time.Now()
	result := p.Command("verify", "--rate", "200")
	if took := time.Since(began); result.Code != 0 || took < 1400*time.Millisecond {
		t.Errorf("300 rows at 200 a second took %s: %s", took, result.Output())
	}
	var bulk strings.Builder
	for id := 1001; id <= 2100; id++ {
		fmt.Fprintf(&bulk, "{\"index\": {\"_id\": \"%d\"}}\n{}\n", id)
	}
	p.Search.Do(t, http.MethodPost, "/"+index+"/_bulk", bulk.String())
	if result = p.Command("verify", "--repair"); result.Code != 1 {
		t.Errorf("exit status %d, want 1", result.Code)
	}
	harness.Mentions(t, result.Stdout, "1100 extra", "--allow-deletes")
	p.Do("resync", index, "--allow-deletes")
	p.RequireEqual()
}

func TestVerifyOnAScheduleReportsDrift(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	p.Set("verify", map[string]any{"every": "1s"})
	withoutSpotChecks(p)
	startEqual(p)
	p.Search.Do(t, http.MethodDelete, "/"+index+"/_doc/1", "")
	p.Eventually("the metric shows the drift", func() bool {
		response, err := http.Get("http://" + p.Listen() + "/metrics")
		harness.Must(t, err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return strings.Contains(string(text), fmt.Sprintf("drift_documents{index=%q} 1\n", index))
	})
	p.Stop()
	p.Set("verify.repair", true)
	p.Start()
	p.Eventually("the document is back", func() bool { return p.Count(index, harness.MatchAll) == 10 })
}
