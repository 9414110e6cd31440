package integration

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

// envJoinPairs is "all" to join every pair of column types, or two types with " = " between them to join only those.
const envJoinPairs = "TAILRACE_TEST_JOIN_PAIRS"

// Values are stored outside strict mode, so each column makes of them what it can.
var (
	joinNumbers = strings.Fields(`0 1 2 3 5 -1 1.5 0.1 1.004 49 2005 16777217 9007199254740992 9007199254740993 18446744073709551615 20240102 30405`)
	joinDates   = []string{
		"'2024-01-02'", "'2024-01-02 03:04:05'", "'2024-01-02 03:04:05.6'", "'2024-01-02 23:59:59.7'", "'2024-01-03'", "'0000-00-00'", "'03:04:05'", "'00:00:00'",
	}
	joinWords = []string{
		"'new'", "'NEW'", "'new '", `'new\0'`, "'paid'", "'new,paid'", "'Muller'", "'Müller'", "'Mueller'", "'ß'", "'ss'", "'s'", "'😀'", "'😎'", "'?'", "'Ω'", "''", "' '",
	}
	joinNumerals = []string{"'1'", "'1.0'", "'01'", "' 1'", "'1abc'", "'2'", "'1.5'", "'1e400'", "'9007199254740993'", "'20240102'", "'2024-1-2'", "'2005'"}
	joinTexts    = slices.Concat(joinWords, joinNumerals, joinDates[:3], joinDates[5:7], []string{joinUUID, strings.ToUpper(joinUUID)})
	joinJSON     = []string{"'1'", "'1.0'", "'1.5'", `'"new"'`, `'"1"'`, `'"2024-01-02"'`, "'[1]'", "'true'", "'null'"}
)

const joinUUID = "'123e4567-e89b-12d3-a456-426614174000'"

type joinType struct {
	sql    string
	values []string
}

func joinTypes(server *servers.MySQLServer) (types []joinType) {
	add := func(values []string, names ...string) {
		for _, name := range names {
			types = append(types, joinType{name, values})
		}
	}
	add(joinNumbers, "INT", "BIGINT", "BIGINT UNSIGNED", "DECIMAL(20,0)", "DECIMAL(24,3)", "FLOAT", "FLOAT(9,2)", "DOUBLE", "BIT(8)", "BIT(64)", "YEAR")
	add(joinDates, "DATE", "DATETIME", "DATETIME(3)", "TIMESTAMP(1)", "TIME", "TIME(2)")
	add(joinJSON, "JSON")
	add(joinTexts, "BINARY(4)", "VARBINARY(40)", "CHAR(40)", "TEXT", "CHAR(40) COLLATE latin1_bin",
		"ENUM('new','paid','Müller','2','1','2024-01-02')", "ENUM('paid','','NEW','Muller','ß') CHARSET latin1", "SET('new','paid','1','Müller')")
	collations := strings.Fields(`ascii_general_ci latin1_swedish_ci latin1_german2_ci utf8mb3_general_ci utf8mb3_bin
		utf8mb4_general_ci utf8mb4_unicode_ci utf8mb4_bin utf16_general_ci utf16_bin`)
	if server.IsMariaDB() {
		collations = append(collations, "utf8mb4_nopad_bin", "utf8mb4_uca1400_ai_ci")
		add([]string{joinUUID, "'00000000-0000-0000-0000-000000000000'"}, "UUID")
	} else if server.IsMySQL8() {
		collations = append(collations, "utf8mb4_0900_ai_ci", "utf8mb4_0900_as_cs", "utf8mb4_0900_bin")
	}
	for _, collation := range collations {
		add(joinTexts, "VARCHAR(40) COLLATE "+collation)
	}
	return types
}

// A joinPair is two tables, of which the upper one embeds the lower by a comparison of their columns k.
type joinPair struct {
	upper, lower joinType
	number       int
	shape        joinShape
	indexed      [2]bool
	index        string
}

func (p *joinPair) String() string {
	return fmt.Sprintf("%s = %s (%s, indexed %v)", p.upper.sql, p.lower.sql, p.shape.name, p.indexed)
}

// A joinShape is a place in a rule where the comparison can stand. The table "ids" has a row for each upper row.
type joinShape struct{ name, rule, on string }

var joinShapes = []joinShape{
	{"plain", "{table: UPPER, columns: [id], embed: {found: {table: LOWER, join: LOWER.k = UPPER.k, many: true, value: label}}}", "l.k = u.k"},
	{"composite", "{table: UPPER, columns: [id], embed: {found: {table: LOWER, join: LOWER.part = UPPER.part AND LOWER.k = UPPER.k, many: true, value: label}}}",
		"l.part = u.part AND l.k = u.k"},
	{"through", "{table: ids, embed: {found: {table: LOWER, through: UPPER, join: UPPER.id = ids.id AND LOWER.k = UPPER.k, many: true, value: label}}}", "l.k = u.k"},
	{"nested", "{table: ids, embed: {inner: {table: UPPER, join: UPPER.id = ids.id, columns: [id], " +
		"embed: {found: {table: LOWER, join: LOWER.k = UPPER.k, many: true, value: label}}}}}", "l.k = u.k"},
}

// named puts the pair's tables into SQL or a rule.
func (p *joinPair) named(text string) string {
	return strings.NewReplacer("UPPER", fmt.Sprint("upper", p.number), "LOWER", fmt.Sprint("lower", p.number)).Replace(text)
}

func (p *joinPair) hasIndex(side int) bool {
	column := []joinType{p.upper, p.lower}[side]
	return p.indexed[side] && column.sql != "JSON" && column.sql != "TEXT"
}

func (p *joinPair) setup() string {
	var statements strings.Builder
	for side, column := range []joinType{p.upper, p.lower} {
		table, key := []string{"UPPER", "LOWER"}[side], ""
		if p.hasIndex(side) {
			key = ", KEY (k)"
		}
		fmt.Fprintf(&statements, "CREATE TABLE %s (id INT PRIMARY KEY, part INT DEFAULT 1, label INT, k %s NULL%s);", table, column.sql, key)
		rows := make([]string, len(column.values))
		for i, value := range column.values {
			rows[i] = fmt.Sprintf("(%d, %[1]d, %s)", i, value)
		}
		fmt.Fprintf(&statements, "INSERT INTO %s (id, label, k) VALUES %s;", table, strings.Join(rows, ","))
	}
	return p.named(statements.String())
}

// changes are the nth of the rounds that the test makes. Each touches a few rows only: a document that is built again
// for one change would hide that another was missed.
func (p *joinPair) changes(random *rand.Rand, round int) string {
	table, column := "LOWER", p.lower
	if round == joinRounds-1 {
		table, column = "UPPER", p.upper
	}
	var statements strings.Builder
	for step := range 4 {
		id, value := random.IntN(len(column.values)), column.values[random.IntN(len(column.values))]
		fresh := 100 + 4*round + step
		statements.WriteString([]string{
			fmt.Sprintf("UPDATE %s SET label = %d WHERE id = %d;", table, fresh, id),
			fmt.Sprintf("INSERT INTO %s (id, label, k) VALUES (%d, %[2]d, %s);", table, fresh, value),
			fmt.Sprintf("UPDATE %s SET k = %s WHERE id = %d;", table, value, id),
			fmt.Sprintf("DELETE FROM %s WHERE id = %d;", table, id),
		}[step])
	}
	return p.named(statements.String())
}

const joinRounds = 7

// TestJoinsEqualMySQLsOwn joins random pairs of column types, changes both sides, and compares with SELECT.
func TestJoinsEqualMySQLsOwn(t *testing.T) {
	t.Parallel()
	server, random := servers.MySQL(t), harness.Random(t)
	var pairs []*joinPair
	chosen, types := os.Getenv(envJoinPairs), joinTypes(server)
	for _, upper := range types {
		for _, lower := range types {
			pair := &joinPair{upper: upper, lower: lower, number: len(pairs), shape: joinShapes[random.IntN(len(joinShapes))]}
			pair.indexed = [2]bool{random.IntN(4) > 0, random.IntN(4) > 0}
			if chosen == "" || chosen == "all" || chosen == upper.sql+" = "+lower.sql {
				pairs = append(pairs, pair)
			}
		}
	}
	random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	if chosen == "" {
		pairs = pairs[:24]
	}
	if len(pairs) == 0 {
		t.Fatalf("%s names no pair of types", envJoinPairs)
	}
	for some := range slices.Chunk(pairs, 48) {
		t.Run("pairs", func(t *testing.T) { followJoins(t, server, random, some) })
	}
}

// TestJoinsOfUnlikeColumns always runs the pairs that real schemas have most often.
func TestJoinsOfUnlikeColumns(t *testing.T) {
	t.Parallel()
	server := servers.MySQL(t)
	states, text := joinType{"ENUM('new','paid')", []string{"'new'", "'paid'"}}, joinType{"VARCHAR(20)", []string{"'new'", "'PAID'"}}
	names := func(collation string) joinType {
		return joinType{"VARCHAR(20) COLLATE " + collation, []string{"'Muller'", "'Müller'", "'😀'"}}
	}
	var pairs []*joinPair
	for i, columns := range [][2]joinType{
		{text, states}, {states, text}, {states, {"ENUM('paid','new')", states.values}},
		{names("latin1_swedish_ci"), names("utf8mb4_general_ci")}, {names("utf8mb3_general_ci"), names("utf8mb4_general_ci")},
		{names("utf8mb4_general_ci"), names("utf8mb4_bin")}, {names("utf8mb4_general_ci"), names("utf8mb4_unicode_ci")},
		{{"INT", []string{"0", "1"}}, {"VARCHAR(9)", []string{"'01'", "'abc'", "'1.0'"}}},
	} {
		pairs = append(pairs, &joinPair{upper: columns[0], lower: columns[1], number: i, shape: joinShapes[i%len(joinShapes)], indexed: [2]bool{true, true}})
	}
	followJoins(t, server, harness.Random(t), pairs)
}

// followJoins keeps an index for each pair in one pipeline.
func followJoins(t *testing.T, server *servers.MySQLServer, random *rand.Rand, pairs []*joinPair) {
	t.Helper()
	database := server.NewDatabase(t)
	session, err := database.DB.Conn(t.Context())
	harness.Must(t, err)
	defer session.Close()
	exec := func(statements string) error {
		_, err := session.ExecContext(t.Context(), statements)
		return err
	}
	harness.Must(t, exec("SET sql_mode = '', time_zone = '+00:00'; CREATE TABLE ids (id INT PRIMARY KEY);"+
		"INSERT INTO ids SELECT i - 1 FROM "+harness.Sequence(131)+" WHERE i <= 40 OR i > 121"))
	p := harness.New(t, database)
	p.Env = []string{"TAILRACE_SPOT_CHECK=false"} // they would repair what the lookup misses
	var joined []*joinPair
	for _, pair := range pairs {
		harness.Must(t, exec(pair.setup()))
		if exec(pair.named("SELECT 1 FROM UPPER u JOIN LOWER l ON l.k = u.k LIMIT 0")) != nil {
			refused := harness.New(t, database)
			refused.AddIndex(pair.named(pair.shape.rule))
			refused.Refused(`the join of "found"`, "To fix it")
			continue
		}
		pair.index = p.AddIndex(pair.named(pair.shape.rule))
		joined = append(joined, pair)
	}
	t.Logf("%d pairs, of which the server refuses %d", len(pairs), len(pairs)-len(joined))
	if len(joined) == 0 {
		return
	}
	p.Start()
	for round := range joinRounds + 1 {
		p.Wait()
		joined = slices.DeleteFunc(joined, func(pair *joinPair) bool {
			difference := pair.difference(t, session, p.Search)
			if difference != "" {
				t.Errorf("%s, after %d rounds: %s", pair, round, difference)
			}
			return difference != ""
		})
		for _, pair := range joined {
			if round < joinRounds {
				harness.Must(t, exec(pair.changes(random, round)))
			}
		}
	}
}

// matches are the labels of the lower rows that are joined to each upper row, by its id.
type matches map[string][]int

func (p *joinPair) selected(t *testing.T, session *sql.Conn, from string) matches {
	t.Helper()
	rows, err := session.QueryContext(t.Context(), p.named("SELECT u.id, l.label FROM "+from+" ORDER BY l.id"))
	harness.Must(t, err)
	defer rows.Close()
	found := matches{}
	for rows.Next() {
		var id string
		var label int
		harness.Must(t, rows.Scan(&id, &label))
		found[id] = append(found[id], label)
	}
	harness.Must(t, rows.Err())
	return found
}

func (p *joinPair) embedded(t *testing.T, search *servers.SearchServer) matches {
	t.Helper()
	documents, err := oracle.Collect(oracle.Index(search, p.index))
	harness.Must(t, err)
	found := matches{}
	for id, document := range documents {
		if inner, nested := document["inner"]; nested {
			document = nil
			harness.Must(t, json.Unmarshal(inner, &document))
		}
		var labels []int
		if document != nil {
			harness.Must(t, json.Unmarshal(document["found"], &labels))
		}
		found[id] = labels
	}
	return found
}

// difference describes the first document whose embedded labels are not those that MySQL's join gives.
func (p *joinPair) difference(t *testing.T, session *sql.Conn, search *servers.SearchServer) string {
	t.Helper()
	have, want := p.embedded(t, search), p.selected(t, session, "UPPER u JOIN LOWER l ON "+p.shape.on)
	for _, id := range slices.Concat(slices.Collect(maps.Keys(have)), slices.Collect(maps.Keys(want))) {
		if !slices.Equal(have[id], want[id]) && !p.someOtherPlanGives(t, session, id, have[id]) {
			return fmt.Sprintf("document %s holds %v, and the join gives %v", id, have[id], want[id])
		}
	}
	return ""
}

// someOtherPlanGives allows for values on which MySQL disagrees with itself. A lookup in an index converts the value
// to the index's type, as with text that is no date, and can then match other rows than a comparison of the columns.
func (p *joinPair) someOtherPlanGives(t *testing.T, session *sql.Conn, id string, labels []int) bool {
	t.Helper()
	hints := [2]string{}
	for side := range hints {
		if p.hasIndex(side) {
			hints[side] = "FORCE INDEX (k)"
		}
	}
	return slices.ContainsFunc([]string{
		"UPPER u JOIN LOWER l ON (ON) IS TRUE",
		"UPPER u USE INDEX () STRAIGHT_JOIN LOWER l USE INDEX () ON (ON)",
		"LOWER l USE INDEX () STRAIGHT_JOIN UPPER u USE INDEX () ON (ON)",
		"UPPER u STRAIGHT_JOIN LOWER l " + hints[1] + " ON (ON)",
		"LOWER l STRAIGHT_JOIN UPPER u " + hints[0] + " ON (ON)",
		"UPPER u JOIN LOWER l ON (ON) WHERE u.id = " + id,
	}, func(plan string) bool {
		return slices.Equal(labels, p.selected(t, session, strings.Replace(plan, "(ON)", "("+p.shape.on+")", 1))[id])
	})
}
