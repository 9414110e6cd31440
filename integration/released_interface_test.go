package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const interfaceFile = releaseDir + "interface.txt"

// TestReleasedInterfaceIsKept fails if this build lacks a command, flag, configuration key, route, metric or JSON field
// of release 51aad2c. Additions pass.
func TestReleasedInterfaceIsKept(t *testing.T) {
	t.Parallel()
	released, err := os.ReadFile(interfaceFile)
	require.NoError(t, err)
	current := listInterface(t)
	// The help leaves out the flags that a command does not use, so those are tested by giving them to it.
	unlisted := map[string][]string{}
	for line := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if slices.Contains(current, line) {
			continue
		}
		flagLine, isFlag := strings.CutPrefix(line, "flag ")
		if !isFlag {
			t.Errorf("the last release has this, and this build does not: %s", line)
			continue
		}
		command, flag, _ := strings.Cut(flagLine, " -")
		unlisted[command] = append(unlisted[command], "-"+flag+"=1")
	}
	require.NotZero(t, helpWithFlags(t, "tailrace check", "--no-such-flag=1").Code, "--help must not excuse an unknown flag")
	for command, flags := range unlisted {
		result := helpWithFlags(t, command, flags...)
		if result.Code != 0 {
			t.Errorf("%s refuses a flag that the last release accepts: %s", command, result.Output())
		}
	}
}

// helpWithFlags has a command such as "tailrace check" parse some flags without running.
func helpWithFlags(t *testing.T, command string, flags ...string) harness.Result {
	t.Helper()
	args := slices.Concat([]string{harness.Binary(t)}, strings.Fields(command)[1:], flags, []string{"--help"})
	return harness.Launch(t, t.TempDir(), nil, args...).Exit()
}

// An inventory collects the names that users of the binary depend on, as lines of text.
type inventory struct {
	t     *testing.T
	lines map[string]bool
	p     *harness.Pipeline
	index string
}

// listInterface runs the binary, and gives a sorted line for each name that it shows or takes.
func listInterface(t *testing.T) []string {
	t.Helper()
	v := &inventory{t: t, lines: map[string]bool{}}
	v.startPipeline()
	v.addCommand()
	v.addConfigurationKeys()
	v.addCommandOutput()
	v.addOperations()
	v.addBrokerRoutes()
	v.addMonitoring()
	return slices.Sorted(maps.Keys(v.lines))
}

func (v *inventory) add(words ...string) { v.lines[strings.Join(words, " ")] = true }

func (v *inventory) run(env []string, args ...string) harness.Result {
	v.t.Helper()
	return harness.Launch(v.t, v.t.TempDir(), env, append([]string{harness.Binary(v.t)}, args...)...).Exit()
}

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z-]+)`)
)

// addCommand reads the help of a command and of all commands under it.
func (v *inventory) addCommand(path ...string) {
	name := strings.Join(append([]string{"tailrace"}, path...), " ")
	v.add("command", name)
	_, help, _ := strings.Cut(v.run(nil, append(slices.Clone(path), "--help")...).Stdout, "\nUsage:")
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		v.add("flag", name, flag[2])
		if flag[1] != "" {
			v.add("flag", name, flag[1])
		}
	}
	for _, command := range helpCommand.FindAllStringSubmatch(help, -1) {
		v.addCommand(append(slices.Clone(path), command[1])...)
	}
}

// addConfigurationKeys puts an unknown key into each section of a file, since the error lists the known ones.
func (v *inventory) addConfigurationKeys() {
	for _, section := range []string{
		"", "source", "source.tls", "target", "target.tls", "target.aws", "tls", "consumer", "verify", "log",
		"queue", "queue.tls", "queue.kafka", "queue.kafka.tls", "queue.kafka.sasl", "indexes.name", "indexes.name.embed.name",
	} {
		file := map[string]any{
			"source":  map[string]any{"url": v.p.Database.URL()},
			"target":  map[string]any{"url": "https://" + v.p.Listen()},
			"indexes": map[string]any{"name": map[string]any{"table": "t"}},
		}
		if strings.HasPrefix(section, "queue.kafka.") {
			file["queue"] = map[string]any{"kafka": map[string]any{"brokers": v.p.Listen()}}
		}
		inner := file
		for key := range strings.FieldsFuncSeq(section, func(c rune) bool { return c == '.' }) {
			if inner[key] == nil {
				inner[key] = map[string]any{}
			}
			inner, _ = inner[key].(map[string]any)
		}
		inner["zzzzzzzzzzzz"] = true
		text, err := json.Marshal(file)
		require.NoError(v.t, err)
		refusal := v.run([]string{"TAILRACE_CONFIG_YAML=" + string(text)}, "check").Output()
		_, keys, listed := strings.Cut(refusal, "the keys here are ")
		require.True(v.t, listed, "the keys of %q are not listed in: %s", section, refusal)
		for key := range strings.SplitSeq(strings.TrimSpace(keys), ", ") {
			v.add("key", strings.TrimPrefix(section+"."+key, "."))
		}
	}
}

// startPipeline gives the index a parked document and a change from the binlog, so that replies have something to show.
func (v *inventory) startPipeline() {
	database := servers.MySQL(v.t).NewDatabase(v.t)
	database.Exec(v.t, "CREATE TABLE t (id INT PRIMARY KEY, n TEXT); INSERT INTO t VALUES (1, '1'), (2, 'no number')")
	v.p = harness.New(v.t, database)
	v.index = v.p.AddIndex("{table: t, mapping: {n: {type: integer}}}")
	v.p.Start()
	v.p.Wait()
	database.Exec(v.t, "UPDATE t SET n = CONCAT(n, '0')")
	v.p.RequireEqual("2")
}

// addJSON adds the path of each member in a series of JSON values.
func (v *inventory) addJSON(origin, text string) {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value any
		require.NoError(v.t, decoder.Decode(&value), "%s gave: %s", origin, text)
		v.addMembers(origin, "", value)
	}
}

func (v *inventory) addMembers(origin, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			inner := path + "." + strings.Replace(name, v.index, "NAME", 1)
			v.add("json", origin, inner)
			v.addMembers(origin, inner, member)
		}
	case []any:
		for _, element := range value {
			v.addMembers(origin, path+"[]", element)
		}
	}
}

func (v *inventory) addCommandOutput() {
	topic := topicOf(v.p, "t")
	for name, args := range map[string][]string{
		"version": nil, "check": nil, "status": nil, "wait": nil, "parked list": nil, "trace": {v.index, "2"},
		"queue topics": nil, "queue groups": nil, "queue query": {topic, "1"},
	} {
		v.command(name, args...)
	}
	v.command("parked retry")
	v.command("pause", "copy")
	v.command("resume", "copy")
	v.command("verify", v.index)
	v.command("resync", v.index)
	v.command("reindex", v.index)
}

func (v *inventory) command(name string, args ...string) {
	v.addJSON("tailrace "+name, v.p.Command(slices.Concat(strings.Fields(name), args, []string{"--json"})...).Stdout)
}

// call makes a request that must succeed. The route is listed without its query, and with ID for a member's number.
func (v *inventory) call(method, target, body string) string {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, "http://"+v.p.Listen()+target, strings.NewReader(body))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	require.Equal(v.t, http.StatusOK, response.StatusCode, "%s %s: %s", method, target, reply)
	route := method + " " + memberNumber.ReplaceAllString(request.URL.Path, "/ID")
	v.add("route", route)
	if strings.Contains(response.Header.Get("Content-Type"), "json") {
		v.addJSON(route, string(reply))
	}
	return string(reply)
}

var memberNumber = regexp.MustCompile(`/\d+`)

func (v *inventory) addOperations() {
	index := fmt.Sprintf(`{"index": %q`, v.index)
	v.call("POST", "/v1/verify", index+`, "repair": true, "rate": 1000}`)
	v.call("POST", "/v1/resync", index+`, "allow_deletes": true, "id": "first"}`)
	v.call("POST", "/v1/reindex", index+`, "prune": true, "rollback": false}`)
	v.call("POST", "/v1/parked/retry", index+`, "ids": ["2"]}`)
	v.call("POST", "/v1/wait", fmt.Sprintf(`{"timeout": %q, "strict": false}`, harness.Patience))
}

func (v *inventory) addBrokerRoutes() {
	const api = "/v1/queue/"
	v.call("POST", api+"topics", `{"topic": "news", "queues": 1}`)
	v.call("POST", api+"topics/grow", `{"topic": "news", "queues": 2}`)
	v.call("POST", api+"groups", `{"group": "audit", "topic": "news"}`)
	v.call("POST", api+"append", `{"messages": [{"topic": "news", "tag": "a", "properties": {"p": "1"}, "key": "k", "body": "b", "queue": 0}],
		"state": [{"key": "outside/k", "value": "v"}, {"key": "outside/gone", "delete": true}]}`)
	var joined struct{ Member uint64 }
	reply := v.call("POST", api+"members", `{"group": "audit", "topic": "news", "name": "m", "mode": "pop", "lease_ms": 120000, "tags": "a"}`)
	require.NoError(v.t, json.Unmarshal([]byte(reply), &joined))
	member := fmt.Sprint(api, "members/", joined.Member)
	v.call("POST", member+"/receive?wait=1m&limit=1", "")
	for _, target := range []string{
		"log", "topics", "groups", "offsets?group=audit&topic=news", "state?prefix=outside/", "state/version?prefix=outside/",
		"pull?topic=news&since=2020-01-01T00:00:00Z", "query?topic=news&key=k",
	} {
		v.call("GET", api+target, "")
	}
	v.call("POST", member+"/ack", `{"acks": [{"delivery": 1, "done": true}], "commit": true}`)
	v.call("DELETE", member, "")
	v.call("POST", api+"groups/reset", `{"group": "audit", "topic": "news", "to": "2020-01-01T00:00:00Z"}`)
	v.call("POST", api+"migrate", `{"topic": "news", "to": {}}`)
	v.call("DELETE", api+"groups?group=audit", "")
	v.call("DELETE", api+"topics?topic=news", "")
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (tailrace_\w+) (\w+)`)
	metricLine  = regexp.MustCompile(`(?m)^(tailrace_\w+)\{(.*)\}`)
	metricLabel = regexp.MustCompile(`(\w+)="`)
)

// addMonitoring holds a copy back first, since the fields and metrics of jobs exist only while there is one.
func (v *inventory) addMonitoring() {
	v.call("POST", "/v1/pause/copy", "")
	resync := harness.Launch(v.t, v.p.Dir, nil, harness.Binary(v.t), "resync", v.index)
	v.p.Eventually("the copy is listed", func() bool { return strings.Contains(v.p.Status().Text, `"kind": "copy"`) })
	for _, target := range []string{
		"/", "/healthz", "/readyz", "/v1/status", "/v1/history?range=15m", "/v1/queues?index=" + v.index,
		"/v1/parked?limit=10&index=" + v.index, "/v1/trace?id=2&index=" + v.index,
	} {
		v.call("GET", target, "")
	}
	metrics := v.call("GET", "/metrics", "")
	for _, family := range metricType.FindAllStringSubmatch(metrics, -1) {
		v.add("metric", family[1], family[2])
	}
	for _, series := range metricLine.FindAllStringSubmatch(metrics, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			v.add("label", series[1], label[1])
		}
	}
	v.call("POST", "/v1/resume/copy", "")
	resync.Exit()
}
