package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// A model is a statement with all of its names resolved.
type model struct {
	top    *query
	blocks []*block
	// items are in the order of the text, with those inside a derived table before that table.
	items      []*item
	conditions []*condition
	subqueries map[*sqlparser.Subquery]*query
	// fields has what each column stands for. One that names a result column is in aliases instead, and an optional
	// one that no table has is in absent.
	fields  map[*sqlparser.ColName]field
	aliases map[*sqlparser.ColName]sqlparser.Expr
	absent  map[*sqlparser.ColName]bool
}

// A query is a SELECT, or a UNION of several.
type query struct {
	node     sqlparser.TableStatement
	branches []*block
	// limited is set if a LIMIT applies to several branches, and distinct if equal rows of several branches merge.
	limited, distinct bool
	// recursive is set for the body of a WITH RECURSIVE.
	recursive bool
}

// A block is one SELECT.
type block struct {
	node  *sqlparser.Select
	items []*item
	// inner lists its own items, and all those in its derived tables and subqueries.
	inner      []*item
	conditions []*condition
	outputs    []output
	// grouped is set if it has GROUP BY or an aggregate. groups are the plain columns of GROUP BY, and those that equal them.
	grouped bool
	groups  []field
	// partitions has the plain columns of PARTITION BY, for each window function.
	partitions [][]field
}

// An output is one result column of a block.
type output struct {
	name string
	expr sqlparser.Expr
	// fromStar is set if a * stands for it.
	fromStar bool
}

// An item is one entry of a FROM clause: a table, a derived table, or one whose rows cannot be traced, like JSON_TABLE.
type item struct {
	block *block
	// written is the name that the statement uses for it. alias is unique in the statement, and replaces that name.
	written sqlparser.TableName
	alias   string
	table   *schema.Table
	query   *query
	// argument is the document that a JSON_TABLE reads.
	argument sqlparser.Expr
	names    []string // of its columns
	// optional is set on the side of an outer join that may be all NULL. deciding are the conditions that decide that.
	optional bool
	deciding []*condition

	// These are for a table, and become its schema.Dependency.
	used, decides       []string
	allUsed, suppresses bool
}

// A field is one column of an item.
type field struct {
	item     *item
	position int
}

func (f field) name() string { return f.item.names[f.position] }

// column is only for a field of a table.
func (f field) column() *schema.Column { return &f.item.table.Columns[f.position] }

func (it *item) find(name string) (field, bool) {
	position := slices.IndexFunc(it.names, func(own string) bool { return sameName(own, name) })
	return field{it, position}, position >= 0
}

func (it *item) fields() (fields []field) {
	for position := range it.names {
		fields = append(fields, field{it, position})
	}
	return fields
}

func addName(names []string, name string) []string {
	if schema.HasName(names, name) {
		return names
	}
	return append(names, name)
}

// A condition is one of the terms that AND joins in a WHERE or an ON.
type condition struct {
	expr sqlparser.Expr
	// restricts lists the items whose rows it filters. The ON of an outer join does not filter the side that is kept.
	restricts []*item
	// nullable lists those of them that an outer join may have filled with NULLs by the time that it is tested.
	nullable []*item
	// optional is set if it only decides whether the side of an outer join is all NULL.
	optional bool
}

// fieldOf gives the field for an expression that is a plain column.
func (m *model) fieldOf(expr sqlparser.Expr) (field, bool) {
	column, _ := expr.(*sqlparser.ColName)
	f, found := m.fields[column]
	return f, found
}

// refer makes an expression for a field that the text does not name.
func (m *model) refer(f field) *sqlparser.ColName {
	column := sqlparser.NewColNameWithQualifier(f.name(), sqlparser.NewTableName(f.item.alias))
	m.fields[column] = f
	return column
}

// outputsAt gives the expression at one position of each branch. It fails if the position is uncertain: a * skips
// invisible columns, which a table's definition does not mark, and that would shift the positions after it.
func (q *query) outputsAt(position int) (exprs []sqlparser.Expr, certain bool) {
	first := q.branches[0].outputs
	hasStar := slices.ContainsFunc(q.branches, func(b *block) bool {
		return slices.ContainsFunc(b.outputs, func(o output) bool { return o.fromStar })
	})
	for _, b := range q.branches {
		if position >= len(b.outputs) || hasStar && !sameName(b.outputs[position].name, first[position].name) {
			return nil, false
		}
		exprs = append(exprs, b.outputs[position].expr)
	}
	return exprs, true
}

// definitions gives the expressions behind a column of a derived table, one for each branch, if they can be traced.
func (f field) definitions() (exprs []sqlparser.Expr, traced bool) {
	q := f.item.query
	if q == nil || q.recursive || len(f.item.names) != len(q.branches[0].outputs) {
		return nil, false
	}
	return q.outputsAt(f.position)
}
