package tables

import (
	"tailrace/binlog/internal/plan"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
)

// A pattern may have thousands of tables with the same columns. Their definitions and plans hold those only once.

// alikeColumns has one list for each set of columns, by its stored form.
type alikeColumns map[string][]schema.Column

// share is for a definition that nothing else refers to yet. It may be nil.
func (a alikeColumns) share(definition *schema.Table) {
	if definition == nil {
		return
	}
	key := string(stored.Encode(definition.Columns))
	if a[key] == nil {
		a[key] = definition.Columns
	}
	definition.Columns = a[key]
}

// alikeCodecs has the codecs of each shared list of columns, by its first.
type alikeCodecs map[*schema.Column]plan.Codecs

// share is for a plan that nothing else refers to yet.
func (a alikeCodecs) share(p *plan.Plan) {
	first := &p.Table.Columns[0]
	if a[first] == nil {
		a[first] = p.Codecs
	}
	p.Codecs = a[first]
}
