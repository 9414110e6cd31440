package generator

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// A kind is a column type, and a source of SQL literals for it.
type kind struct {
	declared string
	family   family
	keyable  bool
	value    func() string
}

// A family holds the types between which ALTER TABLE gives a well-defined value.
type family int

const (
	scalar family = iota
	temporal
	bytesOnly
	spatial
)

// Outside strict mode the server clamps and truncates, so literals need not fit their column.
func (g *Generator) kind() kind {
	return pick(g, g.integer, g.integer, g.decimal, g.float, g.bits, g.text, g.text, g.text, g.binary,
		g.date, g.date, g.labels, g.json, g.geometry)()
}

func (g *Generator) integer() kind {
	declared := pick(g, "TINYINT", "TINYINT(1)", "SMALLINT", "MEDIUMINT", "INT", "BIGINT") + pick(g, "", " UNSIGNED")
	return kind{declared, scalar, true, func() string {
		return pick(g, "0", "-1", "-9223372036854775808", "18446744073709551615",
			fmt.Sprint(g.random.IntN(100)), fmt.Sprint(g.random.Int64()>>g.random.IntN(63)), fmt.Sprint(-g.random.Int64()>>g.random.IntN(63)))
	}}
}

func (g *Generator) decimal() kind {
	precision := 1 + g.random.IntN(65)
	scale := g.random.IntN(min(precision, 30) + 1)
	return kind{fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), scalar, true, func() string {
		return pick(g, "", "-") + "0" + g.digits(g.random.IntN(precision-scale+1)) + "." + g.digits(g.random.IntN(scale+1))
	}}
}

func (g *Generator) digits(count int) string {
	var digits strings.Builder
	for range count {
		digits.WriteString(pick(g, "0", "9", fmt.Sprint(g.random.IntN(10))))
	}
	return digits.String()
}

func (g *Generator) float() kind {
	return kind{pick(g, "FLOAT", "DOUBLE"), scalar, false, g.double}
}

func (g *Generator) double() string {
	power := pick(g, 0, g.random.IntN(60)-30, g.random.IntN(600)-300)
	return pick(g, "0e0", "1e-1", fmt.Sprintf("%.17e", g.random.NormFloat64()*math.Pow10(power)))
}

func (g *Generator) bits() kind {
	width := pick(g, 1, 8, 9, 64, 1+g.random.IntN(64))
	return kind{fmt.Sprintf("BIT(%d)", width), bytesOnly, width > 1, func() string { return fmt.Sprint(g.random.Uint64() >> (64 - width)) }}
}

var charsets = strings.Fields(`utf8mb4 utf8mb4 utf8mb4 utf8mb3 latin1 latin1 latin2 latin5 latin7 ascii cp1250 cp1251 cp1256 cp1257 cp850 cp852
	cp866 koi8r koi8u greek hebrew tis620 armscii8 geostd8 macroman macce dec8 hp8 keybcs2 gbk gb2312 big5 sjis cp932 ujis eucjpms euckr ucs2 utf16 utf16le utf32`)

func (g *Generator) text() kind {
	declared := pick(g, "CHAR(8)", "CHAR(100)", "VARCHAR(12)", "VARCHAR(150)", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT")
	charset := pick(g, charsets...)
	// Other charsets have two codes for some characters, whose ids SELECT alone cannot predict.
	keyable := strings.Contains(declared, "CHAR") && (strings.HasPrefix(charset, "u") && charset != "ujis" || charset == "latin1")
	return kind{declared + " CHARSET " + charset, scalar, keyable, g.string}
}

func (g *Generator) string() string {
	pieces := []string{"a", "A", "b", "7", " ", ":", "%", "'", `"`, `\`, "\n", "\x00", "é", "É", "ß", "€", "ж", "λ", "中", "表", "한", "ก", "🙂", "\u2028"}
	var text strings.Builder
	for range pick(g, 0, 1, 3, 8, g.random.IntN(300)) {
		text.WriteString(pick(g, pieces...))
	}
	return fmt.Sprintf("_utf8mb4 x'%x'", text.String())
}

func (g *Generator) binary() kind {
	declared := pick(g, "BINARY(1)", "BINARY(16)", "VARBINARY(9)", "VARBINARY(300)", "TINYBLOB", "BLOB", "LONGBLOB")
	return kind{declared, bytesOnly, strings.Contains(declared, "BINARY"), func() string {
		value := make([]byte, pick(g, 0, 2, 16, g.random.IntN(400)))
		for i := range value {
			value[i] = pick(g, 0, ' ', byte(g.random.Uint32()))
		}
		return fmt.Sprintf("x'%x'", value)
	}}
}

func (g *Generator) date() kind {
	fraction := g.random.IntN(7)
	between := func(from, to int) string {
		start := time.Date(from+g.random.IntN(to-from+1), 1, 1, 0, 0, 0, 0, time.UTC)
		return start.Add(time.Duration(g.random.Int64N(int64(364 * 24 * time.Hour)))).Format("'2006-01-02 15:04:05.000000'")
	}
	anyDay := func() string { return between(1000, 9999) }
	oddDay := func() string { return pick(g, anyDay(), "'0000-00-00'", "'2023-02-31'", "'2024-00-10'") }
	span := func() string {
		return fmt.Sprintf("'%s%d:%02d:%02d.%s'", pick(g, "", "-"), pick(g, 0, g.random.IntN(838)), g.random.IntN(60), g.random.IntN(60), g.digits(6))
	}
	// An impossible date has no text to be an id, so only the types that never get one are keys.
	return pick(g,
		kind{"DATE", temporal, true, anyDay},
		kind{"DATE", temporal, false, oddDay},
		kind{fmt.Sprintf("DATETIME(%d)", fraction), temporal, true, anyDay},
		kind{fmt.Sprintf("DATETIME(%d)", fraction), temporal, false, oddDay},
		kind{fmt.Sprintf("TIMESTAMP(%d)", fraction), temporal, true, func() string { return between(1971, 2037) }},
		kind{fmt.Sprintf("TIME(%d)", fraction), temporal, true, span},
		kind{"YEAR", temporal, false, func() string { return pick(g, "0", fmt.Sprint(1901+g.random.IntN(255))) }},
	)
}

func (g *Generator) labels() kind {
	labels := []string{"'a b'", "'it''s'", "'(x)'", "'2'", "'1'", "'é'", `'q"\\'`, "'ж'", "'last'"}
	g.random.Shuffle(len(labels), func(i, j int) { labels[i], labels[j] = labels[j], labels[i] })
	labels = labels[:1+g.random.IntN(len(labels))]
	list := "(" + strings.Join(labels, ",") + ")"
	return pick(g,
		kind{"ENUM" + list, scalar, true, func() string { return fmt.Sprint(1 + g.random.IntN(len(labels))) }},
		kind{"SET" + list, scalar, false, func() string { return fmt.Sprint(g.random.IntN(1 << len(labels))) }},
	)
}

func (g *Generator) json() kind {
	return kind{"JSON", scalar, false, func() string { return g.jsonContainer(2) }}
}

func (g *Generator) jsonContainer(depth int) string {
	isObject := g.random.IntN(2) == 0
	var members []string
	for i := range g.random.IntN(4) {
		member := pick(g, "NULL", "TRUE", g.integer().value(), g.double(), g.string(), "1.50", "DATE'2024-02-29'")
		if depth > 0 && g.random.IntN(3) == 0 {
			member = g.jsonContainer(depth - 1)
		}
		if isObject {
			member = fmt.Sprintf("'%s', %s", []string{"k", "a.b", ""}[i], member)
		}
		members = append(members, member)
	}
	if isObject {
		return "JSON_OBJECT(" + strings.Join(members, ", ") + ")"
	}
	return "JSON_ARRAY(" + strings.Join(members, ", ") + ")"
}

func (g *Generator) geometry() kind {
	point := func() string {
		return fmt.Sprintf("POINT(%d/8, %d/8)", g.random.IntN(8000)-4000, g.random.IntN(8000)-4000)
	}
	return kind{"GEOMETRY", spatial, false, func() string {
		return pick(g, point(), "LINESTRING("+point()+", "+point()+")", "MULTIPOINT("+point()+")")
	}}
}
