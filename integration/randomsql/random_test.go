package randomsql

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
)

var (
	duration = flag.Duration("for", 30*time.Second, "how long TestRandomRules runs")
	onlyRule = flag.Int("rule", -1, "index only the rule with this number, to study a failure")
	patience = flag.Duration("patience", harness.Patience, "how long to wait for Tailrace in each round")
)

const (
	rulesPerSchema  = 24
	roundsPerSchema = 60
)

// TestRandomRules keeps random rules over random schemas equal to their own SQL, under random writes, DDL and kills.
func TestRandomRules(t *testing.T) {
	harness.Binary(t)
	deadline, isRepeat := time.Now().Add(*duration), os.Getenv(harness.EnvSeed) != ""
	var total tally
	for {
		t.Run("schema", func(t *testing.T) {
			r := startRun(t, &total)
			// The first rounds run whatever the time, so that a slow machine still tests something.
			for round := 1; round <= roundsPerSchema && (round <= 10 || isRepeat || time.Now().Before(deadline)); round++ {
				r.play()
				r.compare(round)
			}
		})
		if isRepeat || time.Now().After(deadline) {
			break
		}
	}
	t.Logf("%+v", total)
}

// A tally says how much a test has covered.
type tally struct {
	Schemas, Rules, Rounds, Kills, Alters, ReplacedViews int
	// Changes counts the times that a round changed the documents of a rule.
	Changes int
	// ServerBugs counts the rules for which the server gave two different results.
	ServerBugs int
}

// A run is a trial with a pipeline that has an index for each rule.
type run struct {
	*trial
	pipeline *harness.Pipeline
	indexes  []*index // those that have not failed
	total    *tally
}

type index struct {
	name      string
	rule      *Rule
	documents map[string]map[string]any // as of the last round
}

func startRun(t *testing.T, total *tally) *run {
	t.Helper()
	r := &run{trial: newTrial(t, harness.Random(t), rulesPerSchema), total: total}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the tables:\n%s", strings.Join(r.schema.Definitions(), ";\n"))
		}
	})
	harness.GrantShowView(t, r.database)
	r.pipeline = harness.New(t, r.database)
	// A spot check would repair a document that a change has missed.
	r.pipeline.Set("spot_check", false)
	prefix := r.pipeline.Search.NewIndexName(t)
	for number, rule := range r.rules {
		if *onlyRule < 0 || *onlyRule == number {
			name := fmt.Sprintf("%s_rule%02d", prefix, number)
			r.indexes = append(r.indexes, &index{name: name, rule: rule})
			r.pipeline.Set("indexes."+name, rule.Settings)
		}
	}
	total.Schemas++
	total.Rules += len(r.indexes)
	r.pipeline.Start()
	r.compare(0)
	return r
}

// play makes the changes of one round. Most rounds have one or two, since a later change could rebuild a document that an
// earlier one has missed. DDL and kills are rare for the same reason.
func (r *run) play() {
	r.total.Rounds++
	r.write(pick(r.dice, 1, 1, 1, 2, 2, 3, 8))
	switch roll := r.IntN(100); {
	case roll < 5:
		r.total.Kills++
		time.Sleep(time.Duration(r.IntN(60)) * time.Millisecond)
		r.pipeline.Kill()
		r.writer.Log = append(r.writer.Log, "-- kill -9")
		r.write(r.IntN(4))
		r.pipeline.Start()
		r.write(r.IntN(2))
	case roll < 8:
		r.total.Alters++
		harness.Must(r.t, r.writer.Alter())
		r.write(r.IntN(3))
	case roll < 10:
		r.replaceView()
		r.write(r.IntN(3))
	}
}

func (r *run) write(count int) {
	for range count {
		harness.Must(r.t, r.writer.Write())
	}
}

func (r *run) replaceView() {
	for _, number := range r.Perm(len(r.rules)) {
		if statements := r.schema.ReplaceView(r.rules[number]); statements != nil {
			r.total.ReplacedViews++
			harness.Must(r.t, r.writer.CreateViews(statements...))
			return
		}
	}
}

// compare waits, and compares each index with its rule's own result. It reports an index once, and goes on with the rest.
func (r *run) compare(round int) {
	r.wait(round)
	r.indexes = slices.DeleteFunc(r.indexes, func(x *index) bool {
		want := r.expected(x.rule)
		if round > 0 && !reflect.DeepEqual(want, x.documents) {
			r.total.Changes++
		}
		x.documents = want
		differences := r.differences(want, oracle.Index(r.pipeline.Search, x.name))
		switch {
		case len(differences) == 0:
		case r.serverContradictsItself(x.rule):
			r.total.ServerBugs++
			r.t.Logf("%s is compared no more, because the server's result depends on its plan:\n%s", x.name, r.describe(x.rule))
		default:
			r.report(round, x, fmt.Sprintf("%s\nparked: %.300v", strings.Join(differences, "\n"), r.pipeline.Parked()))
		}
		return len(differences) > 0
	})
	r.writer.Log = append(r.writer.Log, fmt.Sprint("-- compared after round ", round))
}

// wait reports each rule that Tailrace refuses, and starts it again without that rule.
func (r *run) wait(round int) {
	for {
		err := r.pipeline.Try("wait", "--timeout", patience.String())
		if err == nil {
			return
		}
		problem := r.pipeline.Log()
		if r.pipeline.Running() {
			problem = err.Error()
		}
		lines := strings.Split(strings.TrimSpace(problem), "\n")
		problem = strings.Join(lines[max(0, len(lines)-3):], "\n")
		blamed := problem + r.indexAtLine(problem)
		named := slices.IndexFunc(r.indexes, func(x *index) bool { return strings.Contains(blamed, x.name) })
		if named < 0 {
			r.t.Fatalf("round %d: %v\n%s", round, err, r.lastWrites())
		}
		r.report(round, r.indexes[named], problem)
		r.pipeline.Set("indexes."+r.indexes[named].name, nil)
		r.indexes = slices.Delete(r.indexes, named, named+1)
		r.pipeline.Kill()
		r.pipeline.Start()
	}
}

var (
	lineNumber = regexp.MustCompile(`tailrace\.yaml:(\d+):`)
	indexName  = regexp.MustCompile(`\w+_rule\d+`)
)

// indexAtLine returns the name of the index to which a message's line of the configuration belongs, if it gives a line.
func (r *run) indexAtLine(message string) string {
	match := lineNumber.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	number, err := strconv.Atoi(match[1])
	harness.Must(r.t, err)
	file, err := os.ReadFile(filepath.Join(r.pipeline.Dir, "tailrace.yaml"))
	harness.Must(r.t, err)
	names := indexName.FindAllString(strings.Join(strings.Split(string(file), "\n")[:number], "\n"), -1)
	if len(names) == 0 {
		return ""
	}
	return names[len(names)-1]
}

func (r *run) report(round int, x *index, problem string) {
	r.t.Errorf("%s, round %d:\n%s\nthe rule:\n%s\n%s", x.name, round, problem, r.describe(x.rule), r.lastWrites())
}

func (r *run) lastWrites() string {
	return "the last writes:\n" + strings.Join(r.writer.Log[max(0, len(r.writer.Log)-15):], ";\n")
}
