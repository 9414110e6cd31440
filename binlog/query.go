package binlog

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// Columns gives the types of a statement's result. An error from the server matches schema.ErrRefused.
func (d *Database) Columns(ctx context.Context, sql string) (columns []schema.Column, err error) {
	err = d.pool.With(ctx, func(conn *wire.Conn) error {
		columns, err = conn.Columns(ctx, sql)
		return markRefusal(wire.Reveal(err))
	})
	return columns, err
}

// isBadRow reports whether a statement failed on some row's values: by a data exception, or in a regular expression.
func isBadRow(err error) bool {
	const firstRegexpCode, lastRegexpCode = 3684, 3700
	failure, ok := errors.AsType[*mysql.MyError](err)
	return ok && (strings.HasPrefix(failure.State, "22") || failure.Code >= firstRegexpCode && failure.Code <= lastRegexpCode)
}

func markRefusal(err error) error {
	if isBadRow(err) {
		// This text goes only to the list of parked documents, which needs the token.
		err = fmt.Errorf("%w: %w", schema.ErrBadRow, wire.Reveal(err))
	}
	if wire.ErrorCode(err) != 0 {
		return fmt.Errorf("%w: %w", schema.ErrRefused, err)
	}
	return err
}

// Snapshot runs queries that, if consistent is set, all see the same moment. It must be short.
func (d *Database) Snapshot(ctx context.Context, consistent bool, read func(schema.Runner) error) error {
	return d.pool.With(ctx, func(conn *wire.Conn) (err error) {
		if consistent {
			for _, sql := range []string{"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY"} {
				if err := conn.Exec(ctx, sql); err != nil {
					return err
				}
			}
			defer func() {
				if failure := conn.Exec(ctx, "ROLLBACK"); failure != nil {
					conn.Close()
					err = errors.Join(err, failure)
				}
			}()
		}
		return read(func(query schema.Query, row func(*schema.Result) error) error {
			return markRefusal(d.run(ctx, conn, query, row))
		})
	})
}

// A partReader turns one part's share of a selected row into a result.
type partReader struct {
	schema.Part
	plan    *plan
	columns []int // of the table, for its key and its parents
	values  codecs
	row     image
	key     []byte
}

func (d *Database) newPartReader(part schema.Part) (*partReader, error) {
	tap := change.Tap{Table: part.Pattern, Key: part.Key, Uses: func(string) bool { return false }}
	p, err := newPlan(&feed{Feed: change.Feed{Taps: []change.Tap{tap}, Alias: part.Alias}}, 0, part.Table, &d.charsets)
	if err != nil {
		return nil, err
	}
	r := &partReader{Part: part, plan: p, columns: p.used, values: newCodecs(&schema.Table{Columns: part.Values}, &d.charsets)}
	r.row = image{make([]value.Cell, len(part.Table.Columns)), p.codecs}
	return r, nil
}

func (d *Database) run(ctx context.Context, conn *wire.Conn, query schema.Query, row func(*schema.Result) error) error {
	var readers []*partReader
	var selected []string
	for _, part := range query.Parts {
		r, err := d.newPartReader(part)
		if err != nil {
			return err
		}
		for i, name := range r.plan.columnsSQL(r.columns) {
			selected = append(selected, r.plan.codecs[r.columns[i]].Select(name))
		}
		for i, column := range part.Values {
			selected = append(selected, r.values[i].Select(schema.Quote(part.Alias)+"."+schema.Quote(column.Name)))
		}
		readers = append(readers, r)
	}
	first := readers[0].plan
	filter := first.locate(first.columnsSQL(first.key), query.Keys)
	if filter == "" {
		return nil
	}
	if query.Order != "" {
		filter += " ORDER BY " + query.Order
	}
	var result schema.Result
	var scratch []byte
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT %d", strings.Join(selected, ","), query.From, filter, query.Limit)
	return conn.Query(ctx, sql, func(values [][]byte) error {
		result, scratch = schema.Result{Keys: result.Keys[:0], Values: result.Values[:0], Parents: result.Parents[:0]}, scratch[:0]
		for _, r := range readers {
			scratch = r.convert(values, &result, scratch)
			values = values[len(r.columns)+len(r.Values):]
		}
		return row(&result)
	})
}

func (r *partReader) convert(values [][]byte, into *schema.Result, scratch []byte) []byte {
	var named bool
	var err error
	fill(r.row.cells, r.columns, values)
	r.key, named, err = r.plan.appendKey(r.key[:0], r.row, image{})
	if into.Keys = append(into.Keys, r.key); !named {
		into.Keys[len(into.Keys)-1] = nil
	} else if r.key == nil {
		into.Keys[len(into.Keys)-1] = []byte{}
	}
	if r.Parents && err == nil {
		into.Parents, err = appendTokens(into.Parents, r.plan.links, r.row)
	}
	for i, raw := range values[len(r.columns):][:len(r.Values)] {
		from := len(scratch)
		if raw == nil || err != nil {
			scratch = append(scratch, "null"...)
		} else {
			scratch, err = r.values[i].AppendJSON(scratch, raw)
		}
		into.Values = append(into.Values, scratch[min(from, len(scratch)):])
	}
	into.Unreadable = errors.Join(into.Unreadable, err)
	return scratch
}
