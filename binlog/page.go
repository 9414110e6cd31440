package binlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

const (
	// A page aims at targetPageBytes, and takes no further row past maxPageBytes.
	targetPageBytes = 1 << 20
	maxPageBytes    = 4 << 20
	firstPageRows   = 64
	maxPageRows     = 4096
	// keysPerRead bounds the keys in one statement.
	keysPerRead = 500
)

// A reading is one short SELECT, in the order of the table's key.
type reading struct {
	plan     *plan
	joins    string
	filter   string
	after    []string // literals of the last row that was read
	limit    int
	keysOnly bool
	everyRow bool // also those that the tap's where leaves out
	// backwards reads from the table's end. It does not go with after.
	backwards bool
}

// A page holds the rows of readings, already encoded.
type page struct {
	data []byte
	rows []pageRow
	last []string // to go on after
	more bool     // rows may follow
	// excluded counts the rows that were read and do not meet the tap's where.
	excluded int
}

type pageRow struct {
	plan             *plan
	key, json, after int // where each starts in data; the parents follow the JSON
	end              int
	rejection        string
}

var pages = sync.Pool{New: func() any { return new(page) }}

func newPage() *page { return pages.Get().(*page) } //nolint:errcheck // the pool holds nothing else

func (pg *page) release() {
	if cap(pg.data) <= maxPageBytes {
		clear(pg.rows)
		*pg = page{data: pg.data[:0], rows: pg.rows[:0]}
		pages.Put(pg)
	}
}

func (pg *page) key(row *pageRow) []byte     { return pg.data[row.key:row.json] }
func (pg *page) json(row *pageRow) []byte    { return pg.data[row.json:row.after] }
func (pg *page) parents(row *pageRow) []byte { return pg.data[row.after:row.end] }

// keys lists the keys that name a row.
func (pg *page) keys() (keys []string) {
	for i := range pg.rows {
		if pg.rows[i].rejection != nullKeyReason {
			keys = append(keys, string(pg.key(&pg.rows[i])))
		}
	}
	return slices.Compact(keys)
}

func (pg *page) asRows() (rows []change.Row) {
	for i := range pg.rows {
		if row := &pg.rows[i]; row.rejection == "" {
			rows = append(rows, change.Row{Key: string(pg.key(row)), Parents: pg.parents(row), JSON: pg.json(row)})
		}
	}
	return rows
}

// nextLimit sizes the following page by this one's rows.
func (pg *page) nextLimit(limit int) int {
	perRow := 1 + len(pg.data)/max(1, len(pg.rows))
	return max(1, min(4*limit, targetPageBytes/perRow, maxPageRows))
}

func (p *plan) alias() string { return cmp.Or(p.feed.Alias, "t") }

func (p *plan) columnsSQL(columns []int) []string { return qualified(p.alias(), p.table, columns) }

func (r *reading) screened() bool { return r.plan.filter.sql != "" && !r.everyRow }

func (r *reading) sql(columns []int) string {
	p := r.plan
	selected, order := p.columnsSQL(columns), p.columnsSQL(p.order)
	for i, column := range columns {
		selected[i] = p.codecs[column].Select(selected[i])
	}
	var beyond, conditions []string
	for i, column := range p.order {
		selected = append(selected, p.codecs[column].SelectCursor(order[i]))
		if r.after != nil { // spelled out, since a comparison of rows is not always read as a range
			var terms []string
			for equal := range i {
				terms = append(terms, order[equal]+"="+r.after[equal])
			}
			beyond = append(beyond, strings.Join(append(terms, order[i]+">"+r.after[i]), " AND "))
		}
	}
	if r.screened() {
		selected = append(selected, p.filter.sql)
	}
	for _, condition := range []string{r.filter, strings.Join(beyond, " OR ")} {
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	if r.backwards {
		for i := range order {
			order[i] += " DESC"
		}
	}
	return fmt.Sprintf("SELECT %s FROM %s AS %s%s WHERE %s ORDER BY %s LIMIT %d", strings.Join(selected, ","), p.table.Name.SQL(),
		schema.Quote(p.alias()), r.joins, cmp.Or(strings.Join(conditions, " AND "), "TRUE"), strings.Join(order, ","), r.limit)
}

// read adds a reading's rows to the page.
func (pg *page) read(ctx context.Context, conn *wire.Conn, r reading) error {
	p, columns := r.plan, r.plan.used
	keysOnly := r.keysOnly || p.feed.KeysOnly
	if keysOnly {
		columns = union(p.key, p.order)
	}
	row := image{make([]value.Cell, len(p.table.Columns)), p.codecs}
	cursor := make([][]byte, len(p.order))
	var parents []byte
	count, was := 0, *pg
	pg.more = false
	err := conn.Query(ctx, r.sql(columns), func(values [][]byte) (err error) {
		if pg.more = pg.more || len(pg.data) > maxPageBytes; pg.more {
			return nil
		}
		count++
		for i := range cursor {
			cursor[i] = append(cursor[i][:0], values[len(columns)+i]...)
		}
		if r.screened() && string(values[len(values)-1]) != "1" {
			pg.excluded++
			return nil
		}
		fill(row.cells, columns, values)
		entry := pageRow{plan: p, key: len(pg.data)}
		var named bool
		if pg.data, named, err = p.appendKey(pg.data, row, image{}); err != nil {
			return fmt.Errorf("a key of %s: %w", p.table.Name, err)
		}
		entry.json, parents = len(pg.data), parents[:0]
		if !named {
			entry.rejection = nullKeyReason
		} else if !keysOnly {
			if parents, pg.data, err = p.encode(parents, pg.data, row); err != nil {
				entry.rejection, pg.data = err.Error(), pg.data[:entry.json]
			}
		}
		entry.after = len(pg.data)
		pg.data = append(pg.data, parents...)
		entry.end = len(pg.data)
		pg.rows = append(pg.rows, entry)
		return nil
	})
	if p.feed.KeysOnly && r.screened() && isBadRow(err) { // whoever builds the documents parks that row
		*pg, r.everyRow = was, true
		return pg.read(ctx, conn, r)
	}
	if pg.more = pg.more || count == r.limit; err != nil || count == 0 || !pg.more {
		return err
	}
	pg.last = make([]string, len(cursor))
	for i, column := range p.order {
		if pg.last[i], err = p.codecs[column].Cursor(cursor[i]); err != nil {
			return fmt.Errorf("a key of %s: %w", p.table.Name, err)
		}
	}
	return nil
}

// readKeys adds the rows that have these keys. It leaves more set if they did not all fit.
func (pg *page) readKeys(ctx context.Context, conn *wire.Conn, plans []*plan, keys []string, keysOnly bool) error {
	for _, p := range plans {
		if filter := p.locate(p.columnsSQL(p.key), keys); filter != "" {
			if err := pg.read(ctx, conn, reading{plan: p, filter: filter, limit: len(keys) + 1, keysOnly: keysOnly}); err != nil || pg.more {
				return err
			}
		}
	}
	return nil
}

// absent gives those of the keys that the page has no row for.
func (pg *page) absent(keys []string) (absent []string) {
	found := make(map[string]bool, len(pg.rows))
	for i := range pg.rows {
		found[string(pg.key(&pg.rows[i]))] = true
	}
	for _, key := range keys {
		if !found[key] {
			absent = append(absent, key)
		}
	}
	return absent
}
