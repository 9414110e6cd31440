package integration

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// honestStep is the most by which lag may read too low, with a little for rounding.
const honestStep = 260 * time.Millisecond

// A lagProbe finds the true lag without Tailrace's help: it inserts numbered rows and looks for them by search.
type lagProbe struct {
	*harness.Pipeline
	t     *testing.T
	index string

	mu sync.Mutex
	// The row with id i+1 was committed between sent[i] and answered[i].
	sent, answered []time.Time
}

// newLagProbe returns a pipeline, not yet started, for an empty table.
func newLagProbe(t *testing.T, database *servers.Database) *lagProbe {
	t.Helper()
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY)")
	p := harness.New(t, database)
	return &lagProbe{Pipeline: p, t: t, index: p.AddIndex("{table: t}")}
}

func (p *lagProbe) insert(database *servers.Database) error {
	p.mu.Lock()
	p.sent = append(p.sent, time.Now())
	id := len(p.sent)
	p.mu.Unlock()
	_, err := database.DB.Exec("INSERT INTO t VALUES (?)", id)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answered = append(p.answered, time.Now())
	return err
}

// load inserts twenty rows a second until stop is called or the test ends.
func (p *lagProbe) load(database *servers.Database) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if err := p.insert(database); err != nil {
				p.t.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); writer.Wait() }
	p.t.Cleanup(stop)
	return stop
}

// firstMissing gives the two times of the oldest row that a search does not find, or the present for those it lacks.
func (p *lagProbe) firstMissing() (sent, answered time.Time) {
	p.t.Helper()
	var reply struct {
		Hits struct{ Hits []struct{ Sort [1]int } }
	}
	query := `{"size": 10000, "_source": false, "sort": "id"}`
	harness.Must(p.t, json.Unmarshal(p.Search.Do(p.t, "POST", "/"+p.index+"/_search?filter_path=hits.hits.sort", query), &reply))
	found := 0
	for found < len(reply.Hits.Hits) && reply.Hits.Hits[found].Sort[0] == found+1 {
		found++
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	sent, answered = time.Now(), time.Now()
	if found < len(p.sent) {
		sent = p.sent[found]
	}
	if found < len(p.answered) {
		answered = p.answered[found]
	}
	return sent, answered
}

// reading takes a status between two searches. It fails the test if the lag is too low, and says by how much it
// exceeds the most that the truth can be.
func (p *lagProbe) reading() (status report.Status, excess time.Duration) {
	p.t.Helper()
	earliest, _ := p.firstMissing()
	if !lagGetJSON("http://"+p.Listen()+"/v1/status", &status) || status.LagSeconds == nil {
		return status, 0
	}
	_, latest := p.firstMissing()
	reported := time.Duration(*status.LagSeconds * float64(time.Second))
	if least := status.Time.Sub(latest); reported < least-honestStep {
		p.t.Fatalf("search is at least %v behind, but %v is reported: %s", least, reported, status.Diagnosis)
	}
	return status, reported - max(0, status.Time.Sub(earliest))
}

// awaitBlame waits until the stage is named and holds most of a lag that is over 3 s and within 1 s of the truth.
func (p *lagProbe) awaitBlame(stage string) (status report.Status) {
	p.t.Helper()
	var excess time.Duration
	defer func() { p.t.Logf("%v above the probe: %s", excess.Round(time.Millisecond), status.Diagnosis) }()
	p.Eventually("status names "+stage+" with the true lag", func() bool {
		time.Sleep(100 * time.Millisecond)
		status, excess = p.reading()
		if status.LagSeconds == nil || *status.LagSeconds < 3 || status.Bottleneck == nil || *status.Bottleneck != stage {
			return false
		}
		for _, share := range status.Stages {
			if share.Name == stage && *share.LagSeconds < *status.LagSeconds-1 {
				return false
			}
		}
		return excess < time.Second
	})
	return status
}

func (p *lagProbe) catchUp() {
	p.t.Helper()
	p.Wait()
	p.AwaitState("ok")
}

var lagClient = &http.Client{Timeout: time.Minute}

// lagRequest gives a reply's status, which is 0 if there was none. Headers come as names and values in turn.
func lagRequest(method, url string, headers ...string) (code int, body string) {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := lagClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func lagGetJSON(url string, into any) bool {
	code, body := lagRequest("GET", url)
	return code == http.StatusOK && json.Unmarshal([]byte(body), into) == nil
}
