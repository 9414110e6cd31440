package integration

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

// A mode says where Tailrace is while a case makes its changes.
type mode string

const (
	live   mode = "live"   // running
	behind mode = "behind" // stopped, after it has copied the setup
	copied mode = "copied" // not yet started
)

func TestCases(t *testing.T) {
	t.Parallel()
	for _, metadata := range []string{"MINIMAL", "FULL"} {
		t.Run(metadata, func(t *testing.T) {
			t.Parallel()
			options := servers.MySQLOptions{ // MySQL 5.7 logs no metadata, and ignores the flag
				GTID: metadata == "FULL", Flags: []string{"--loose-binlog-row-metadata=" + metadata, "--default-time-zone=-03:30"},
			}
			server := servers.PrivateMySQL(t, options)
			modes := []mode{live, behind}
			if metadata == "FULL" { // a copy reads no row images, so one setting is enough for it
				modes = append(modes, copied)
			}
			for _, m := range modes {
				t.Run(string(m), func(t *testing.T) {
					t.Parallel()
					performAll(t, server, options, m)
				})
			}
		})
	}
}

func performAll(t *testing.T, common *servers.MySQLServer, options servers.MySQLOptions, m mode) {
	t.Helper()
	groups := map[string][]*faultCase{}
	for _, c := range loadCases(t, common) {
		switch kind, _, _ := strings.Cut(c.name, "."); {
		case c.alone:
			groups[c.name] = []*faultCase{c}
		case c.writes >= 0:
			groups["counted"] = append(groups["counted"], c)
		default:
			groups[kind] = append(groups[kind], c)
		}
	}
	for name, cases := range groups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, own := common, options
			// Another case's statement may rightly make the schema of every table pending, which would change a count.
			if cases[0].server != "" || name == "counted" && m == live {
				own.GTID = cases[0].server == "gtid"
				server = servers.PrivateMySQL(t, own)
			}
			perform(t, server, cases, func(t *testing.T, s *stage, c *faultCase) {
				t.Helper()
				(&actor{faultCase: c, t: t, stage: s, mode: m, lift: func() {}}).play()
			})
		})
	}
}

// An actor plays one case in one mode.
type actor struct {
	*faultCase
	t     *testing.T
	stage *stage
	mode  mode

	database *servers.Database
	session  *sql.Conn
	indexes  []string
	live     bool   // the case now runs as in the mode live
	lift     func() // ends the fault in force
	second   *harness.Pipeline
}

func (a *actor) play() {
	a.onStage(func(s *stage) { a.database = s.newDatabase() })
	a.session = openSession(a.t, a.database)
	a.take(a.setup)
	a.onStage(func(s *stage) {
		for _, rule := range a.rules {
			a.indexes = append(a.indexes, s.pipeline.AddIndexOf(a.database, rule))
		}
	})
	if a.refused != nil {
		a.onStage(func(s *stage) { s.pipeline.Refused(a.refused...) })
		return
	}
	if a.mode != copied {
		a.goLive()
		a.sync()
	}
	if a.mode == behind {
		a.ask(cueStop)
		a.live = false
	}
	before := len(a.stage.target.Writes(a.indexes[0]))
	a.take(a.changes)
	a.goLive()
	a.ask(cueSync)
	a.compare(a.parked)
	if cost := len(a.stage.target.Writes(a.indexes[0])) - before; a.mode == live && a.writes >= 0 && cost > a.writes {
		a.t.Errorf("the changes cost %d writes, want at most %d", cost, a.writes)
	}
	a.checkExpectations()
}

func openSession(t *testing.T, database *servers.Database) *sql.Conn {
	t.Helper()
	session, err := database.DB.Conn(t.Context())
	harness.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func (s step) execute(t *testing.T, session *sql.Conn, database string) {
	t.Helper()
	if _, err := session.ExecContext(t.Context(), s.sql(database)); err != nil {
		t.Fatalf("%s: %v", s.text, err)
	}
}

func (a *actor) take(steps []step) {
	for _, s := range steps {
		if s.directive == "" {
			s.execute(a.t, a.session, a.database.Name)
		} else {
			actions[s.directive](a, s.text)
		}
	}
}

func (a *actor) ask(c cue) { a.stage.ask(a.t, c, nil) }

func (a *actor) onStage(action func(*stage)) { a.stage.ask(a.t, cueNow, func() { action(a.stage) }) }

func (a *actor) goLive() {
	if !a.live {
		a.ask(cueStart)
		a.live = true
	}
}

func (a *actor) sync() {
	a.ask(cueSync)
	a.compare(nil)
}

func (a *actor) compare(wantParked []string) {
	var parked, reasons []string
	for _, entry := range a.stage.parked {
		if slices.Contains(a.indexes, entry.Index) {
			parked, reasons = append(parked, entry.ID), append(reasons, entry.Reason)
		}
	}
	if slices.Sort(parked); !slices.Equal(parked, wantParked) || slices.Contains(reasons, "") {
		a.t.Fatalf("parked: %q with the reasons %q, want %q", parked, reasons, wantParked)
	}
	for i, index := range a.indexes {
		differences, err := oracle.Diff(harness.SourceOf(a.t, a.database, a.rules[i]), a.stage.pipeline.Search, index, parked...)
		harness.Must(a.t, err)
		if len(differences) > 0 {
			a.t.Fatalf("%s differs from %s:\n%s", index, a.rules[i], strings.Join(differences, "\n"))
		}
	}
}

func (a *actor) checkExpectations() {
	documents, err := oracle.Collect(oracle.Index(a.stage.pipeline.Search, a.indexes[0]))
	harness.Must(a.t, err)
	a.checkLiterals(a.t, documents)
	a.checkSameBytes(documents)
	for query, want := range a.finds {
		var got int
		a.onStage(func(s *stage) { got = s.pipeline.Count(a.indexes[0], query) })
		if got != want {
			a.t.Errorf("%s finds %d documents, want %d", query, got, want)
		}
	}
	if a.second != nil {
		a.second.RequireEqual()
	}
}

func (c *faultCase) checkLiterals(t *testing.T, documents map[string]oracle.Document) {
	t.Helper()
	if ids := slices.Sorted(maps.Keys(documents)); c.ids != nil && !slices.Equal(ids, slices.Sorted(slices.Values(c.ids))) {
		t.Errorf("the ids are %q, want %q", ids, c.ids)
	}
	for id, literal := range c.docs {
		var fields oracle.Document
		harness.Must(t, json.Unmarshal([]byte(literal), &fields))
		for name, value := range fields {
			want, err := oracle.Canonical(value)
			harness.Must(t, err)
			if got, _ := oracle.Canonical(documents[id][name]); got != want {
				t.Errorf("%s has %s = %s, want %s", id, name, documents[id][name], value)
			}
		}
	}
}

// firstSeen holds each small case's documents from the first mode that finished it.
var firstSeen sync.Map

// checkSameBytes holds a copied row and a streamed row to the same spelling, not only the same value.
func (a *actor) checkSameBytes(documents map[string]oracle.Document) {
	const small = 100
	if len(documents) > small {
		return
	}
	stored, _ := firstSeen.LoadOrStore(a.name, documents)
	first, _ := stored.(map[string]oracle.Document)
	for id, fields := range first {
		for name, value := range fields {
			if got := documents[id][name]; !bytes.Equal(got, value) {
				a.t.Errorf("%s has %s = %.200s here, and %.200s in another mode", id, name, got, value)
			}
		}
	}
}

// TestOracleAgreesWithCases checks the oracle and the cases' literals against each other, without Tailrace.
func TestOracleAgreesWithCases(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{GTID: true})
	for _, c := range loadCases(t, server) {
		if c.refused != nil || c.server == "server" {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			database := server.NewDatabase(t)
			database.DB.SetMaxIdleConns(0)
			session := openSession(t, database)
			for _, s := range slices.Concat(c.setup, c.changes) {
				if s.directive == "" {
					s.execute(t, session, database.Name)
				}
			}
			documents, err := oracle.Collect(harness.SourceOf(t, database, c.rules[0]).Rows)
			harness.Must(t, err)
			maps.DeleteFunc(documents, func(id string, _ oracle.Document) bool { return slices.Contains(c.parked, id) })
			c.checkLiterals(t, documents)
		})
	}
}
