package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// A printedPlan is the output of `plan --json`.
type printedPlan struct {
	Indexes []struct {
		Index, Action, Reason string
		Rows                  int
		Problem               bool
	}
	Restart []string
	Running bool
	Note    string
}

func (p printedPlan) actions() map[string]string {
	actions := map[string]string{}
	for _, step := range p.Indexes {
		actions[step.Index] = step.Action
	}
	return actions
}

// planOf writes the configuration, and gives its plan and the exit status.
func planOf(t *testing.T, p *harness.Pipeline, args ...string) (plan printedPlan, status int) {
	t.Helper()
	result := p.Standalone(append([]string{"plan", "--json"}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &plan), result.Output())
	assert.NotContains(t, result.Output(), p.Database.Password)
	return plan, result.Code
}

// An indexSnapshot is what shows from outside which action an index has had.
type indexSnapshot struct {
	physical, settings string
	aliases            []string
	writes             int
}

func snapshotOf(t *testing.T, p *harness.Pipeline, front *proxy.Search, name string) (s indexSnapshot) {
	t.Helper()
	var found map[string]struct {
		Aliases  map[string]any
		Settings json.RawMessage
	}
	harness.Must(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+name+"?ignore_unavailable=true", ""), &found))
	for physical, index := range found {
		s = indexSnapshot{physical: physical, settings: string(index.Settings), writes: len(front.Writes(name))}
		for alias := range index.Aliases {
			s.aliases = append(s.aliases, alias)
		}
		slices.Sort(s.aliases)
	}
	return s
}

// requirePlanComesTrue applies the configuration, and compares what has happened to each index with the plan.
func requirePlanComesTrue(t *testing.T, p *harness.Pipeline, front *proxy.Search, plan printedPlan, apply func()) {
	t.Helper()
	before := map[string]indexSnapshot{}
	for _, step := range plan.Indexes {
		before[step.Index] = snapshotOf(t, p, front, step.Index)
	}
	apply()
	p.Wait()
	status := p.Status()
	for _, step := range plan.Indexes {
		was, is := before[step.Index], snapshotOf(t, p, front, step.Index)
		happened := "none"
		switch _, configured := status.Indexes[step.Index]; {
		case !configured:
			happened = "remove"
		case was.physical == "":
			happened = "create"
		case was.physical != is.physical:
			happened = "reindex"
		case was.writes != is.writes:
			happened = "copy"
		case was.settings != is.settings || !slices.Equal(was.aliases, is.aliases):
			happened = "settings"
		}
		assert.Equal(t, step.Action, happened, "%s: %s", step.Index, step.Reason)
		assert.Equal(t, step.Rows, is.writes-was.writes, step.Index)
	}
}

func TestPlanSaysWhatThenHappens(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 30)
	p := harness.New(t, database)
	front, prefix := p.ProxyTarget(), p.Search.NewIndexName(t)+"_"
	p.Set("token", "a-token-that-stays-here")
	p.Set("spot_check", false)
	type change struct {
		key, action string
		from, to    any
	}
	changes := map[string]change{
		"same":    {"adopt", "none", false, true},
		"tuned":   {"settings", "settings", map[string]any{"refresh_interval": "2s"}, map[string]any{"index.number_of_replicas": 0, "max_result_window": 20_000}},
		"sharded": {"settings.number_of_shards", "reindex", 1, 2},
		"narrow":  {"columns", "copy", []string{"id", "n"}, []string{"id"}},
		"aliased": {"aliases", "settings", []string{prefix + "before"}, []string{prefix + "after"}},
		"routed":  {"routing", "reindex", nil, "note"},
		"retyped": {"fields.x", "reindex", "n + 1", "CONCAT(note, '!')"},
	}
	want := map[string]string{prefix + "new": "create", prefix + "old": "remove"}
	p.Set("indexes."+prefix+"old", map[string]any{"table": "t", "aliases": []string{prefix + "all"}})
	for name, c := range changes {
		p.Set("indexes."+prefix+name+".table", "t")
		p.Set("indexes."+prefix+name+"."+c.key, c.from)
		want[prefix+name] = c.action
	}

	t.Log("before the first start")
	plan, _ := planOf(t, p)
	assert.False(t, plan.Running)
	harness.Mentions(t, plan.Note, "No Tailrace runs", "a first start")
	assert.NoDirExists(t, p.DataDir())
	requirePlanComesTrue(t, p, front, plan, func() { p.Start() })

	t.Log("another file, while it runs")
	for name, c := range changes {
		p.Set("indexes."+prefix+name+"."+c.key, c.to)
	}
	p.Set("indexes."+prefix+"old", nil)
	p.Set("indexes."+prefix+"new", map[string]any{"table": "t", "aliases": []string{prefix + "all"}})
	p.Search.Do(t, http.MethodPut, "/"+p.RealIndex(prefix+"old")+"/_alias/"+prefix+"mine", "")
	p.Set("indexes."+prefix+"{database}.table", database.Name+"*.t")
	want[prefix+database.Name] = "create"
	next := p.WriteFile("next.yaml", p.ConfigText()+"queue: {flush: sync}\n")
	front.Inject(func(request *proxy.Request) (fault proxy.Fault) {
		assert.NotContains(t, []string{http.MethodPut, http.MethodDelete}, request.Method, "plan has changed %s", request.URL.Path)
		return fault
	})
	harness.Mentions(t, p.Command("plan", "--config", next).Stdout,
		"index.number_of_shards has changed", "the type of x has changed", "columns has changed", "need a restart: queue.flush.",
		"as they are; it loses the alias "+prefix+"all")
	plan, status := planOf(t, p)
	front.Inject(nil)
	assert.Equal(t, []any{0, true, want, []string{}}, []any{status, plan.Running, plan.actions(), plan.Restart})
	requirePlanComesTrue(t, p, front, plan, func() { p.Do("reload") })
	assert.Equal(t, [2]string{"", "0"}, loadSettings(t, p, prefix+"tuned"), "a setting that is taken out is reset")
	assert.Equal(t, p.RealIndex(prefix+"new"), p.RealIndex(prefix+"all"), "a removed index leaves the aliases that its rule gave it")
	assert.Equal(t, []int{30, 30}, []int{p.Count(prefix+"old", harness.MatchAll), p.Count(prefix+"mine", harness.MatchAll)})

	t.Log("what the running process tells holds no secret")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.Listen()+"/v1/plan/baseline", nil)
	harness.Must(t, err)
	var told [2]json.RawMessage
	for i := range told {
		response, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		harness.Must(t, json.NewDecoder(response.Body).Decode(&told[i]))
		harness.Must(t, response.Body.Close())
		request.Header.Set("Authorization", "Bearer a-token-that-stays-here")
	}
	assert.NotContains(t, string(told[0]), prefix, "it needs the token")
	assert.Contains(t, string(told[1]), prefix)
	assert.NotRegexp(t, `seal_key|a-token|`+database.Password, string(told[1]))

	t.Log("a rule that does not fit")
	p.Set("indexes."+prefix+"narrow.columns", []string{"id", "nope"})
	p.Set("indexes."+prefix+"narrow.embed.inferred.table", "t") // a join that is left out is no reason to give up on all rules
	p.Set("indexes."+prefix+"tuned.settings.refresh_interval", "soon")
	result := p.Standalone("plan")
	assert.Equal(t, 1, result.Code)
	harness.Mentions(t, result.Stdout, "the rule cannot be used", "the engine refuses its mapping or settings", "nothing has changed")
	assert.Equal(t, 2, p.Command("reload").Code)

	t.Log("while nothing runs")
	p.Stop()
	p.Set("indexes."+prefix+"narrow", map[string]any{"table": "t", "columns": []string{"id", "note"}})
	p.Set("indexes."+prefix+"tuned.settings", nil)
	p.Set("indexes."+prefix+"{database}.origin.database", "tenant")
	p.Set("indexes."+prefix+"sharded.settings", nil)
	plan, _ = planOf(t, p)
	harness.Mentions(t, plan.Note, "what each index records")
	assert.Subset(t, plan.actions(), map[string]string{prefix + "narrow": "copy", prefix + "tuned": "settings", prefix + "sharded": "reindex", prefix + "same": "none"})
	requirePlanComesTrue(t, p, front, plan, func() { p.Start() })
}

func TestSettingsChangeInPlaceDuringAFirstLoad(t *testing.T) {
	t.Parallel()
	p, index := newLargeLoad(t, "{table: t, settings: {number_of_replicas: 2, refresh_interval: 700ms}}")
	window := func() string {
		return string(p.Search.Do(t, http.MethodGet, "/"+index+"/_settings/index.max_result_window", ""))
	}
	p.Set("source.copy_rate", 100)
	p.Start()
	p.Eventually("refreshes and replicas are off", func() bool { return loadSettings(t, p, index) == [2]string{"-1", "0"} })
	physical := p.RealIndex(index)

	p.Kill()
	p.Set("indexes."+index+".settings", map[string]any{"number_of_replicas": 3, "max_result_window": 12345})
	p.Start()
	p.Eventually("the setting that the load does not use has changed", func() bool { return strings.Contains(window(), "12345") })
	assert.Equal(t, [2]string{"-1", "0"}, loadSettings(t, p, index))

	t.Log("the load ends with the new ones, even after a lost data directory")
	p.Kill()
	harness.Must(t, os.RemoveAll(p.DataDir()))
	p.Set("source.copy_rate", 1_000_000)
	p.Start()
	p.Wait()
	assert.Equal(t, [2]string{"", "3"}, loadSettings(t, p, index))
	assert.Contains(t, window(), "12345")

	t.Log("a value that the engine refuses stops nothing")
	p.Stop()
	p.Set("indexes."+index+".settings.refresh_interval", "soon")
	p.Start()
	p.Database.Exec(t, "UPDATE t SET n = 1 WHERE id = 1")
	p.RequireEqual()
	harness.Mentions(t, p.Status().Text, "refuses the change of index.refresh_interval", "soon")
	assert.Equal(t, physical, p.RealIndex(index))
}
