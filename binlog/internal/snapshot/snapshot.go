// Package snapshot runs the queries from which an indexer builds a document out of several tables.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// Columns gives the types of a statement's result. An error from the server matches schema.ErrRefused.
func Columns(ctx context.Context, db *upstream.MySQL, sql string) (columns []schema.Column, err error) {
	err = db.RetryWhileLocked(ctx, func() error {
		return db.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) error {
			columns, err = conn.Columns(ctx, sql)
			return markRefusal(wire.Reveal(err))
		})
	})
	return columns, err
}

func markRefusal(err error) error {
	if wire.IsExhausted(err) {
		err = fmt.Errorf("%w: %w", schema.ErrTooMuch, err)
	}
	if wire.IsDenied(err) {
		err = fmt.Errorf("%w: %w", schema.ErrDenied, err)
	}
	if wire.ErrorCode(err) != 0 && !wire.IsLockWait(err) {
		return fmt.Errorf("%w: %w", schema.ErrRefused, err)
	}
	return err
}

// A session is a *wire.Conn.
type session interface {
	page.Querier
	Reserve(ctx context.Context, tables []schema.Name) error
}

// blame tells whether rows have caused a query's failure. They have if the server accepts the same query for no rows.
func blame(ctx context.Context, conn session, charsets *value.Charsets, query schema.Query, failure error) error {
	if !wire.MayDependOnRows(failure) {
		return markRefusal(failure)
	}
	query.Limit, query.Reserve = 0, nil
	if run(ctx, conn, charsets, query, func(*schema.Result) error { return nil }) != nil {
		return markRefusal(failure)
	}
	// This text goes only to the list of parked documents, which needs the token.
	return markRefusal(fmt.Errorf("%w: %w", schema.ErrBadRow, wire.Reveal(failure)))
}

// Read runs queries that, if consistent is set, all see the same moment. It must be short. If it finds a table locked,
// it calls read again once the table is free.
func Read(ctx context.Context, db *upstream.MySQL, consistent bool, read func(schema.Runner) error) error {
	return db.RetryWhileLocked(ctx, func() error { return readOnce(ctx, db, consistent, read) })
}

func readOnce(ctx context.Context, db *upstream.MySQL, consistent bool, read func(schema.Runner) error) error {
	return db.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) (err error) {
		if err := db.BeforeRead(ctx, conn); err != nil {
			return err
		}
		if consistent {
			if err := conn.Exec(ctx, "START TRANSACTION READ ONLY"); err != nil {
				return err
			}
			defer func() {
				if conn.Broken() { // closing it ends the transaction
					conn.Close()
				} else if failure := conn.Exec(ctx, "ROLLBACK"); failure != nil {
					conn.Close()
					err = errors.Join(err, failure)
				}
			}()
		}
		return read(func(query schema.Query, row func(*schema.Result) error) error {
			if len(query.Parts) == 0 {
				return conn.Reserve(ctx, query.Reserve)
			}
			query.WithoutConstants = conn.Server.MariaDB && query.Template != nil || conn.Server.IsMySQL57()
			if err := run(ctx, conn, db.Charsets(), query, row); err != nil || query.Template == nil {
				return blame(ctx, conn, db.Charsets(), query, err)
			}
			return requireWhole(ctx, conn)
		})
	})
}

// A partReader turns one part's share of a selected row into a result.
type partReader struct {
	schema.Part
	plan    *plan.Plan
	columns []int // of the table, for its key and its parents
	values  plan.Codecs
	// selected has the position in the select list of each of columns, and then of each value.
	selected []int
	row      plan.Image
	key      []byte
}

func newPartReader(part schema.Part, charsets *value.Charsets) (*partReader, error) {
	input := change.Input{Table: part.Pattern, Key: part.Key, Uses: func(string) bool { return false }}
	p, err := plan.New(&change.TopicSpec{Inputs: []change.Input{input}, Alias: part.Alias}, 0, part.Table, charsets)
	if err != nil {
		return nil, err
	}
	r := &partReader{Part: part, plan: p, columns: p.Used, values: plan.NewCodecs(&schema.Table{Columns: part.Values}, charsets)}
	r.row = plan.Image{Cells: make([]value.Cell, len(part.Table.Columns)), Encoder: p.Codecs}
	return r, nil
}

// SQL gives the statement for a query. It is empty if none of the query's keys can name a row.
func SQL(charsets *value.Charsets, query schema.Query) (string, error) {
	_, sql, err := prepare(charsets, query)
	return sql, err
}

func prepare(charsets *value.Charsets, query schema.Query) (readers []*partReader, sql string, err error) {
	var selected []string
	// An expression that several parts need is selected once.
	positionOf := func(expression string) int {
		if !slices.Contains(selected, expression) {
			selected = append(selected, expression)
		}
		return slices.Index(selected, expression)
	}
	for _, part := range query.Parts {
		r, err := newPartReader(part, charsets)
		if err != nil {
			return nil, "", err
		}
		for i, name := range r.plan.ColumnsSQL(r.columns) {
			r.selected = append(r.selected, positionOf(r.plan.Codecs[r.columns[i]].Select(name)))
		}
		for i, column := range part.Values {
			r.selected = append(r.selected, positionOf(r.values[i].Select(schema.Qualify(part.Alias, column.Name))))
		}
		readers = append(readers, r)
	}
	first := readers[0].plan
	key := first.ColumnsSQL(first.Key)
	if query.Template != nil {
		key = query.Template.Key
	}
	locate := first.Locate
	if query.WithoutConstants {
		locate = first.LocateWithoutConstants
	}
	filter := locate(key, query.Keys)
	if filter == "" {
		return nil, "", nil
	}
	if query.Limit == 0 { // MySQL reads the rows of some derived tables while it plans, whatever the limit
		filter = "FALSE"
	}
	sql = "SELECT "
	if query.Distinct {
		sql += "DISTINCT "
	}
	sql += strings.Join(selected, ",") + " FROM "
	if query.Template != nil {
		sql += "(" + query.Template.With(filter) + ") AS " + schema.Quote(first.Alias())
	} else {
		sql += query.From + " WHERE " + filter
	}
	if query.Where != "" {
		sql += " AND " + query.Where
	}
	if query.Order != "" {
		sql += " ORDER BY " + query.Order
	}
	return readers, fmt.Sprintf("%s LIMIT %d", sql, query.Limit), nil
}

// requireWhole fails if the server has cut a value of the last result, of which it only warns.
func requireWhole(ctx context.Context, conn *wire.Conn) error {
	const cutByGroupConcat, overMaxAllowedPacket = "1260", "1301"
	if !conn.Warned() {
		return nil
	}
	cut := false
	err := conn.Query(ctx, "SHOW WARNINGS", func(values [][]byte) error {
		cut = cut || string(values[1]) == cutByGroupConcat || string(values[1]) == overMaxAllowedPacket
		return nil
	})
	if err == nil && cut {
		return fmt.Errorf("%w: a value is longer than the server's max_allowed_packet or than a document may be, and was cut; aggregate fewer rows", schema.ErrBadRow)
	}
	return err
}

func run(ctx context.Context, conn session, charsets *value.Charsets, query schema.Query, row func(*schema.Result) error) error {
	readers, sql, err := prepare(charsets, query)
	if sql == "" {
		return err
	}
	if err := conn.Reserve(ctx, query.Reserve); err != nil {
		return err
	}
	var result schema.Result
	var scratch []byte
	return conn.Query(ctx, sql, func(values [][]byte) error {
		result, scratch = schema.Result{Keys: result.Keys[:0], Values: result.Values[:0], Parents: result.Parents[:0]}, scratch[:0]
		for _, r := range readers {
			scratch = r.convert(values, &result, scratch)
		}
		return row(&result)
	})
}

func (r *partReader) convert(values [][]byte, into *schema.Result, scratch []byte) []byte {
	var named bool
	var err error
	for i, column := range r.columns {
		r.row.Cells[column] = plan.CellOf(values[r.selected[i]])
	}
	r.key, named, err = r.plan.AppendKey(r.key[:0], r.row, plan.Image{})
	into.Keys = append(into.Keys, r.key)
	if !named {
		into.Keys[len(into.Keys)-1] = nil
	} else if r.key == nil {
		into.Keys[len(into.Keys)-1] = []byte{}
	}
	if r.Parents && err == nil {
		into.Parents, err = plan.AppendParentRefs(into.Parents, r.plan.ForeignKeys, r.row)
	}
	for i, position := range r.selected[len(r.columns):] {
		raw, from := values[position], len(scratch)
		if raw == nil || err != nil {
			scratch = append(scratch, "null"...)
		} else {
			scratch, err = r.values[i].AppendJSON(scratch, raw)
		}
		into.Values = append(into.Values, scratch[min(from, len(scratch)):])
	}
	if err != nil {
		into.Unreadable = errors.Join(into.Unreadable, err)
	}
	return scratch
}
