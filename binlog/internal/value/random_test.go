package value_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"tailrace/internal/schema"
)

var seed = flag.Uint64("seed", 1, "the seed of the random values")

// A source makes SQL values of one column type.
type source struct {
	column string
	next   func() string
}

type generator struct{ *rand.Rand }

func newGenerator() generator { return generator{rand.New(rand.NewPCG(*seed, 0))} }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// digits has many zeros and nines, which is where carries and padding go wrong.
func (g generator) digits(n int) (s string) {
	for range n {
		s += g.pick("0", "0", "9", strconv.Itoa(g.IntN(10)))
	}
	return s
}

func (g generator) hex(most int) (s string) {
	for range g.IntN(most + 1) {
		s += g.pick("00", "20", fmt.Sprintf("%02x", g.IntN(256)))
	}
	return "x'" + s + "'"
}

func (g generator) text(most int) (s string) {
	for range g.IntN(most + 1) {
		s += g.pick("a", "B", " ", `"`, `\`, "'", "\n", "\x00", "é", "中", "🙂", "\U0010FE41", "\U0010FFFF", "plain te")
	}
	return fmt.Sprintf("_utf8mb4 x'%x'", s)
}

func (g generator) double() string {
	f := math.Float64frombits(g.Uint64N(0x7ff << 52))
	if g.IntN(4) > 0 {
		f, _ = strconv.ParseFloat(fmt.Sprintf("%de%d", g.Uint64()>>g.IntN(64), g.IntN(50)-35), 64)
	}
	return g.pick("", "-") + strconv.FormatFloat(f, 'e', -1, 64)
}

func (g generator) date() string {
	return fmt.Sprintf("%s-%02d-%02d", g.digits(4), g.IntN(13), g.IntN(32))
}

func (g generator) clock(hours int) string {
	return fmt.Sprintf("%02d:%02d:%02d.%s", g.IntN(hours), g.IntN(60), g.IntN(60), g.digits(6))
}

func (g generator) json(depth int) string {
	var members []string
	switch kind := g.IntN(8); {
	case depth == 0 || depth < 4 && kind == 0:
		for range g.IntN(8) {
			members = append(members, g.text(3), g.json(depth+1))
		}
		return "JSON_OBJECT(" + strings.Join(members, ",") + ")"
	case depth < 4 && kind == 1:
		for range g.IntN(8) {
			members = append(members, g.json(depth+1))
		}
		return "JSON_ARRAY(" + strings.Join(members, ",") + ")"
	}
	return g.pick(g.double(), g.double(), g.text(20), "NULL", "TRUE", fmt.Sprint(g.Uint64()>>g.IntN(64)), fmt.Sprint(-g.Int64()>>g.IntN(64)),
		g.pick("", "-")+g.digits(1+g.IntN(20))+"."+g.digits(1+g.IntN(20)), g.hex(130), "CAST("+g.hex(9)+" AS BINARY)",
		"CAST('"+g.date()+"' AS DATE)", "CAST('"+g.date()+" "+g.clock(24)+"' AS DATETIME(6))", "CAST('-"+g.clock(838)+"' AS TIME(6))")
}

// keySources covers every type that can be in a key.
func (g generator) keySources(mariadb bool) []source {
	unsigned := func(bits int) func() string {
		return func() string { return fmt.Sprint(g.Uint64() >> (64 - bits + g.IntN(2)*g.IntN(bits))) }
	}
	all := []source{
		{"YEAR", func() string { return g.pick("0", strconv.Itoa(1901+g.IntN(255))) }},
		{"FLOAT", g.double}, {"DOUBLE", g.double}, {"FLOAT(7,3)", g.double}, {"DOUBLE(20,5)", g.double},
		{"DATE", func() string { return g.pick("0", "'"+g.date()+"'", "'"+g.date()+"'") }},
		{"ENUM('z','2','1','🙂','a')", unsigned(3)}, {"ENUM('z','','a')", unsigned(2)},
		{"SET('z','2','1','🙂')", unsigned(4)}, {"SET('z','','a')", unsigned(3)}, {"SET" + numberedLabels(53), unsigned(53)},
		{"BINARY(5)", func() string { return g.hex(5) }}, {"VARBINARY(300)", func() string { return g.hex(9) }},
	}
	for _, text := range []string{"CHAR(70)", "VARCHAR(30) COLLATE utf8mb4_bin", "VARCHAR(9) COLLATE latin1_german2_ci", "CHAR(9) CHARSET utf16", "VARCHAR(9) CHARSET sjis"} {
		all = append(all, source{text, func() string { return g.text(6) }})
	}
	for size, name := range []string{1: "TINYINT", 2: "SMALLINT", 3: "MEDIUMINT", 4: "INT", 8: "BIGINT"} {
		if name != "" {
			all = append(all, source{name + " UNSIGNED", unsigned(8 * size)}, source{name, func() string { return g.pick("", "-") + unsigned(8*size-1)() }})
		}
	}
	for _, bits := range []int{1, 2 + g.IntN(62), 64} {
		all = append(all, source{fmt.Sprintf("BIT(%d)", bits), unsigned(bits)})
	}
	for scale := range 7 {
		whole, fraction := 1+g.IntN(35), g.IntN(31)
		all = append(all,
			source{fmt.Sprintf("DECIMAL(%d,%d)", whole+fraction, fraction), func() string {
				return g.pick("", "-") + "0" + g.digits(g.IntN(whole+1)) + "." + g.digits(fraction) + "0"
			}},
			source{fmt.Sprintf("DATETIME(%d)", scale), func() string { return "'" + g.date() + " " + g.clock(24) + "'" }},
			source{fmt.Sprintf("TIME(%d)", scale), func() string { return "'" + g.pick("", "-") + g.clock(1+g.IntN(839)) + "'" }},
			source{fmt.Sprintf("TIMESTAMP(%d) NULL", scale), func() string {
				return g.pick("0", fmt.Sprintf("FROM_UNIXTIME(%d.%s)", g.Int32(), g.digits(6)), fmt.Sprintf("FROM_UNIXTIME(%d)", g.Int32()))
			}})
	}
	if mariadb {
		groups := func() (s string) {
			for range 8 {
				s += g.pick("0000", "0000", "ffff", fmt.Sprintf("%04x", g.IntN(1<<16)))
			}
			return "x'" + s + "'"
		}
		all = append(all, source{"INET6", groups}, source{"INET4", func() string { return fmt.Sprintf("x'%08x'", g.Uint32()) }},
			source{"UUID", func() string {
				return fmt.Sprintf("'%08x-%04x-%s000-8000-%s'", g.Uint32(), g.IntN(1<<16), g.pick("1", "4", "7"), g.digits(12))
			}})
	}
	return all
}

// fill makes the table t, with a column for each source.
func (g generator) fill(t testing.TB, l *lab, sources []source, rowCount int) (recording, *schema.Table) {
	definition := "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY"
	for i, s := range sources {
		definition += fmt.Sprintf(", c%d %s", i, s.column)
	}
	rows := make([]string, rowCount)
	for i := range rows {
		values := make([]string, len(sources))
		for j, s := range sources {
			if values[j] = s.next(); g.IntN(10) == 0 {
				values[j] = "NULL"
			}
		}
		rows[i] = strings.Join(values, ",")
	}
	return l.record(t, definition+"); SET @unused = 0 /*M! , check_constraint_checks = OFF */; "+insert("t", rows)), l.load(t, "t")
}

func TestRandomRowsAreTheSameBothWays(t *testing.T) {
	g := newGenerator()
	withEachMetadata(t, func(t *testing.T, l *lab) {
		sources := append(g.keySources(l.mariadb),
			source{"JSON", func() string { return g.json(0) }},
			source{"TEXT", func() string { return g.text(80) }},
			source{"BLOB", func() string { return g.hex(80) }},
			source{"POINT", func() string { return "POINT(" + g.double() + "," + g.double() + ")" }},
			source{"LINESTRING", func() string { return "LINESTRING(POINT(0, 0), POINT(" + g.double() + ", 1))" }})
		g.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		r, table := g.fill(t, l, sources, 400)
		columns := l.bothWays(t, r, table)
		for _, values := range columns {
			for _, v := range values {
				require.True(t, json.Valid([]byte(v.JSON)) && utf8.ValidString(v.JSON+v.Key) && !strings.Contains(v.JSON, "\n"), "%q", v)
			}
		}
		requireSecondOpinion(t, l, r, table, columns)
	})
}

// requireSecondOpinion compares with go-mysql's decoder, for the kinds that it gets right unaided.
func requireSecondOpinion(t *testing.T, l *lab, r recording, table *schema.Table, columns [][]written) {
	parser := replication.NewBinlogParser()
	parser.SetFlavor(string(l.Server.Flavor))
	parser.SetTimestampStringLocation(time.UTC)
	var rows [][]any
	for _, raw := range r.whole {
		event, err := parser.Parse(raw)
		require.NoError(t, err)
		if decoded, ok := event.Event.(*replication.RowsEvent); ok {
			rows = append(rows, decoded.Rows...)
		}
	}
	require.Len(t, rows, len(columns[0]))
	for i, c := range table.Columns {
		for j, row := range rows {
			ours := columns[i][j]
			switch {
			case row[i] == nil:
				require.Equal(t, null, ours)
			case c.Kind == schema.Integer && !c.Unsigned, c.Kind == schema.Decimal, c.Kind == schema.Year, c.Kind == schema.Date:
				require.Equal(t, fmt.Sprint(row[i]), ours.Key, c.Type)
			case c.Kind == schema.DateTime, c.Kind == schema.Timestamp:
				require.Equal(t, row[i], strings.NewReplacer("T", " ", "Z", "").Replace(ours.Key), c.Type)
			case c.Kind == schema.Float:
				f, _ := strconv.ParseFloat(ours.JSON, 32)
				require.Equal(t, row[i], float32(f))
			}
		}
	}
}
