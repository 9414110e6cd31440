package page

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// rows answers a query with these ids, and notes its text.
type rows struct {
	ids []string
	sql string
}

func (r *rows) Query(_ context.Context, sql string, row func([][]byte) error) error {
	r.sql = sql
	for _, id := range r.ids {
		if err := row([][]byte{[]byte(id), []byte(id)}); err != nil {
			return err
		}
	}
	return nil
}

func TestAFullPageLeadsToTheNext(t *testing.T) {
	table := &schema.Table{Name: schema.Name{Database: "d", Table: "t"}, Columns: []schema.Column{{Name: "id", Kind: schema.Integer, Type: "int"}}}
	spec := &change.TopicSpec{Inputs: []change.Input{{Table: table.Name, Key: []string{"id"}, Uses: func(string) bool { return true }}}}
	p, err := plan.New(spec, 0, table, new(value.Charsets))
	require.NoError(t, err)

	first, second := New(), New()
	require.NoError(t, first.Read(t.Context(), &rows{ids: []string{"1", "2"}}, Query{Plan: p, Limit: 2}))
	assert.True(t, first.More)
	assert.JSONEq(t, `{"id":2}`, string(first.JSON(&first.Rows[1])))
	assert.Equal(t, []string{"3"}, first.Absent([]string{"2", "3"}))

	rest := &rows{ids: []string{"3"}}
	require.NoError(t, second.Read(t.Context(), rest, Query{Plan: p, Limit: 2, After: first.Last}))
	assert.Contains(t, rest.sql, "`id`>2")
	assert.False(t, second.More)
}
