package examples

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

var documentCount = flag.Int("documents", 5000, "how many documents TestOneRowReadsOnlyItsDocuments adds to each example")

// rowsPerDocument limits the rows that a change may read for each document that it writes. No change writes more than
// five documents, and each table that grow.sql fills has at least 1,000 rows, so one scan breaks the limit.
const rowsPerDocument = 150

var changedTable = regexp.MustCompile("^(?:UPDATE|INSERT INTO|DELETE FROM) `?(\\w+)")

// TestOneRowReadsOnlyItsDocuments changes one row of each table in turn, and counts the rows that the server reads.
func TestOneRowReadsOnlyItsDocuments(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--performance-schema=ON"}})
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, e, server)
			tables, own := s.tables(), s.expected()
			s.grow(tables)
			front := s.ProxyTarget()
			s.Env = append(s.Env, "TAILRACE_TARGET="+front.URL)
			s.Start()
			s.Wait()
			others := map[string]bool{}
			for _, write := range front.Writes(s.index) {
				others[write.ID] = !write.Delete && own[write.ID] == nil
			}
			if count := s.Count(s.index, harness.MatchAll); count != len(own)+*documentCount {
				t.Fatalf("the index has %d documents, want %d", count, len(own)+*documentCount)
			}

			for _, statement := range s.statements("one_row.sql") {
				table := changedTable.FindStringSubmatch(statement)[1]
				tables = slices.DeleteFunc(tables, func(name string) bool { return name == table })
				earlier := len(front.Writes(s.index))
				rows := s.rowsReadFor(statement)
				written := map[string]bool{}
				for _, write := range front.Writes(s.index)[earlier:] {
					written[write.ID] = true
				}
				t.Logf("%4d rows read, %d documents written: %s", rows, len(written), statement)
				ids := slices.Sorted(maps.Keys(written))
				if len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { return others[id] }) {
					t.Errorf("%s: wrote %d documents, want only those that it affects: %v", statement, len(ids), ids[:min(len(ids), 10)])
				}
				if rows == 0 || rows > rowsPerDocument*len(ids) {
					t.Errorf("%s: read %d rows for %d documents", statement, rows, len(ids))
				}
			}
			if len(tables) > 0 {
				t.Errorf("one_row.sql changes no row of %v", tables)
			}
			s.requireRight("all changes")
		})
	}
}

func (s *site) tables() []string {
	s.t.Helper()
	rows, err := oracle.Select(s.session,
		"SELECT TABLE_NAME AS name FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE = 'BASE TABLE'",
		func(string) bool { return false })
	harness.Must(s.t, err)
	var names []string
	for _, row := range rows {
		names = append(names, fmt.Sprint(row["name"]))
	}
	return names
}

// grow adds the documents, and lets the optimizer know of them.
func (s *site) grow(tables []string) {
	s.t.Helper()
	s.exec("CREATE TEMPORARY TABLE numbers (i INT PRIMARY KEY, fifth INT)")
	s.exec("INSERT INTO numbers SELECT i + 999, (i + 999) DIV 5 * 5 FROM " + harness.Sequence(*documentCount))
	s.exec(read(s.t, "testdata", s.name, "grow.sql"))
	for _, table := range tables {
		s.exec("ANALYZE TABLE `" + table + "`")
	}
}

// rowsReadFor changes one row, and returns how many rows of the database Tailrace then reads until it has caught up.
func (s *site) rowsReadFor(statement string) int {
	s.t.Helper()
	// The statement reads rows too. Tailrace is frozen until those have been counted.
	s.Freeze()
	if count := s.exec(statement); count != 1 {
		s.t.Fatalf("%s changed %d rows, want 1", statement, count)
	}
	before := s.rowsRead()
	s.Thaw()
	s.Wait()
	return s.rowsRead() - before
}

func (s *site) rowsRead() (count int) {
	s.t.Helper()
	harness.Must(s.t, s.session.QueryRowContext(s.t.Context(),
		"SELECT SUM(COUNT_FETCH) FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = DATABASE()").Scan(&count))
	return count
}
