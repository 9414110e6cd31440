// Package page reads a bounded part of a table with one SELECT, and holds its rows in their encoded form.
package page

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
)

const (
	// A page aims at targetPageBytes, and takes no further row past maxPageBytes.
	targetPageBytes = 1 << 20
	maxPageBytes    = 4 << 20
	// FirstRows is the size of the first page, before the size of a row is known. MaxRows is that of the largest.
	FirstRows = 64
	MaxRows   = 4096
	// KeysPerRead bounds the keys in one statement.
	KeysPerRead = 500
)

// ErrTooWide says that the rows of a list of keys do not fit one page.
var ErrTooWide = errors.New("the rows do not fit one page")

// A Querier runs a statement, and lends each row of its result to a function.
type Querier interface {
	Query(ctx context.Context, sql string, row func(values [][]byte) error) error
}

// A Page holds the encoded rows of one or more queries.
type Page struct {
	data []byte
	Rows []Row
	Last []string // the cursor from which the next page goes on
	More bool     // rows may follow
	// Excluded counts the rows that were read and do not meet the rule's where.
	Excluded int
	// shrunkTo is the limit that the server could manage, if it has refused a higher one.
	shrunkTo int
}

// A Row is one row of a page. Rejection says why it cannot be indexed, if it cannot.
type Row struct {
	Plan               *plan.Plan
	key, json, parents int // where each starts in data
	end                int
	Rejection          string
}

var pages = sync.Pool{New: func() any { return new(Page) }}

// New returns an empty page. The caller releases it.
func New() *Page { return pages.Get().(*Page) } //nolint:errcheck // the pool holds nothing else

// Release lets a later page reuse the memory.
func (pg *Page) Release() {
	if cap(pg.data) <= maxPageBytes {
		clear(pg.Rows)
		*pg = Page{data: pg.data[:0], Rows: pg.Rows[:0]}
		pages.Put(pg)
	}
}

// Key, JSON and Parents return the parts of a row. They are valid until Release.
func (pg *Page) Key(row *Row) []byte { return pg.data[row.key:row.json] }

func (pg *Page) JSON(row *Row) []byte { return pg.data[row.json:row.parents] }

func (pg *Page) Parents(row *Row) []byte { return pg.data[row.parents:row.end] }

// Keys lists the keys that name a row.
func (pg *Page) Keys() (keys []string) {
	for i := range pg.Rows {
		if pg.Rows[i].Rejection != plan.NullKeyReason {
			keys = append(keys, string(pg.Key(&pg.Rows[i])))
		}
	}
	return slices.Compact(keys)
}

// AsRows returns the rows that are not rejected, for a comparison with an index.
func (pg *Page) AsRows() (rows []change.Row) {
	for i := range pg.Rows {
		if row := &pg.Rows[i]; row.Rejection == "" {
			rows = append(rows, change.Row{Key: string(pg.Key(row)), Parents: pg.Parents(row), JSON: pg.JSON(row)})
		}
	}
	return rows
}

// NextLimit sizes the following page by this one's rows.
func (pg *Page) NextLimit(limit int) int {
	perRow := 1 + len(pg.data)/max(1, len(pg.Rows))
	if pg.shrunkTo > 0 {
		return pg.shrunkTo
	}
	return max(1, min(4*limit, targetPageBytes/perRow, MaxRows))
}

// Read adds a query's rows to the page. If they are too much for the server, it adds fewer, and sets More. A query for keys
// only is left to its caller to shrink, who knows what it looks for.
func (pg *Page) Read(ctx context.Context, conn Querier, q Query) error {
	err := pg.read(ctx, conn, q)
	for wire.IsExhausted(err) && q.Limit > 1 && !q.KeysOnly {
		q.Limit = max(1, q.Limit/4)
		pg.shrunkTo = q.Limit
		err = pg.read(ctx, conn, q)
	}
	return err
}

// read runs one query. If that fails, the page stays as it was.
func (pg *Page) read(ctx context.Context, conn Querier, q Query) error {
	p, columns := q.Plan, q.Plan.Used
	keysOnly := q.KeysOnly || p.Spec.KeysOnly
	if keysOnly {
		columns = lists.Union(p.Key, p.Order)
	}
	row := plan.Image{Cells: make([]value.Cell, len(p.Table.Columns)), Encoder: p.Codecs}
	cursor := make([][]byte, len(p.Order))
	var parents []byte
	count, was := 0, *pg
	pg.More = false
	err := conn.Query(ctx, q.sql(columns), func(values [][]byte) (err error) {
		pg.More = pg.More || len(pg.data) > maxPageBytes
		if pg.More {
			return nil
		}
		count++
		for i := range cursor {
			cursor[i] = append(cursor[i][:0], values[len(columns)+i]...)
		}
		if q.filtered() && string(values[len(values)-1]) != "1" {
			pg.Excluded++
			return nil
		}
		plan.Fill(row.Cells, columns, values)
		entry := Row{Plan: p, key: len(pg.data)}
		var named bool
		if pg.data, named, err = p.AppendKey(pg.data, row, plan.Image{}); err != nil {
			return fmt.Errorf("a key of %s: %w", p.Table.Name, err)
		}
		entry.json, parents = len(pg.data), parents[:0]
		if !named {
			entry.Rejection = plan.NullKeyReason
		} else if !keysOnly {
			if parents, pg.data, err = p.Encode(parents, pg.data, row); err != nil {
				entry.Rejection, pg.data = err.Error(), pg.data[:entry.json]
			}
		}
		entry.parents = len(pg.data)
		pg.data = append(pg.data, parents...)
		entry.end = len(pg.data)
		pg.Rows = append(pg.Rows, entry)
		return nil
	})
	if err != nil {
		*pg = was
		// If a row makes the where fail or slow, whoever builds the documents parks it.
		if p.Spec.KeysOnly && q.filtered() && (wire.MayDependOnRows(err) || wire.IsExhausted(err)) {
			q.everyRow = true
			return pg.read(ctx, conn, q)
		}
		return err
	}
	pg.More = pg.More || count == q.Limit
	if count == 0 || !pg.More {
		return nil
	}
	pg.Last = make([]string, len(cursor))
	for i, column := range p.Order {
		if pg.Last[i], err = p.Codecs[column].Cursor(cursor[i]); err != nil {
			return fmt.Errorf("a key of %s: %w", p.Table.Name, err)
		}
	}
	return nil
}

// ReadKeys adds the rows that have these keys. It leaves More set if they did not all fit.
func (pg *Page) ReadKeys(ctx context.Context, conn Querier, plans []*plan.Plan, keys []string, keysOnly bool) error {
	for _, p := range plans {
		if err := pg.readKeysOf(ctx, conn, p, keys, keysOnly); err != nil || pg.More {
			return err
		}
	}
	return nil
}

// readKeysOf reads one table, in halves if the keys are too much for the server.
func (pg *Page) readKeysOf(ctx context.Context, conn Querier, p *plan.Plan, keys []string, keysOnly bool) error {
	filter := p.Locate(p.ColumnsSQL(p.Key), keys)
	if filter == "" {
		return nil
	}
	err := pg.read(ctx, conn, Query{Plan: p, Filter: filter, Limit: len(keys) + 1, KeysOnly: keysOnly})
	if !wire.IsExhausted(err) || len(keys) == 1 {
		return err
	}
	if err := pg.readKeysOf(ctx, conn, p, keys[:len(keys)/2], keysOnly); err != nil || pg.More {
		return err
	}
	return pg.readKeysOf(ctx, conn, p, keys[len(keys)/2:], keysOnly)
}

// Absent gives those of the keys that the page has no row for.
func (pg *Page) Absent(keys []string) (absent []string) {
	found := make(map[string]bool, len(pg.Rows))
	for i := range pg.Rows {
		found[string(pg.Key(&pg.Rows[i]))] = true
	}
	for _, key := range keys {
		if !found[key] {
			absent = append(absent, key)
		}
	}
	return absent
}
