package randomsql

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A trial is one random schema in a database of its own, with rules over it.
type trial struct {
	dice
	t        *testing.T
	database *servers.Database
	schema   *Schema
	writer   *Writer
	rules    []*Rule
	// Both sessions run the rules' SQL. The second has the optimizer's boldest rewrites turned off.
	reader, cautiousReader *sql.Conn
}

func newTrial(t *testing.T, random *rand.Rand, ruleCount int) *trial {
	t.Helper()
	server := servers.MySQL(t)
	x := &trial{dice: dice{random}, t: t, database: server.NewDatabase(t), schema: NewSchema(random, server.IsMariaDB(), server.IsMySQL57())}
	x.reader, x.cautiousReader = harness.Session(t, x.database), harness.Session(t, x.database)
	_, err := x.cautiousReader.ExecContext(t.Context(), "SET optimizer_switch = 'semijoin=off,materialization=off,derived_merge=off'")
	harness.Must(t, err)
	x.writer, err = x.schema.NewWriter(harness.Session(t, x.database))
	harness.Must(t, err)
	for tries := 0; len(x.rules) < ruleCount; tries++ {
		if tries > 20*ruleCount {
			t.Fatalf("only %d of %d rules have documents", len(x.rules), tries)
		}
		rule := x.schema.NewRule()
		harness.Must(t, x.writer.Exec(rule.Setup...))
		// MariaDB refuses some aggregates of a subquery that reads a grouped CTE, though they are valid.
		if _, err := rule.Expected(x.reader); server.IsMariaDB() && err != nil && strings.Contains(err.Error(), "Invalid use of group function") {
			continue
		}
		// A rule with hardly any documents would be right whatever Tailrace did.
		if len(x.expected(rule)) >= 3 {
			x.rules = append(x.rules, rule)
		}
	}
	x.writer.Log = nil
	return x
}

// expected returns nil if the server repeats a row, which the generated SQL never asks for.
func (x *trial) expected(rule *Rule) map[string]map[string]any {
	x.t.Helper()
	return x.expectedBy(x.reader, rule)
}

func (x *trial) expectedBy(reader *sql.Conn, rule *Rule) map[string]map[string]any {
	x.t.Helper()
	documents, err := rule.Expected(reader)
	if errors.Is(err, errRepeatedRow) && reader == x.reader {
		x.expectedBy(x.cautiousReader, rule)
		return nil
	}
	if err != nil {
		x.t.Fatalf("the server cannot run the generated SQL: %v\n%s", err, x.describe(rule))
	}
	return documents
}

// serverContradictsItself reports whether the rule's result depends on the server's plan. MySQL and MariaDB have such
// bugs, and then there is no right result to compare with.
func (x *trial) serverContradictsItself(rule *Rule) bool {
	x.t.Helper()
	usual, cautious := x.expected(rule), x.expectedBy(x.cautiousReader, rule)
	return len(x.differences(usual, oracle.Documents(cautious))) > 0
}

func (x *trial) differences(want map[string]map[string]any, got oracle.Stream) []string {
	x.t.Helper()
	differences, err := oracle.DiffStreams(oracle.Sorted(oracle.Documents(want), isUnordered), oracle.Sorted(got, isUnordered))
	harness.Must(x.t, err)
	return differences
}

// describe prints a rule and its views.
func (x *trial) describe(rule *Rule) string {
	settings, err := yaml.Marshal(rule.Settings)
	harness.Must(x.t, err)
	return fmt.Sprintf("%s%s", settings, strings.Join(rule.Setup, ";\n"))
}
