package value_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/value"
	"tailrace/integration/servers"
	"tailrace/internal/schema"
)

// show gives a line for each image: the JSON or the state of each declared column.
func (l *lab) show(t *testing.T, r recording) (lines []string) {
	table := l.load(t, "t")
	layout, images := l.images(t, r, table)
	for _, cells := range images {
		var words []string
		for i, c := range table.Columns {
			switch {
			case c.Name == "born" || c.RowEnd:
			case cells[i].State == value.Absent:
				words = append(words, "absent")
			case cells[i].State == value.Diff:
				words = append(words, "diff")
			default:
				words = append(words, streamed(t, layout, cells, i).JSON)
			}
		}
		if layout.Historic(cells) {
			words = append(words, "historic")
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func TestPartialImages(t *testing.T) {
	l := newLab(t, servers.MySQL(t))
	r := l.record(t, `CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, x TEXT);
		SET binlog_row_image = MINIMAL; INSERT INTO t (id, b, x) VALUES (1, NULL, 'keep'); UPDATE t SET b = 2;
		SET binlog_row_image = NOBLOB; UPDATE t SET b = 3; SET binlog_row_image = FULL`)
	assert.Equal(t, []string{`1 absent null "keep"`, "1 absent absent absent", "absent absent 2 absent", "1 null 2 absent", "1 null 3 absent"}, l.show(t, r))
}

func TestGeneratedAndInvisibleColumns(t *testing.T) {
	withEachMetadata(t, func(t *testing.T, l *lab) {
		r := l.record(t, `CREATE TABLE t (id INT PRIMARY KEY, a INT /*!80023 INVISIBLE */ /*M! INVISIBLE */, v INT AS (a + 1) VIRTUAL, s INT AS (a * 2) STORED,
			x TEXT AS (CONCAT('n', a)) VIRTUAL /*!80013 , KEY ((a + 100)), KEY ((CAST(JSON_ARRAY(a) AS SIGNED ARRAY))) */);
			ALTER TABLE t ADD z INT DEFAULT 9;
			INSERT INTO t (id, a) VALUES (1, 1); UPDATE t SET a = 5; DELETE FROM t`)
		assert.Equal(t, []string{`1 1 2 2 "n1" 9`, `1 1 2 2 "n1" 9`, `1 5 6 10 "n5" 9`, `1 5 6 10 "n5" 9`}, l.show(t, r))
	})
}

func TestEachServersOwnImages(t *testing.T) {
	long := `["` + strings.Repeat("x", 60) + `",1]`
	cases := map[string][]string{
		`CREATE TABLE t (id INT PRIMARY KEY, i JSON, j JSON, k JSON); INSERT INTO t VALUES (1, NULL, '` + long + `', '1');
		SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET j = JSON_SET(j, '$[1]', 2), k = '2';
		SET binlog_row_image = MINIMAL; UPDATE t SET j = JSON_REPLACE(j, '$[7]', 2), k = '3'; SET binlog_row_value_options = '', binlog_row_image = FULL`: {
			"1 null " + long + " 1", "1 null " + long + " 1", "1 null diff 2", "1 absent absent absent", "absent absent diff 3",
		},
		`SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (v INT); SET sql_generate_invisible_primary_key = OFF; INSERT INTO t VALUES (7)`: {"1 7"},
		`CREATE TABLE t (id INT, j JSON NOT NULL); INSERT INTO t (id) VALUES (1)`:                                                                     {"1 null"},
	}
	if servers.MySQL(t).IsMySQL57() {
		maps.DeleteFunc(cases, func(statements string, _ []string) bool { return strings.Contains(statements, "SET ") })
	} else if servers.MySQL(t).IsMariaDB() {
		const writes = "; INSERT INTO t (id, v) VALUES (1, 'a'); UPDATE t SET v = 'b'; DELETE FROM t"
		versioned := []string{`1 "a"`, `1 "a"`, `1 "b"`, `1 "a" historic`, `1 "b"`, `1 "b" historic`}
		cases = map[string][]string{
			"CREATE TABLE t (id INT PRIMARY KEY, v TEXT, UNIQUE (v), UNIQUE (id, v))" + writes:                                                          {`1 "a"`, `1 "a"`, `1 "b"`, `1 "b"`},
			"CREATE TABLE t (id INT PRIMARY KEY, v TEXT, UNIQUE (v)) WITH SYSTEM VERSIONING" + writes:                                                   versioned,
			"CREATE TABLE t (id INT PRIMARY KEY) WITH SYSTEM VERSIONING; SET system_versioning_alter_history = KEEP; ALTER TABLE t ADD v TEXT" + writes: versioned,
			`CREATE TABLE t (id INT PRIMARY KEY, born TIMESTAMP(6) AS ROW START, died TIMESTAMP(6) AS ROW END, v TEXT,
				PERIOD FOR SYSTEM_TIME (born, died)) WITH SYSTEM VERSIONING` + writes: versioned,
			`CREATE TABLE t (v TEXT COMPRESSED); SET column_compression_zlib_wrap = ON; INSERT INTO t VALUES (REPEAT('x', 200))`: {`"` + strings.Repeat("x", 200) + `"`},
		}
	}
	withEachMetadata(t, func(t *testing.T, l *lab) {
		for statements, want := range cases {
			assert.Equal(t, want, l.show(t, l.record(t, "DROP TABLE IF EXISTS t; "+statements)), statements)
		}
	})
}

func TestBindRefusesAnotherDefinition(t *testing.T) {
	const create = `DROP TABLE IF EXISTS t; CREATE TABLE t (a INT, b VARCHAR(9) CHARSET latin1, c DECIMAL(5,2), d DATETIME(3), e TEXT,
		f ENUM('x'), g BIT(3), h CHAR(2), UNIQUE (a)); `
	withEachMetadata(t, func(t *testing.T, l *lab) {
		changes := []string{"ADD z BIGINT", "DROP h", "MODIFY a BIGINT", "MODIFY b VARCHAR(10) CHARSET latin1", "MODIFY c DECIMAL(5,1)",
			"MODIFY d DATETIME(4)", "MODIFY e MEDIUMTEXT", "MODIFY f SET('x')", "MODIFY g BIT(4)", "MODIFY h VARCHAR(2)"}
		if full := l.Server == fullServer; full || !l.mariadb && !l.Server.IsMySQL57() {
			changes = append(changes, "MODIFY a INT UNSIGNED", "MODIFY b VARCHAR(9) CHARSET latin2", "MODIFY e BLOB")
			if full {
				changes = append(changes, "RENAME COLUMN a TO z")
			}
		}
		const write = "INSERT INTO t (c) VALUES (1)"
		original := l.record(t, create+write)
		before := l.load(t, "t")
		for _, change := range changes {
			changed := l.record(t, create+"ALTER TABLE t "+change+"; "+write)
			_, err := l.bind(t, original, l.load(t, "t"))
			assert.ErrorIs(t, err, value.ErrMismatch, change)
			_, err = l.bind(t, changed, before)
			assert.ErrorIs(t, err, value.ErrMismatch, change)
		}
	})
}

func TestLabelAddedSinceTheDefinitionIsReadAgain(t *testing.T) {
	l := newLab(t, servers.MySQL(t))
	l.Exec(t, "CREATE TABLE t (e ENUM('a'), s SET('a'))")
	before := l.load(t, "t")
	layout, images := l.images(t, l.record(t, "ALTER TABLE t MODIFY e ENUM('a','b'), MODIFY s SET('a','b'); INSERT INTO t VALUES ('b', 'a,b')"), before)
	for column, cell := range images[0] {
		out, err := layout.AppendJSON([]byte("kept"), column, cell.Raw)
		assert.ErrorIs(t, err, value.ErrReadAgain)
		assert.Equal(t, "kept", string(out))
	}
}

// Each change is made to a real row, which must change just when the verdict says that it may.
func TestSameValues(t *testing.T) {
	l := newLab(t, servers.MySQL(t))
	for _, c := range []struct {
		before, after, row string
		same               bool
	}{
		{"INT", "INT", "-1", true},
		{"INT NOT NULL", "BIGINT", "-1", true},
		{"INT UNSIGNED", "BIGINT", "4294967295", true},
		{"INT UNSIGNED", "INT", "4294967295", false},
		{"INT", "BIGINT UNSIGNED", "-1", false},
		{"INT", "INT NOT NULL", "NULL", false},
		{"INT NOT NULL", "INT NOT NULL AUTO_INCREMENT UNIQUE", "0", false},
		{"BIT(1)", "BIT(2)", "1", false},
		{"DECIMAL(4,1)", "DECIMAL(9,1)", "1.5", true},
		{"DECIMAL(4,1)", "DECIMAL(9,2)", "1.5", false},
		{"FLOAT", "DOUBLE", "0.1", false},
		{"VARCHAR(3) CHARSET utf8mb3", "TEXT COLLATE utf8mb4_bin", "'é '", true},
		{"VARCHAR(3)", "VARCHAR(2)", "'abc'", false},
		{"VARCHAR(3)", "CHAR(3)", "'a '", false},
		{"VARCHAR(3)", "VARCHAR(30) CHARSET latin1", "'中'", false},
		{"VARCHAR(200)", "TINYTEXT", "REPEAT('中', 200)", false},
		{"BINARY(2)", "BINARY(3)", "'a'", false},
		{"ENUM('a')", "ENUM('a','b') COLLATE utf8mb4_bin", "'a'", true},
		{"ENUM('a','A') COLLATE utf8mb4_bin", "ENUM('a','A','b') COLLATE utf8mb4_general_ci", "'A'", false},
		{"SET('a','b')", "SET('b','a')", "3", false},
		{"DATETIME", "DATETIME(1)", "'2024-01-01'", false},
	} {
		state := func(statements string) (*schema.Column, []written) {
			l.Exec(t, "SET sql_mode = ''; "+statements)
			table := l.load(t, "t")
			return &table.Columns[1], l.copied(t, table, 1)
		}
		before, rowsBefore := state("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, v " + c.before + "); " + insert("t", []string{c.row}))
		after, rowsAfter := state("ALTER TABLE t MODIFY v " + c.after + ", ALGORITHM = COPY")
		assert.Equal(t, c.same, value.SameValues(before, after), "%s to %s", c.before, c.after)
		assert.Equal(t, c.same, rowsBefore[0] == rowsAfter[0], "the row, from %s to %s", c.before, c.after)
	}
}
