package statement

import (
	"database/sql"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
	"tailrace/internal/schema"
)

// TestLoggedText classifies what a real server logs, and holds each answer against what SELECT shows to have changed.
func TestLoggedText(t *testing.T) {
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--local-infile=1"}})
	database := server.NewDatabase(t)
	database.DB.SetMaxOpenConns(1) // the script sets session variables
	mysql.RegisterReaderHandler("ids", func() io.Reader { return strings.NewReader("70\n71\n") })
	script, err := os.ReadFile("testdata/logged.txt")
	require.NoError(t, err)
	own, other := "[mysql] ", "[mariadb] "
	if server.IsMariaDB() {
		own, other = other, own
	}
	ownVersion, otherVersion := "[not 5.7] ", "[5.7] "
	if server.IsMySQL57() {
		ownVersion, otherVersion = otherVersion, ownVersion
	}
	names := strings.NewReplacer(" DB", " "+database.Name, ":DB", ":"+database.Name, "'DB'", "'"+database.Name+"'", "HEX", fmt.Sprintf("%x", database.Name))
	for line := range strings.Lines(names.Replace(string(script))) {
		line = strings.TrimPrefix(strings.TrimPrefix(line, own), ownVersion)
		if line[0] == '#' || strings.HasPrefix(line, other) || strings.HasPrefix(line, otherVersion) {
			continue
		}
		text, want, checked := strings.Cut(strings.TrimSpace(line), " => ")
		mode := query(t, database.DB, "SELECT @@sql_mode")[0][0]
		session := Session{database.Name, strings.Contains(mode, "ANSI_QUOTES"), strings.Contains(mode, "NO_BACKSLASH_ESCAPES")}
		logs := query(t, server.Root, "SHOW BINARY LOGS")
		head, before := logs[len(logs)-1], snapshot(t, server.Root, database.Name)
		database.Exec(t, text)
		if !checked {
			continue
		}
		var got []string
		for _, logged := range loggedSince(t, server.Root, head[0], head[1]) {
			if s := Classify([]byte(logged), session); s.Kind != Begin && s.Kind != Commit && !strings.HasPrefix(logged, "XA PREPARE") {
				got = append(got, describe(s, database.Name))
				assertCovers(t, s, before, snapshot(t, server.Root, database.Name), logged)
			}
		}
		if server.IsMariaDB() { // it has no query event for XA START, and logs nothing if the table exists
			want = strings.TrimPrefix(strings.TrimPrefix(want, names.Replace("XAStart HEX,62,7 | ")), "DDL ifnotexists t!")
		}
		assert.Equal(t, want, strings.Join(got, " | "), text)
	}
}

func loggedSince(t *testing.T, db *sql.DB, file, position string) []string {
	var statements []string
	for _, event := range query(t, db, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %s", file, position)) {
		if kind, text := event[2], event[5]; kind == "Query" || kind == "Execute_load_query" {
			if strings.HasPrefix(text, "use `") {
				_, text, _ = strings.Cut(text, "`; ")
			}
			statements = append(statements, text)
		}
	}
	return statements
}

type tableState struct {
	layout [][]string
	values map[string][][]string // by column
}

func snapshot(t *testing.T, db *sql.DB, database string) map[schema.Name]tableState {
	states := map[schema.Name]tableState{}
	for _, table := range query(t, db, "SELECT table_name FROM information_schema.tables WHERE table_type <> 'VIEW' AND table_schema = ?", database) {
		name := schema.Name{Database: database, Table: table[0]}
		state := tableState{values: map[string][][]string{}}
		for _, column := range query(t, db, "SHOW FULL COLUMNS FROM "+name.SQL()) {
			state.layout = append(state.layout, column[:4])
			state.values[column[0]] = query(t, db, "SELECT "+schema.Quote(column[0])+" FROM "+name.SQL()+" ORDER BY 1")
		}
		for _, key := range query(t, db, "SHOW INDEX FROM "+name.SQL()+" WHERE Non_unique = 0") {
			state.layout = append(state.layout, key[2:5])
		}
		states[name] = state
	}
	return states
}

// assertCovers fails if something changed that the statement's classification does not admit.
func assertCovers(t *testing.T, s Statement, before, after map[schema.Name]tableState, logged string) {
	if s.Indirect || s.Databases != nil || s.XID != "" {
		return
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for name := range all {
		touch := Touch{SameLayout: true}
		if at := slices.IndexFunc(s.Tables, func(touch Touch) bool { return touch.Name == name }); at >= 0 {
			touch = s.Tables[at]
		}
		if touch.SameLayout {
			assert.Equal(t, before[name], after[name], "%s after %s", name, logged)
		}
		for column := range all[name].values {
			if !touch.Rows && !slices.Contains(slices.Concat(touch.Replaced, touch.Modified), column) && !slices.Contains(touch.Modified, "*") {
				assert.Equal(t, before[name].values[column], after[name].values[column], "%s.%s after %s", name, column, logged)
			}
		}
	}
}

func query(t *testing.T, db *sql.DB, text string, args ...any) [][]string {
	rows, err := db.Query(text, args...)
	require.NoError(t, err, text)
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	require.NoError(t, err)
	var table [][]string
	for rows.Next() {
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		require.NoError(t, rows.Scan(cells...))
		var row []string
		for _, cell := range cells {
			text, _ := cell.(*sql.NullString)
			row = append(row, text.String)
		}
		table = append(table, row)
	}
	require.NoError(t, rows.Err())
	return table
}
