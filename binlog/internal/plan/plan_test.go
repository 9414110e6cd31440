package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

func TestAKeyOfAPatternStartsWithItsTable(t *testing.T) {
	table := &schema.Table{
		Name:    schema.Name{Database: "shop", Table: "orders_1"},
		Columns: []schema.Column{{Name: "id", Kind: schema.Integer}, {Name: "secret", Kind: schema.Integer}, {Name: "total", Kind: schema.Integer}},
		Indexes: []schema.Index{{Name: "PRIMARY", Columns: []string{"id"}, Primary: true, Unique: true}},
	}
	input := change.Input{Table: schema.Name{Database: "shop", Table: "orders_*"}, Uses: func(column string) bool { return column != "secret" }}
	p, err := New(&change.TopicSpec{Inputs: []change.Input{input}}, 0, table, new(value.Charsets))
	require.NoError(t, err)
	row := Image{Cells: make([]value.Cell, 3), Encoder: p.Codecs}
	Fill(row.Cells, []int{0, 1, 2}, [][]byte{[]byte("7"), []byte("1"), nil})

	key, _, err := p.AppendKey(nil, row, Image{})
	require.NoError(t, err)
	assert.Equal(t, "orders_1:7", string(key))
	_, encoded, err := p.Encode(nil, nil, row)
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":7,"total":null}`, string(encoded))
	assert.Equal(t, "id IN (7)", p.Locate([]string{"id"}, []string{"orders_1:7", "orders_2:8"}))
}
