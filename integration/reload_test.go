package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func reload(p *harness.Pipeline) {
	p.WriteConfig()
	p.Do("reload")
}

func awaitLog(p *harness.Pipeline, process *harness.Process, text string) {
	p.Eventually("the log says "+text, func() bool { return strings.Contains(process.Log(), text) })
}

func TestReloadAppliesAWholeFileOrNothing(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	p.Set("token", "the-token")
	harness.CreateCounters(t, p.Database, "u", 100)
	named := p.AddIndex("{table: u, columns: [id, note]}")
	mysql, engine := p.ProxySource(), p.ProxyTarget()
	down := func(*proxy.Request) proxy.Fault { return proxy.Fault{Drop: true} }
	mysql.Down()
	p.Start()

	// A signal during the start waits for it.
	awaitLog(p, p.Process, "waiting for MySQL")
	taken := p.Search.NewIndexName(t)
	early := p.AddIndex("{table: t, where: id < 50, aliases: [" + taken + "_all]}")
	p.WriteConfig()
	p.HangUp()
	awaitLog(p, p.Process, "only the active source reloads")
	mysql.Up()
	awaitLog(p, p.Process, "reloaded the configuration")
	p.RequireEqual()
	assert.NotContains(t, p.Status().Text, "differs")
	code, _ := lagRequest(http.MethodPost, "http://"+p.Listen()+"/v1/reload")
	assert.Equal(t, http.StatusUnauthorized, code)

	// Each bad file also removes an index, which must not happen. Only the caller learns what the file says.
	require.Equal(t, p.RealIndex(early), p.RealIndex(taken+"_all"))
	p.Search.Do(t, http.MethodPut, "/"+taken, "")
	p.Set("indexes."+early, nil)
	for _, bad := range []struct {
		path  string
		value any
		words string
	}{
		{"indexes." + named + ".colums", "id", "colums"},
		{"queue.max_disk", "1GiB", "queue.max_disk"},
		{"indexes." + named + ".where", "nope > 0", "nope"},
		{"indexes." + named + ".settings", map[string]any{"no_such_setting": 1}, "no_such_setting"},
		{"indexes." + named + ".settings", map[string]any{"blocks.write": true}, "blocks.write"},
		{"indexes." + named + ".aliases", []string{taken}, "an index has that name"},
		{"indexes." + named + ".where", "note = = 'x' OR note <> 'private'", "private"},
		{"source.copy_rate", "private", "copy_rate"},
	} {
		p.Set(bad.path, bad.value)
		p.WriteConfig()
		refused := p.Command("reload")
		assert.Equal(t, 2, refused.Code, refused.Output())
		assert.Contains(t, refused.Stderr, bad.words)
		for _, route := range []string{"/v1/status", "/v1/events?index=" + named, "/metrics"} {
			_, body := lagRequest(http.MethodGet, "http://"+p.Listen()+route)
			assert.NotContains(t, body, "private", route)
		}
		p.Set(bad.path, nil)
	}
	p.WriteConfig()
	mysql.Down()
	assert.Equal(t, 1, p.Command("reload").Code, "the file is good, and cannot be tested")
	mysql.Up()
	engine.Inject(down)
	p.Set("indexes."+named+".settings.refresh_interval", "banana")
	p.WriteConfig()
	assert.Equal(t, 1, p.Command("reload").Code, "the engine cannot judge the rule")
	p.Set("indexes."+named+".settings", nil)
	engine.Inject(nil)
	p.Wait()
	p.Set("indexes."+named+".where", "still_nope")
	p.WriteConfig()
	p.HangUp()
	awaitLog(p, p.Process, "still_nope")
	harness.Mentions(t, p.Command("status").Stdout, "differs from what runs", "reload was refused", "tailrace.yaml:")
	assert.Contains(t, p.Status().Indexes, early)
	assert.Equal(t, 1, strings.Count(p.Log(), "replaced the stages"))

	// A stalled index does not stand in the way of a reload, and goes on with a corrected rule.
	p.SetIndex(named, "{table: u, columns: [id, note]}")
	p.Database.Exec(t, "ALTER TABLE u DROP note")
	p.AwaitState("stalled")
	p.RemoveIndex(early)
	engine.Inject(down) // no rule has to be tested
	reload(p)
	p.Kill()
	engine.Inject(nil)
	p.Start()
	p.Eventually("the removed index has left its alias", func() bool { return p.RealIndex(taken+"_all") == "" })
	assert.NotContains(t, p.Status().Indexes, early)
	assert.Equal(t, 49, p.Count(early, harness.MatchAll), "a removed index keeps its documents")
	p.SetIndex(named, "{table: u, columns: [id, n]}")
	reload(p)
	p.RequireEqual()

	// Pauses stay, and a call of wait goes on.
	for _, stage := range []string{"read", "commit", "index"} {
		p.Do("pause", stage)
	}
	p.Database.Exec(t, "UPDATE t SET n = 7 WHERE id = 1")
	waited := make(chan string, 1)
	go func() {
		code, body := lagRequest(http.MethodPost, "http://"+p.Listen()+"/v1/wait?timeout=55s", "Authorization", "Bearer the-token")
		waited <- fmt.Sprint(code, " ", body)
	}()
	p.AddIndex("{table: u}")
	reload(p)
	harness.Mentions(t, p.Command("plan").Stdout, "a copy has yet to finish")
	p.Do("resume", "commit")
	p.Do("resume", "index")
	p.WaitFails()
	require.Empty(t, waited)
	require.Zero(t, p.Count(index, `{"term": {"n": 7}}`))
	p.Do("resume", "read")
	require.Regexp(t, "^200 ", <-waited)
	require.Equal(t, 1, p.Count(index, `{"term": {"n": 7}}`))

	indexer := p.StartIndexer()
	awaitLog(p, indexer, "indexing for a broker")
	indexer.HangUp()
	awaitLog(p, indexer, "reloaded the configuration")
	indexer.Stop()
	p.RequireEqual()

	// A start stalls the index of a bad rule, and the status does not quote that either.
	p.Stop()
	p.Set("indexes."+named+".where", "n = = 1 OR n <> 'private'")
	p.Start()
	stalled := p.AwaitState("stalled").Text
	assert.Contains(t, stalled, "SQL syntax")
	assert.NotContains(t, stalled, "private")
}

func TestKafkaStandbyKeepsWhatWasReloaded(t *testing.T) {
	t.Parallel()
	first, removed := counters(t, servers.MySQL(t), 100)
	onKafka(first, servers.Kafka(t))
	second := first.Twin()
	first.Start()
	first.Wait()
	second.Start()
	awaitStandby(second)

	first.RemoveIndex(removed)
	added := first.AddIndex("{table: t, where: id < 50}")
	first.WriteConfig()
	second.Do("reload") // it passes the request on, and its own file stays as it was
	second.HangUp()
	awaitLog(second, second.Process, "reloaded the configuration")
	first.RequireEqual()

	takeOver(t, second, "SIGTERM", first.Stop)
	status := second.Status()
	assert.Contains(t, status.Indexes, added)
	assert.NotContains(t, status.Indexes, removed)
	assert.Contains(t, status.Text, "differs from what runs")
	assert.Equal(t, 19, second.Count(added, `{"term": {"n": 1}}`))
}

// resourcesOf gives the process's goroutines and open files.
func resourcesOf(t *testing.T, p *harness.Pipeline) (counts [2]int) {
	t.Helper()
	_, metrics := lagRequest(http.MethodGet, "http://"+p.Listen()+"/metrics")
	for i, name := range []string{"go_goroutines", "process_open_fds"} {
		found := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindStringSubmatch(metrics)
		require.NotNil(t, found, name)
		counts[i], _ = strconv.Atoi(found[1]) // it has only digits
	}
	return counts
}

// worstLagDuring searches for the probe's rows while work runs, and gives the longest that one was seen to be missing.
func worstLagDuring(probe *lagProbe, work func()) (worst time.Duration) {
	done := make(chan struct{})
	var searching sync.WaitGroup
	searching.Go(func() {
		for finished := false; !finished; {
			select {
			case <-done:
				finished = true
			case <-time.After(100 * time.Millisecond):
			}
			asked := time.Now()
			_, committed := probe.firstMissing()
			worst = max(worst, asked.Sub(committed))
		}
	})
	defer searching.Wait()
	defer close(done)
	work()
	return worst
}

func TestManyReloadsUnderWrites(t *testing.T) {
	t.Parallel()
	// Each round adds an index, changes one and removes it. The process is killed only in the first half, since a new
	// one would hide a leak.
	reloads, killEvery := harness.Size(6, 51), harness.Size(4, 5)
	database := servers.MySQL(t).NewDatabase(t)
	p := newLagProbe(t, database)
	// Only the full size has the machine to itself, so only it is timed.
	timed := harness.Size(false, true)
	if timed {
		p.Set("indexes."+p.index+".settings.refresh_interval", "200ms")
	}
	harness.CreateCounters(t, database, "churned", 200)
	changing := p.AddIndex("{table: churned}")
	startEqual(p.Pipeline)
	random := harness.Random(t)
	stopChurn, stopLoad := harness.Churn(t, database, "churned", random), p.load(database)

	var added string
	var worst time.Duration
	var before [2]int
	for i := range reloads {
		switch i % 3 {
		case 0: // the first shares the untouched index's topic
			added = p.AddIndex([]string{"{table: t}", "{table: churned, where: n < 2}"}[i/3%2])
		case 1: // in place, in a new index, and under another topic
			p.SetIndex(changing, fmt.Sprintf([]string{
				"{table: churned, exclude: [note], where: id > -%d}", "{table: churned, settings: {number_of_shards: 2}, where: id + %d > 0}",
			}[i/3%2], i))
		case 2:
			p.RemoveIndex(added)
		}
		if i < reloads/2 && i%killEvery == 1 {
			p.WriteConfig()
			p.HangUp()
			time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
			p.Kill()
			p.Start()
			p.Wait()
			continue
		}
		step := func() {
			reload(p.Pipeline)
			if i%3 == 2 {
				p.Wait()
			}
		}
		if timed {
			worst = max(worst, worstLagDuring(p, step))
		} else {
			step()
		}
		if i%3 == 2 && i >= reloads/2-2 && before == [2]int{} {
			before = resourcesOf(t, p.Pipeline)
		}
	}
	stopChurn()
	stopLoad()
	p.RequireEqual()

	var after [2]int
	defer func() { t.Logf("worst lag %v; goroutines and files: %v, then %v", worst, before, after) }()
	p.Eventually("goroutines and open files are back where they were", func() bool {
		after = resourcesOf(t, p.Pipeline)
		const idleConnections = 3 // each has a file and two goroutines
		return after[0] <= before[0]+2*idleConnections && after[1] <= before[1]+idleConnections
	})
	if timed {
		assert.Less(t, worst, 2*time.Second)
	}
	assert.Equal(t, 1, strings.Count(p.WholeLog(), `the copy is done  {"index": "`+p.RealIndex(p.index)), "the untouched index is copied once")
}
