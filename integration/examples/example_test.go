package examples

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// An example says how to read the result of its expected.sql.
type example struct {
	name      string
	id        []string
	json      []string // the columns that hold JSON
	unordered []string
}

var examples = []example{
	{name: "wordpress", id: []string{"id"}, json: []string{"meta", "categories", "latest_reviews"}},
	{
		name: "gitea", id: []string{"id"}, unordered: []string{"assignee_ids"},
		json: []string{"assignee_ids", "labels", "latest_comments", "is_closed", "is_public", "no_label"},
	},
	{name: "magento", id: []string{"entity_id"}, json: []string{"filters", "category_ids"}},
	{name: "shopware", id: []string{"id", "version_id"}, json: []string{"options"}},
}

// A site is an example in a database of its own, with a pipeline that has not started yet.
type site struct {
	example
	*harness.Pipeline
	t       *testing.T
	session *sql.Conn // keeps the variables that data.sql sets
	index   string
	query   string
}

func newSite(t *testing.T, e example, server *servers.MySQLServer) *site {
	t.Helper()
	if server.IsMySQL57() {
		t.Skip("the examples, or the queries that check them, use WITH RECURSIVE and the JSON aggregates")
	}
	dir, err := filepath.Abs(filepath.Join("..", "..", "docs", "examples", e.name))
	harness.Must(t, err)
	database := server.NewDatabase(t)
	s := &site{example: e, Pipeline: harness.New(t, database), t: t, session: harness.Session(t, database)}
	harness.GrantShowView(t, database)
	s.exec(read(t, dir, "schema.sql"))
	s.exec(read(t, dir, "data.sql"))

	var file struct {
		Indexes map[string]struct {
			SQL, Where string
			Fields     map[string]string
		}
	}
	harness.Must(t, yaml.Unmarshal([]byte(read(t, dir, "tailrace.yaml")), &file))
	prefix := s.Search.NewIndexName(t) + "_"
	for name, rule := range file.Indexes {
		s.index = prefix + name
		s.query = strings.NewReplacer("{sql}", rule.SQL, "{where}", rule.Where).Replace(read(t, "testdata", e.name, "expected.sql"))
		for field, expression := range rule.Fields {
			s.query = strings.ReplaceAll(s.query, "{"+field+"}", expression)
		}
	}
	// Spot checks are off, because they would repair a missed change, and read rows of their own.
	s.Env = []string{
		"TAILRACE_CONFIG=" + filepath.Join(dir, "tailrace.yaml"), "TAILRACE_PREFIX=" + prefix, "TAILRACE_SPOT_CHECK=false",
		"TAILRACE_LISTEN=" + s.Listen(), "TAILRACE_DATA_DIR=" + s.DataDir(), "MYSQL_URL=" + database.URL(), "SEARCH_URL=" + s.Search.URL,
	}
	return s
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(text)
}

// statements returns those of one of the example's files under testdata.
func (s *site) statements(file string) []string {
	return strings.Split(strings.TrimSuffix(read(s.t, "testdata", s.name, file), ";\n"), ";\n")
}

// exec returns the number of rows that were changed.
func (s *site) exec(statements string) int64 {
	s.t.Helper()
	result, err := s.session.ExecContext(s.t.Context(), statements)
	if err != nil {
		s.t.Fatalf("%.200s: %v", statements, err)
	}
	count, err := result.RowsAffected()
	harness.Must(s.t, err)
	return count
}

// expected returns the documents that the index must hold now, by id.
func (s *site) expected() map[string]map[string]any {
	s.t.Helper()
	rows, err := oracle.Select(s.session, s.query, func(column string) bool { return slices.Contains(s.json, column) })
	harness.Must(s.t, err)
	documents := map[string]map[string]any{}
	for _, row := range rows {
		var parts []string
		for _, column := range s.id {
			parts = append(parts, fmt.Sprint(row[column]))
		}
		documents[strings.Join(parts, ":")] = row
	}
	return documents
}

// requireRight waits, and compares the index with the expected documents, which it returns.
func (s *site) requireRight(after string) map[string]map[string]any {
	s.t.Helper()
	s.Wait()
	want, isUnordered := s.expected(), func(field string) bool { return slices.Contains(s.unordered, field) }
	differences, err := oracle.DiffStreams(
		oracle.Sorted(oracle.Documents(want), isUnordered), oracle.Sorted(oracle.Index(s.Search, s.index), isUnordered))
	harness.Must(s.t, err)
	if len(differences) > 0 {
		s.t.Fatalf("after %s:\n%s\nparked: %.300v", after, strings.Join(differences, "\n"), s.Parked())
	}
	return want
}
