package value_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/value"
	"tailrace/integration/servers"
	"tailrace/internal/schema"
)

func TestLiteralsAndCursorsAgreeWithTheServer(t *testing.T) {
	g, l := newGenerator(), newLab(t, servers.MySQL(t))
	for _, s := range g.keySources(l.mariadb) {
		t.Run(s.column[:min(40, len(s.column))], func(t *testing.T) {
			_, table := g.fill(t, l, []source{s}, 25)
			l.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES'; DELETE FROM t WHERE c0 <=> NULL; ALTER TABLE t ADD KEY k (c0)")
			codec := value.NewCodec(&table.Columns[1], &charsets)
			// The server ranks the rows, so the expected counts owe nothing to the codec.
			rank := "RANK() OVER (ORDER BY c0)"
			if l.Server.IsMySQL57() {
				order := "%s.c0"
				if table.Columns[1].Labels != nil {
					order = "CAST(%s.c0 AS UNSIGNED)"
				}
				rank = fmt.Sprintf("1 + (SELECT COUNT(*) FROM t AS lower IGNORE INDEX (k) WHERE "+order+" < "+order+")", "lower", "t")
			}
			rows := l.session.Rows(t, "SELECT id, "+codec.Select("c0")+", "+codec.SelectCursor("c0")+", "+rank+" FROM t ORDER BY c0")
			require.NotEmpty(t, rows)
			rankOfKey := map[string]string{}
			for _, row := range rows {
				rank, _ := strconv.Atoi(string(row[3]))
				equal := 0
				for _, other := range rows {
					if string(other[3]) == string(row[3]) {
						equal++
					}
				}
				key, err := codec.AppendKey(nil, row[1])
				require.NoError(t, err)
				if earlier, seen := rankOfKey[string(key)]; seen {
					require.Equal(t, earlier, string(row[3]), "two values have the key %q", key)
				}
				rankOfKey[string(key)] = string(row[3])
				literal, err := codec.Literal(string(key))
				require.NoError(t, err, "%q", key)
				cursor, err := codec.Cursor(row[2])
				require.NoError(t, err)
				for _, from := range []string{"t FORCE INDEX (k)", "t IGNORE INDEX (k)"} {
					require.Equal(t, 1, l.count(t, from, "c0 = "+literal+" AND id + 0 = "+string(row[0])), "%s = %s", from, literal)
					require.Equal(t, equal, l.count(t, from, "c0 = "+literal), "%s = %s", from, literal)
					require.Equal(t, equal, l.count(t, from, "c0 = "+cursor), "%s = %s", from, cursor)
					require.Equal(t, len(rows)-(rank-1)-equal, l.count(t, from, "c0 > "+cursor), "%s > %s", from, cursor)
				}
				plan := l.session.Rows(t, "EXPLAIN FORMAT=JSON SELECT id FROM t FORCE INDEX (k) WHERE c0 = "+literal)
				require.Regexp(t, `"(index_)?access_type": "(ref|range|index_lookup|index_range_scan)"`, string(plan[0][0]), literal)
			}
		})
	}
}

func (l *lab) count(t testing.TB, from, where string) int {
	t.Helper()
	return len(l.session.Rows(t, "SELECT id FROM "+from+" WHERE "+where))
}

func TestSetBeyondADoubleIsFoundButGivesNoCursor(t *testing.T) {
	l := newLab(t, servers.MySQL(t))
	l.Exec(t, "CREATE TABLE t (id INT, s SET"+numberedLabels(64)+" PRIMARY KEY); INSERT INTO t VALUES (1, 'm64'), (2, 'm1,m64')")
	codec := value.NewCodec(&l.load(t, "t").Columns[1], &charsets)
	literal, err := codec.Literal("m1,m64")
	require.NoError(t, err)
	rows := l.session.Rows(t, "SELECT id, "+codec.SelectCursor("s")+" FROM t WHERE s = "+literal)
	require.Len(t, rows, 1)
	assert.Equal(t, "2", string(rows[0][0]))
	_, err = codec.Cursor(rows[0][1])
	assert.ErrorContains(t, err, "another key")
}

func TestKeyText(t *testing.T) {
	l := newLab(t, servers.MySQL(t))
	r := l.record(t, `CREATE TABLE t (id INT(5) ZEROFILL, a BINARY(3), b DATE, c DATETIME(2), d TIMESTAMP NULL, e BIT(1), f SET('x','y'), g VARCHAR(9), h DECIMAL(4,2));
		INSERT INTO t VALUES (7, x'AB', 0, '2023-02-31 01:02:03.4', '2024-01-02 03:04:05', 1, 3, 'a:"é', 1.5)`)
	var keys []string
	for _, values := range l.bothWays(t, r, l.load(t, "t")) {
		keys = append(keys, values[0].Key)
	}
	assert.Equal(t, []string{"7", "ab0000", "0000-00-00", "2023-02-31T01:02:03.40", "2024-01-02T03:04:05Z", "1", "x,y", `a:"é`, "1.50"}, keys)
}

func TestLiteralRefusesWhatTheColumnCannotHold(t *testing.T) {
	for _, c := range []struct {
		column schema.Column
		keys   []string
	}{
		{schema.Column{Kind: schema.Integer, Size: 1}, []string{"", "128", "1.5", "0x1"}},
		{schema.Column{Kind: schema.Integer, Size: 8, Unsigned: true}, []string{"-1", "18446744073709551616"}},
		{schema.Column{Kind: schema.Year}, []string{"24", "2156"}},
		{schema.Column{Kind: schema.Bit, Size: 3}, []string{"8"}},
		{schema.Column{Kind: schema.Decimal, Size: 4, Scale: 2}, []string{"", "-", "1.", "100", "0.001", "1e1"}},
		{schema.Column{Kind: schema.Float}, []string{"NaN", "Inf", "1e39"}},
		{schema.Column{Kind: schema.Binary}, []string{"abc", "zz"}},
		{schema.Column{Kind: schema.Enum, Labels: []string{"a"}}, []string{"b", "1"}},
		{schema.Column{Kind: schema.Set, Labels: []string{"a"}}, []string{"a,b"}},
		{schema.Column{Kind: schema.Date}, []string{"", "2024-13-01", "2024-01-32", "2024-1-1"}},
		{schema.Column{Kind: schema.DateTime}, []string{"2024-01-01T24:00:00", "2024-01-01T00:60:00"}},
		{schema.Column{Kind: schema.Timestamp}, []string{"1969-12-31T00:00:00Z", "2023-02-31T00:00:00Z"}},
		{schema.Column{Kind: schema.Time}, []string{"839:00:00", "00:00:60", "1"}},
		{schema.Column{Kind: schema.UUID}, []string{"123"}},
		{schema.Column{Kind: schema.Inet, Size: 16}, []string{"1.2.3.4", "fe80::1%'"}},
		{schema.Column{Kind: schema.JSON}, []string{"1"}},
	} {
		for _, key := range append(c.keys, "1' OR '1", "1 OR 1") {
			_, err := value.NewCodec(&c.column, nil).Literal(key)
			assert.Error(t, err, "%s %q", c.column.Kind, key)
		}
	}
	text := value.NewCodec(&schema.Column{Kind: schema.Text, Charset: "utf8mb3"}, nil)
	for _, key := range []string{"🙂", "\xff", "\U0010FE41"} {
		_, err := text.Literal(key)
		assert.Error(t, err, "%q", key)
	}
	literal, err := text.Literal(`'\`)
	require.NoError(t, err)
	assert.Equal(t, "_utf8mb3 X'275c'", literal)
}

// Every charset gets all that it can make of the BMP, some other planes, and raw codes that may have no Unicode at all.
func TestEveryCharsetMatchesTheServersConversion(t *testing.T) {
	g, l := newGenerator(), newLab(t, servers.MySQL(t))
	var everything []rune
	for r := rune(0); r <= 0x10ffff; r += 1 + r>>16*97 {
		if r < 0xd800 || r > 0xdfff {
			everything = append(everything, r)
		}
	}
	for _, row := range l.session.Rows(t, "SHOW CHARACTER SET") {
		name := string(row[0])
		if name == "binary" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			rows := []string{fmt.Sprintf("CONVERT(_utf8mb4 x'%x' USING %s)", string(everything), name)}
			for b := range 256 {
				rows = append(rows, fmt.Sprintf("x'%02x'", b))
				if string(row[3]) != "1" && !strings.HasPrefix(name, "u") || name == "ujis" {
					rows = append(rows, fmt.Sprintf("x'%02x%02x41'", 0x81+g.IntN(126), b), fmt.Sprintf("x'8f%02x%02x'", 0xa1+g.IntN(94), b),
						fmt.Sprintf("x'%02x3%d%02x3%d'", b, g.IntN(10), 0x81+g.IntN(126), g.IntN(10)))
				}
			}
			r := l.record(t, "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT CHARSET "+name+"); "+insert("t", rows))
			table := l.load(t, "t")
			values, codec := l.bothWays(t, r, table)[1], value.NewCodec(&table.Columns[1], &charsets)
			plain := value.NewCodec(&schema.Column{Kind: schema.Text}, nil)
			for i, stored := range l.session.Rows(t, "SELECT v, LOWER(HEX(v)) FROM t ORDER BY id") {
				want, _ := plain.AppendJSON(nil, stored[0])
				require.True(t, string(want) == values[i].JSON, "%.40s: %.40q, not %.40q", stored[1], values[i].JSON, want)
				literal, err := codec.Literal(values[i].Key)
				require.NoError(t, err, "%.40s", stored[1])
				require.True(t, literal == "_"+name+" X'"+string(stored[1])+"'", "%.40s: %.60s", stored[1], literal)
			}
		})
	}
}
