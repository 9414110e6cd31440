package value_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An extreme is a column type and pairs of an SQL value and its JSON.
type extreme struct {
	column string
	pairs  []string
}

func ofType(column string, pairs ...string) extreme { return extreme{column, pairs} }

// unchanged is for values that are spelled alike in SQL and JSON.
func unchanged(column string, values ...string) extreme {
	e := extreme{column: column}
	for _, v := range values {
		e.pairs = append(e.pairs, v, v)
	}
	return e
}

func numberedLabels(n int) string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = "'m" + strconv.Itoa(i+1) + "'"
	}
	return "(" + strings.Join(labels, ",") + ")"
}

var temporalExtremes = []extreme{
	ofType("DATETIME", "'9999-12-31 23:59:59'", `"9999-12-31T23:59:59"`, "0", "null", "'2023-02-31 01:02:03'", "null"),
	ofType("DATETIME(1)", "'1000-01-01 00:00:00.5'", `"1000-01-01T00:00:00.5"`),
	ofType("DATETIME(3)", "'2024-02-29 08:00:00.12'", `"2024-02-29T08:00:00.120"`),
	ofType("DATETIME(6)", "'2024-01-02 03:04:05.000007'", `"2024-01-02T03:04:05.000007"`, "'9999-12-31 23:59:59.999999'", `"9999-12-31T23:59:59.999999"`),
	ofType("TIMESTAMP NULL", "0", "null", "'1970-01-01 00:00:01'", `"1970-01-01T00:00:01Z"`, "'2000-02-29 12:00:00'", `"2000-02-29T12:00:00Z"`),
	ofType("TIMESTAMP(5) NULL", "'2038-01-19 03:14:07.99999'", `"2038-01-19T03:14:07.99999Z"`, "0", "null"),
	unchanged("TIME", `"-838:59:59"`, `"838:59:59"`, `"00:00:00"`, `"-00:00:01"`),
	unchanged("TIME(1)", `"-00:00:00.1"`, `"-01:00:00.0"`, `"100:00:00.9"`),
	unchanged("TIME(4)", `"-00:00:01.0001"`, `"00:00:00.0000"`),
	unchanged("TIME(6)", `"-838:59:58.999999"`, `"-00:00:00.000001"`),
}

var commonExtremes = append([]extreme{
	unchanged("TINYINT(1)", "-128", "127", "null"),
	unchanged("TINYINT UNSIGNED", "0", "255"),
	unchanged("SMALLINT", "-32768", "32767"),
	unchanged("MEDIUMINT", "-8388608", "8388607", "-1"),
	unchanged("MEDIUMINT UNSIGNED", "16777215"),
	unchanged("INT(10) ZEROFILL", "0", "42", "4294967295"),
	unchanged("BIGINT", "-9223372036854775808", "9223372036854775807"),
	unchanged("BIGINT UNSIGNED", "18446744073709551615"),
	unchanged("YEAR", "0", "1901", "2155"),
	unchanged("BIT(1)", "true", "false"),
	unchanged("BIT(12)", "0", "258"),
	unchanged("BIT(64)", "18446744073709551615", "1"),
	unchanged("DECIMAL(40,20)", "12345678901234567890.12345678901234567891", "-0.00000000000000000001"),
	unchanged("DECIMAL(65,0)", strings.Repeat("9", 65), "-"+strings.Repeat("9", 65), "0", "1000000000"),
	unchanged("DECIMAL(30,30)", "-0."+strings.Repeat("9", 30)),
	ofType("DECIMAL(12,10)", "-0.00000005", "-0.0000000500", "-0.00000000001", "0.0000000000"),
	unchanged("DECIMAL(8,2) ZEROFILL", "0.50", "12.00"),
	unchanged("FLOAT", "0.1", "1234567", "16777216", "3.4028233e+38", "-1.1754944e-38", "1e-45"),
	unchanged("FLOAT(7,2) ZEROFILL", "1.5", "0"),
	unchanged("DOUBLE", "1.7976931348623157e+308", "-2.2250738585072014e-308", "5e-324", "0.30000000000000004", "-0.0000012345678901234567"),
	ofType("DOUBLE(12,4)", "2.5", "2.5", "-0e0", "0"),
	ofType("CHAR(255)", "'a  '", `"a"`, "REPEAT('🙂', 255)", `"`+strings.Repeat("🙂", 255)+`"`, "''", `""`),
	ofType("VARCHAR(20)", "x'00011f7f225c0a0d09080c20'", `"\u0000\u0001\u001f`+"\x7f"+`\"\\\n\r\t\b\f "`),
	ofType("VARCHAR(9) CHARSET latin1", "'é€'", `"é€"`, "x'81'", "\"\u0081\""),
	ofType("TEXT CHARSET gbk", "'中文'", `"中文"`),
	ofType("TINYTEXT CHARSET gb18030", "'🙂ß€'", `"🙂ß€"`),
	ofType("CHAR(4) CHARSET utf16le", "'🙂 '", `"🙂"`),
	ofType("CHAR(4) CHARSET utf32", "'a '", `"a"`),
	ofType("LONGTEXT", "REPEAT('ab', 40000)", `"`+strings.Repeat("ab", 40000)+`"`),
	ofType("CHAR(0)", "''", `""`),
	ofType("BINARY(4)", "x'AB000000'", `"qwAAAA=="`, "x''", `"AAAAAA=="`, "x'20202020'", `"ICAgIA=="`),
	ofType("VARBINARY(300)", "x'AB00'", `"qwA="`, "x''", `""`),
	ofType("MEDIUMBLOB", "x'FFFE'", `"//4="`),
	ofType(`ENUM('x,y','it''s','p)q','b\\s','2','1','🙂','why?','a\nb')`,
		"1", `"x,y"`, "2", `"it's"`, "3", `"p)q"`, "4", `"b\\s"`, "'1'", `"1"`, "7", `"🙂"`, "8", `"why?"`, "9", `"a\nb"`, "'neither'", `""`),
	ofType("ENUM('é','€') CHARSET latin1", "2", `"€"`),
	ofType("ENUM('é','b') CHARSET utf16", "1", `"é"`),
	ofType("ENUM('a','b') CHARSET binary", "2", `"b"`),
	ofType("ENUM('','a')", "0", `""`, "1", `""`, "2", `"a"`),
	ofType("ENUM"+numberedLabels(300), "300", `"m300"`),
	ofType("SET('a b','c''d','(e)','🙂')", "15", `["a b","c'd","(e)","🙂"]`, "0", "[]", "2", `["c'd"]`),
	ofType("SET('','a')", "0", "[]", "1", `[""]`, "3", `["","a"]`),
	ofType("SET"+numberedLabels(64), "'m1,m64'", `["m1","m64"]`),
	ofType("DATE", "'2024-02-29'", `"2024-02-29"`, "'0001-01-01'", `"0001-01-01"`, "0", "null", "'2024-00-10'", "null", "'1900-02-29'", "null"),
	ofType("JSON", `'{"a": [1, "x y\\n", null],\n "bb": {}}'`, `{"a":[1,"x y\n",null],"bb":{}}`, "'null'", "null", "'18446744073709551615'", "18446744073709551615"),
	ofType("POINT", "POINT(120, -10.5)", `{"type":"Point","coordinates":[120,-10.5]}`),
	ofType("GEOMETRY",
		"ST_GeomFromText('POLYGON((0 0,1 0,0 1,0 0))')", `{"type":"Polygon","coordinates":[[[0,0],[1,0],[0,1],[0,0]]]}`,
		"ST_GeomFromText('MULTIPOINT(1 2,3 4)')", `{"type":"MultiPoint","coordinates":[[1,2],[3,4]]}`,
		"ST_GeomFromText('GEOMETRYCOLLECTION EMPTY')", `{"type":"GeometryCollection","geometries":[]}`,
		"ST_GeomFromText('GEOMETRYCOLLECTION(LINESTRING(0 0,1 1))')", `{"type":"GeometryCollection","geometries":[{"type":"LineString","coordinates":[[0,0],[1,1]]}]}`),
}, temporalExtremes...)

var mysqlExtremes = []extreme{
	ofType("JSON",
		"JSON_OBJECT('dec', 1.50, 'dbl', 2e0, 'day', DATE'2024-02-29', 'bin', x'00FF')", `{"bin":"base64:type15:AP8=","day":"2024-02-29","dbl":2.0,"dec":1.50}`,
		"JSON_ARRAY(TIME'-23:00:00.5', TIMESTAMP'2024-02-29 01:02:03', -0.001)", `["-23:00:00.500000","2024-02-29 01:02:03.000000",-0.001]`,
		"'[1e14, 1e15, 1e-15, 1e-16, -0.0, 1234567890123456.5]'", `[100000000000000.0,1e15,0.000000000000001,1e-16,-0.0,1234567890123456.5]`,
		"JSON_ARRAY(x'"+strings.Repeat("00", 60)+"')", `["base64:type15:`+strings.Repeat("A", 76)+`\nAAAA"]`,
		"JSON_OBJECT('a', JSON_ARRAY(70000, REPEAT('x', 70000), true), 'b', -70000)", `{"a":[70000,"`+strings.Repeat("x", 70000)+`",true],"b":-70000}`),
}

var geographicExtreme = ofType("POINT SRID 4326", "ST_GeomFromText('POINT(10 120)', 4326)", `{"type":"Point","coordinates":[120,10]}`)

var vectorExtreme = ofType("VECTOR(3)", "STRING_TO_VECTOR('[0.1,-2,3e38]')", "[0.1,-2,3e+38]")

var mariadbExtremes = []extreme{
	unchanged("UUID", `"123e4567-e89b-12d3-a456-426655440000"`, `"00000000-0000-0000-0000-000000000000"`, `"018f0000-0000-7000-8000-000000000100"`),
	unchanged("INET6", `"::"`, `"::1"`, `"2001:db8::"`, `"::ffff:1.2.3.4"`, `"::1.2.3.4"`, `"1::2:3:4:5:6:7"`),
	unchanged("INET4", `"0.0.0.0"`, `"10.0.0.0"`, `"255.255.255.255"`),
	unchanged("YEAR(2)", "1970", "2069"),
	ofType("TIMESTAMP(1) NULL", "'1970-01-01 00:00:00.5'", `"1970-01-01T00:00:00.5Z"`),
	ofType("VARCHAR(255) COMPRESSED CHARSET latin1", "REPEAT('é', 255)", `"`+strings.Repeat("é", 255)+`"`, "'a'", `"a"`, "''", `""`),
	ofType("BLOB COMPRESSED", "REPEAT(x'00', 3000)", `"`+strings.Repeat("A", 4000)+`"`),
	ofType("JSON", `'{"b": 1.50e0, "a": 1}'`, `{"b":1.50e0,"a":1}`, `'{"a": 1'`, `"{\"a\": 1"`, "'1 2'", `"1 2"`, "''", `""`),
	ofType("LONGTEXT CHARSET latin1 CHECK (json_valid(v))", `'[ "é" ]'`, `["é"]`),
}

func TestExtremes(t *testing.T) {
	withEachMetadata(t, func(t *testing.T, l *lab) {
		l.requireExtremes(t, commonExtremes)
		if l.mariadb {
			l.requireExtremes(t, mariadbExtremes)
			return
		}
		l.requireExtremes(t, mysqlExtremes)
		if l.Server.AtLeast(8, 0) {
			l.requireExtremes(t, []extreme{geographicExtreme})
		}
		if l.Server.AtLeast(9, 0) {
			l.requireExtremes(t, []extreme{vectorExtreme})
		}
	})
	if l := fullMetadataLab(t); l.mariadb {
		l.Exec(t, "SET GLOBAL mysql56_temporal_format = OFF")
		defer l.Exec(t, "SET GLOBAL mysql56_temporal_format = ON")
		l.requireExtremes(t, temporalExtremes)
		assert.Contains(t, l.load(t, "t").Columns[1].Type, "mariadb-5.3")
	}
}

func (l *lab) requireExtremes(t *testing.T, extremes []extreme) {
	for _, e := range extremes {
		if l.mariadb && strings.Contains(e.column, "gb18030") {
			continue // MariaDB lacks it
		}
		t.Run(e.column[:min(40, len(e.column))], func(t *testing.T) {
			var rows []string
			spelling := strings.NewReplacer()
			if l.Server.IsMySQL57() { // it takes a hexadecimal literal in JSON for a BIT
				spelling = strings.NewReplacer(" EMPTY", "()", "base64:type15", "base64:type16")
			}
			for i := 0; i < len(e.pairs); i += 2 {
				rows = append(rows, spelling.Replace(e.pairs[i])+", 7, 'z'")
			}
			// The last two columns show up a miscount in the map's lists of signs and charsets.
			r := l.record(t, "SET @unused = 0 /*M! , check_constraint_checks = OFF */; DROP TABLE IF EXISTS t; "+
				"CREATE TABLE t (id INT PRIMARY KEY, v "+e.column+", n INT UNSIGNED, s CHAR(1) CHARSET ascii); "+insert("t", rows))
			for i, got := range l.bothWays(t, r, l.load(t, "t"))[1] {
				assert.Equal(t, spelling.Replace(e.pairs[2*i+1]), got.JSON)
			}
		})
	}
}
