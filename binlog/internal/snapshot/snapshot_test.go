package snapshot

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// querier answers each statement with no rows, and with the error that it gives for it.
type querier func(sql string) error

func (q querier) Query(_ context.Context, sql string, _ func([][]byte) error) error { return q(sql) }

func (querier) Reserve(context.Context, []schema.Name) error { return nil }

func TestABadRowIsToldFromOtherRefusals(t *testing.T) {
	table := &schema.Table{Columns: []schema.Column{{Name: "id", Kind: schema.Integer, Size: 4}}}
	query := schema.Query{From: "t", Keys: []string{"1"}, Parts: []schema.Part{{Alias: "t", Table: table, Key: []string{"id"}}}, Limit: 1}
	judge := func(failure error, failsForNoRows bool) error {
		return blame(t.Context(), querier(func(sql string) error {
			if failsForNoRows || !strings.HasSuffix(sql, " LIMIT 0") {
				return failure
			}
			return nil
		}), new(value.Charsets), query, failure)
	}
	for _, code := range []uint16{1690, 1411, 1242, 9999} {
		assert.ErrorIs(t, judge(&mysql.MyError{Code: code}, false), schema.ErrBadRow, code)
		assert.NotErrorIs(t, judge(&mysql.MyError{Code: code}, true), schema.ErrBadRow, code)
	}
	denied, slow := judge(&mysql.MyError{Code: 1142}, false), judge(&mysql.MyError{Code: 3024}, false)
	assert.ErrorIs(t, denied, schema.ErrRefused)
	assert.NotErrorIs(t, denied, schema.ErrBadRow)
	assert.ErrorIs(t, slow, schema.ErrTooMuch)
	assert.NotErrorIs(t, slow, schema.ErrBadRow)
	assert.Equal(t, io.EOF, judge(io.EOF, false))
}
