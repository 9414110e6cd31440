package integration

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

const waitToken = "a-token-for-wait"

// postStatus makes a POST with a token, and gives the status and the body of the reply.
func postStatus(client *http.Client, url, token string) (int, string) {
	request, err := http.NewRequest(http.MethodPost, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body) // the status is what counts
	return reply.StatusCode, string(body)
}

// isSearchable reports whether a search finds a document. Unlike a GET by id, it sees only what has been refreshed.
func isSearchable(p *harness.Pipeline, index string, id int) bool {
	reply, err := p.Search.Call(http.MethodGet, fmt.Sprintf("/%s/_count?q=_id:%d", index, id), "")
	return err == nil && strings.Contains(string(reply), `"count":1,`)
}

func TestReadYourOwnWrite(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 10)
	harness.CreateCounters(t, database, "other", 10)
	p := harness.New(t, database)
	withoutSpotChecks(p)
	// The engine never refreshes this index itself, so only wait can make a write searchable.
	index, other := p.AddIndex("{table: t, settings: {refresh_interval: -1}}"), p.AddIndex("{table: other}")
	p.Env = []string{"TAILRACE_TOKEN=" + waitToken}
	front := p.ProxyTarget()
	startEqual(p)

	var refreshes, checks atomic.Int64
	front.Inject(func(request *proxy.Request) (fault proxy.Fault) {
		switch path := request.URL.Path; {
		case strings.HasSuffix(path, "/_refresh") && strings.Contains(path, index):
			refreshes.Add(1)
		case strings.HasSuffix(path, "/_recovery"):
			checks.Add(1)
		case request.Writes != nil && strings.Contains(path+request.Writes[0].Index, other):
			fault.Status = http.StatusServiceUnavailable
		}
		return fault
	})
	database.Exec(t, "UPDATE other SET n = 1")
	p.WaitFails("--index", index+","+other)

	t.Log("100 calls a second, each after a write, while the other index is stalled")
	calls, began := harness.Size(150, 3000), time.Now()
	var callers sync.WaitGroup
	atOnce := make(chan struct{}, 50)
	for id := 100; id < 100+calls && !t.Failed(); id++ {
		atOnce <- struct{}{}
		callers.Go(func() {
			defer func() { <-atOnce }()
			_, err := database.DB.Exec("INSERT INTO t VALUES (?, 0, 'mine')", id)
			assert.NoError(t, err)
			code, body := postStatus(http.DefaultClient, "http://"+p.Listen()+"/v1/wait?timeout="+harness.Patience.String()+"&index="+index, waitToken)
			if assert.Equal(t, http.StatusOK, code, body) {
				assert.True(t, isSearchable(p, index, id), "wait returned before the write of %d was searchable", id)
			}
		})
		time.Sleep(10 * time.Millisecond)
	}
	callers.Wait()
	allowed := 1 + int64(20*time.Since(began).Seconds())
	t.Logf("%d calls in %v: %d refreshes, %d checks", calls, time.Since(began), refreshes.Load(), checks.Load())
	assert.Positive(t, refreshes.Load())
	assert.LessOrEqual(t, refreshes.Load(), allowed)
	assert.LessOrEqual(t, checks.Load(), allowed+2, "two of them may be routine")

	unknown := p.Command("wait", "--index", index+"x")
	assert.Equal(t, 1, unknown.Code)
	harness.Mentions(t, unknown.Stderr, "no such index", index+"x")
	unusable := p.Command("wait", "--index", index, "--gtid", "not-a-set")
	assert.Equal(t, 1, unusable.Code)
	harness.Mentions(t, unusable.Stderr, "cannot wait for this GTID set")

	runDocumentedWaits(t, p, index)
	front.Inject(nil)
	p.RequireEqual()
}

// runDocumentedWaits runs each example of the guide after a write. The one in Go has to be compiled, so only a large run has it.
func runDocumentedWaits(t *testing.T, p *harness.Pipeline, index string) {
	t.Helper()
	const goMain = `package main
import ("context"; "fmt"; "io"; "net/http"; "net/url"; "os")
func main() { if err := awaitSearchable(context.Background(), "products"); err != nil { panic(err) } }
`
	local := strings.NewReplacer("127.0.0.1:8470", p.Listen(), "products", index, "5s", "9s")
	for i, example := range documented(t, "read-your-write.md", "From an application") {
		var command *exec.Cmd
		needs := map[string]string{"sh": "curl", "go": "go", "python": "python3"}[example.language]
		if _, err := exec.LookPath(needs); err != nil || needs == "go" && harness.Size(true, false) {
			t.Logf("the example in %s is not run", example.language)
			continue
		}
		switch example.language {
		case "sh":
			command = exec.CommandContext(t.Context(), "sh", "-c", local.Replace(example.text))
		case "go":
			command = exec.CommandContext(t.Context(), "go", "run", p.WriteFile("main.go", local.Replace(goMain+example.text)))
		default:
			command = exec.CommandContext(t.Context(), "python3", "-c", local.Replace(example.text+`await_searchable("products")`))
		}
		command.Env = append(command.Environ(), append(p.Env, "no_proxy=127.0.0.1")...)
		p.Database.Exec(t, "INSERT INTO t VALUES (?, 0, 'documented')", 50+i)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s: %s", example.language, output)
		assert.True(t, isSearchable(p, index, 50+i), example.language)
	}
}

// replicaWaitedForByGTID has only the three documented grants, so on MariaDB nothing but the set tells of the delay.
func replicaWaitedForByGTID(r *replicated) {
	variable, foreign := "gtid_executed", "0-1-1"
	if r.primary.IsMariaDB() {
		variable, foreign = "gtid_binlog_pos", "3e11fa47-71ca-11e1-9e33-c80aa9429562:1"
	}
	startEqual(r.Pipeline)
	harness.Mentions(r.t, r.Command("wait", "--gtid", foreign).Stderr, "are written as")

	blocker := r.replica.Open(r.Database.Name) // its one idle connection holds the lock until it is closed
	defer blocker.Close()
	_, err := blocker.Exec("LOCK TABLES t READ")
	harness.Must(r.t, err)
	r.Database.Exec(r.t, "UPDATE t SET note = 'awaited'")
	var gtids string
	harness.Must(r.t, r.primary.Root.QueryRow("SELECT @@global."+variable).Scan(&gtids))
	early := r.Command("wait", "--timeout", "1s", "--gtid", gtids)
	assert.Equal(r.t, 1, early.Code)
	harness.Mentions(r.t, early.Stderr, "has not executed all of the GTID set")

	time.AfterFunc(1500*time.Millisecond, func() { _ = blocker.Close() })
	r.Do("wait", "--timeout", harness.Patience.String(), "--gtid", gtids)
	for index := range r.Status().Indexes {
		assert.Equal(r.t, 20, r.Count(index, `{"match": {"note": "awaited"}}`))
	}
	r.RequireEqual()
}
