package value_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/value"
	"tailrace/integration/servers"
)

const productCount = 1000

// products is a typical table of twelve columns, with a pass over its rows for each way of decoding them.
type products struct{ fromImages, fromSelect, byGoMySQL func() }

func newProducts(t testing.TB) products {
	l := newLab(t, servers.MySQL(t))
	rows := make([]string, productCount)
	for i := range rows {
		rows[i] = fmt.Sprintf(`'SKU-%08d', 'Café table, oak, model %[1]d', '%[2]s', %[1]d.99, %[1]d, 1, %[1]d.25, 'live', '{"color": "red", "sizes": [1, 2]}',
			'2024-02-29 08:00:00.120', '2024-06-01 08:00:00'`, i*37, strings.Repeat("Solid and plain. ", 6))
	}
	r := l.record(t, `CREATE TABLE t (id BIGINT PRIMARY KEY, sku CHAR(12) CHARSET latin1, title VARCHAR(200), about TEXT, price DECIMAL(10,2), stock INT,
		active TINYINT, weight DOUBLE, state ENUM('draft','live'), extra JSON, created DATETIME(3), updated TIMESTAMP NULL); `+insert("t", rows))
	table := l.load(t, "t")
	layout, err := l.bind(t, r, table)
	require.NoError(t, err)
	var codecs []*value.Codec
	var expressions []string
	for i, c := range table.Columns {
		codecs = append(codecs, value.NewCodec(&c, &charsets))
		expressions = append(expressions, codecs[i].Select(c.Name))
	}
	selected := l.session.Rows(t, "SELECT "+strings.Join(expressions, ", ")+" FROM t")
	cells, out, parser := make([]value.Cell, layout.Width()), make([]byte, 0, 4096), replication.NewBinlogParser()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	return products{
		fromImages: func() {
			for _, event := range r.rows {
				for data := event.data; len(data) > 0; out = out[:0] {
					data, err = layout.Split(data, event.present[0], false, cells)
					check(err)
					for i := range cells {
						out, err = layout.AppendJSON(out, i, cells[i].Raw)
						check(err)
					}
				}
			}
		},
		fromSelect: func() {
			for _, row := range selected {
				for i, codec := range codecs {
					out, err = codec.AppendJSON(out, row[i])
					check(err)
				}
				out = out[:0]
			}
		},
		byGoMySQL: func() {
			for _, raw := range r.whole {
				_, err := parser.Parse(raw)
				check(err)
			}
		},
	}
}

func TestDecodingDoesNotAllocateForEachValue(t *testing.T) {
	p := newProducts(t)
	// Not zero, because the race detector makes pools drop a quarter of what they are given.
	require.Less(t, testing.AllocsPerRun(3, p.fromImages), float64(productCount))
	require.Less(t, testing.AllocsPerRun(3, p.fromSelect), float64(productCount))
}

// go-mysql stops at Go values, so it does less than the other two.
func BenchmarkTwelveColumns(b *testing.B) {
	p := newProducts(b)
	run := func(name string, pass func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				pass()
			}
			b.ReportMetric(float64(b.N)*productCount/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("image", p.fromImages)
	run("select", p.fromSelect)
	run("go-mysql", p.byGoMySQL)
}
