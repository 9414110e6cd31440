package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

func TestOnlyAChangeThatMattersLeadsToACopy(t *testing.T) {
	name := schema.Name{Database: "shop", Table: "products"}
	with := func(columns ...string) *schema.Table {
		table := &schema.Table{Name: name}
		for _, column := range columns {
			table.Columns = append(table.Columns, schema.Column{Name: column, Kind: schema.Integer, Type: "int"})
		}
		return table
	}
	topic := &sequencer.Topic{Spec: &change.TopicSpec{Inputs: []change.Input{
		{Table: name, Key: []string{"id"}, Uses: func(column string) bool { return column != "unused" }},
	}}}
	modify := statement.Touch{Modified: []string{"stock"}}
	for title, c := range map[string]struct {
		statements       []statement.Touch
		lost             bool
		found            *schema.Table
		copies, unlogged bool
	}{
		"an unused column is added":    {statements: []statement.Touch{{}}, found: with("id", "stock", "unused")},
		"a used column is added":       {statements: []statement.Touch{{}}, found: with("id", "stock", "price"), copies: true},
		"a column is modified once":    {statements: []statement.Touch{modify}, found: with("id", "stock")},
		"and then back again":          {statements: []statement.Touch{modify, modify}, found: with("id", "stock"), copies: true},
		"rows were lost":               {lost: true, found: with("id", "stock"), copies: true},
		"the table is dropped":         {statements: []statement.Touch{{Rows: true}}, copies: true},
		"it vanishes with no such DDL": {copies: true, unlogged: true},
	} {
		t.Run(title, func(t *testing.T) {
			table := &Table{Name: name, Definition: with("id", "stock"), Uses: []Use{{Topic: topic}}, pending: &pendingSchema{lost: c.lost}}
			for _, touch := range c.statements {
				table.pending.addStatement(touch, false)
			}
			repairs := repairsFor(Lookup{Table: table, Definition: c.found}, new(value.Charsets))
			if !c.copies {
				assert.Empty(t, repairs)
				return
			}
			require.Len(t, repairs, 1)
			assert.True(t, repairs[0].job.All)
			assert.Equal(t, c.unlogged, repairs[0].job.Unlogged)
		})
	}
}
