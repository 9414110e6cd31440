package catalog_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/catalog/catalogtest"
	"tailrace/integration/servers"
	"tailrace/internal/schema"
)

type fixture struct {
	*servers.Database
	session *catalogtest.Session
}

func newFixture(t testing.TB, statements string) fixture {
	db := servers.MySQL(t).NewDatabase(t)
	db.Exec(t, statements)
	return fixture{db, catalogtest.Connect(t, db)}
}

func (f fixture) name(table string) schema.Name { return schema.Name{Database: f.Name, Table: table} }

func (f fixture) load(t testing.TB, table string) *schema.Table {
	t.Helper()
	loaded, err := catalog.Load(t.Context(), f.session, f.name(table), f.session.Server)
	require.NoError(t, err)
	return loaded
}

func TestColumns(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (id MEDIUMINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, d DECIMAL(10,2) NOT NULL, b BIT(9), c CHAR(3) COLLATE gbk_bin,
		v VARBINARY(7) /*!80023 INVISIBLE */ /*M! INVISIBLE */, e ENUM('unsigned','a''b\\','x,)','why?') COLLATE latin1_bin, ts TIMESTAMP(4) NULL,
		p POINT /*!80003 SRID 4326 */ /*M! REF_SYSTEM_ID=4326 */, j JSON, g BIGINT AS (d + 1),
		x LONGTEXT COMMENT 'CHECK (json_valid(`+"`x`"+`))', y LONGTEXT CHECK (json_valid(y) OR y = ''))`)
	columns := f.load(t, "t").Columns
	assert.Equal(t, "decimal(10,2)", columns[1].Type)
	assert.Contains(t, columns[9].Generated, "`d` + 1")
	srid := uint32(4326)
	if f.Server.IsMySQL57() { // its columns have none
		srid = 0
	}
	for i := range columns {
		columns[i].Type = ""
	}
	assert.Equal(t, []schema.Column{
		{Name: "id", Kind: schema.Integer, Size: 3, Unsigned: true, AutoIncrement: true},
		{Name: "d", Kind: schema.Decimal, Size: 10, Scale: 2},
		{Name: "b", Kind: schema.Bit, Size: 9, Nullable: true},
		{Name: "c", Kind: schema.Text, Size: 3, Octets: 6, Fixed: true, Charset: "gbk", Collation: "gbk_bin", Nullable: true},
		{Name: "v", Kind: schema.Binary, Size: 7, Octets: 7, Nullable: true},
		{Name: "e", Kind: schema.Enum, Labels: []string{"unsigned", `a'b\`, "x,)", "why?"}, Charset: "latin1", Collation: "latin1_bin", Nullable: true},
		{Name: "ts", Kind: schema.Timestamp, Scale: 4, Nullable: true},
		{Name: "p", Kind: schema.Point, SRID: srid, Nullable: true},
	}, columns[:8])
	assert.Equal(t, []schema.Kind{schema.JSON, schema.Text, schema.Text}, []schema.Kind{columns[8].Kind, columns[10].Kind, columns[11].Kind})
}

func TestLabelsBeyondTheBMP(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (s SET('a','🙂','why?'))")
	column := f.load(t, "t").Columns[0]
	if assert.Equal(t, !f.Server.IsMariaDB(), column.LossyLabels); !column.LossyLabels {
		assert.Equal(t, []string{"a", "🙂", "why?"}, column.Labels)
	}
}

func TestIndexes(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (a INT, b VARCHAR(50), c INT NOT NULL, UNIQUE z (b(5)), KEY Alpha (c, a), PRIMARY KEY (b, a) /*!80013 , UNIQUE f (c, (a + 1)) */)`)
	assert.Equal(t, []schema.Index{
		{Name: "PRIMARY", Columns: []string{"b", "a"}, Primary: true, Unique: true},
		{Name: "Alpha", Columns: []string{"c", "a"}},
		{Name: "z", Columns: []string{"b"}, Unique: true},
	}, f.load(t, "t").Indexes)
}

func TestKeysThatTheServerAdds(t *testing.T) {
	if servers.MySQL(t).IsMariaDB() {
		f := newFixture(t, `CREATE TABLE implicit (id INT PRIMARY KEY) WITH SYSTEM VERSIONING;
			CREATE TABLE explicit (id INT PRIMARY KEY, s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING`)
		for _, name := range []string{"implicit", "explicit"} {
			assert.True(t, f.load(t, name).Versioned)
			assert.Equal(t, []string{"id"}, f.load(t, name).Key())
		}
		return
	} else if servers.MySQL(t).IsMySQL57() {
		t.Skip("MySQL 5.7 adds no keys")
	}
	f := newFixture(t, "SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (v INT); SET sql_generate_invisible_primary_key = OFF")
	f.session.Rows(t, "SET show_gipk_in_create_table_and_information_schema = OFF")
	assert.Equal(t, []string{"my_row_id"}, f.load(t, "t").Key())
}

func TestForeignKeys(t *testing.T) {
	other := newFixture(t, "CREATE TABLE p (id INT PRIMARY KEY)")
	odd := "a`, 'b) \\"
	if other.Server.IsMySQL57() { // after that backslash, it drops the table's foreign keys without a word
		odd = "a`, 'b)"
	}
	f := newFixture(t, fmt.Sprintf(`CREATE TABLE %[1]s (x INT, %[1]s INT, PRIMARY KEY (x, %[1]s));
		CREATE TABLE t (a INT COMMENT 'it''s \\', %[1]s INT, c CHAR(9) AS (CONCAT('(''', ',')),
			CONSTRAINT one FOREIGN KEY (a, %[1]s) REFERENCES %[1]s (x, %[1]s) ON DELETE SET NULL ON UPDATE CASCADE,
			CONSTRAINT three FOREIGN KEY (a) REFERENCES %[2]s.p (id) ON DELETE CASCADE,
			CONSTRAINT two FOREIGN KEY (a) REFERENCES %[2]s.p (id) ON DELETE NO ACTION);
		CREATE TABLE ignored (a INT, FOREIGN KEY (a) REFERENCES %[2]s.p (id) ON DELETE CASCADE) ENGINE=MyISAM`, schema.Quote(odd), other.Name))
	want := []schema.ForeignKey{
		{Name: "one", Columns: []string{"a", odd}, Parent: f.name(odd), ParentColumns: []string{"x", odd}, OnDelete: schema.SetNull, OnUpdate: schema.Cascade},
		{Name: "three", Columns: []string{"a"}, Parent: other.name("p"), ParentColumns: []string{"id"}, OnDelete: schema.Cascade},
		{Name: "two", Columns: []string{"a"}, Parent: other.name("p"), ParentColumns: []string{"id"}},
	}
	assert.Equal(t, want, f.load(t, "t").ForeignKeys)
	f.session.Rows(t, "SET sql_quote_show_create = OFF")
	assert.Equal(t, want, f.load(t, "t").ForeignKeys)
	assert.Equal(t, []string{"x", odd}, f.load(t, odd).Key())
	assert.Empty(t, f.load(t, "ignored").ForeignKeys)
	assert.Equal(t, "MyISAM", f.load(t, "ignored").Engine)

	hidden, err := catalog.Load(t.Context(), f.session, other.name("p"), f.session.Server)
	require.NoError(t, err)
	assert.Nil(t, hidden, "a table that the user may not read")
}

func TestNamesMatchExactly(t *testing.T) {
	f := newFixture(t, `CREATE TABLE a_e (lower_case INT, KEY (lower_case)); CREATE TABLE A_e (upper_case INT); CREATE TABLE a_é (accent INT); CREATE TABLE axe (x INT);
		CREATE VIEW v AS SELECT x FROM axe; INSERT INTO axe VALUES (1), (2), (3); ANALYZE TABLE axe`)
	for table, column := range map[string]string{"a_e": "lower_case", "A_e": "upper_case", "a_é": "accent", "v": "x"} {
		loaded := f.load(t, table)
		assert.Equal(t, f.name(table), loaded.Name)
		assert.Equal(t, []string{column}, loaded.ColumnNames())
		assert.Equal(t, table == "v", loaded.View)
		assert.Equal(t, table == "a_e", len(loaded.Indexes) == 1)
	}
	for _, table := range []string{"AXE", "axe ", "a%", "", "🙂", "\xff", "x' OR '1", `\`} {
		assert.Nil(t, f.load(t, table), "%q", table)
	}
	names, err := catalog.List(t.Context(), f.session, f.Name)
	require.NoError(t, err)
	assert.Equal(t, []schema.Name{f.name("A_e"), f.name("a_e"), f.name("a_é"), f.name("axe")}, names)
	rows, err := catalog.EstimateRows(t.Context(), f.session, f.name("axe"))
	require.NoError(t, err)
	assert.EqualValues(t, 3, rows)
}

// The time to load one table should not grow with its neighbours.
func BenchmarkLoad(b *testing.B) {
	const columns = " (id INT PRIMARY KEY, v VARCHAR(9), p POINT)"
	f, made := newFixture(b, "CREATE TABLE t0"+columns), 1
	for _, tables := range []int{1, 2000} {
		for ; made < tables; made++ {
			f.Exec(b, fmt.Sprintf("CREATE TABLE t%d%s ENGINE=MyISAM", made, columns))
		}
		b.Run(fmt.Sprintf("among %d", tables), func(b *testing.B) {
			for b.Loop() {
				f.load(b, "t0")
			}
		})
	}
}
