package database

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
)

// A Transaction applies statements to a state. After an error, the caller must discard it.
type Transaction struct {
	State State
	// Writes has an entry for each statement that changed a row.
	Writes []Write
	// DDL is the text that the binlog holds for a transaction that is one DDL statement.
	DDL string
}

// A Write is the rows that one statement changed, in order. It lacks those that a foreign key changed.
type Write struct {
	Table *Definition
	// IsParent is set if a foreign key refers to the table.
	IsParent bool
	// Assigned has the positions of the columns that the statement names.
	Assigned []int
	Changes  []Change
}

// A Change is what happened to one row. An insert has no Before, and a delete no After.
type Change struct{ Before, After Row }

// Run applies one statement.
func (t *Transaction) Run(sql string) error {
	statement, err := Parse(sql)
	if err != nil {
		return err
	}
	var write Write
	switch statement := statement.(type) {
	case *ast.InsertStmt:
		write, err = t.insert(statement)
	case *ast.UpdateStmt:
		write, err = t.update(statement)
	case *ast.DeleteStmt:
		write, err = t.delete(statement)
	default:
		return t.define(statement, sql)
	}
	if len(write.Changes) > 0 {
		write.IsParent = t.State.referencesTo(write.Table.Name) != nil
		t.Writes = append(t.Writes, write)
	}
	return err
}

// Tables is a Session that has only the tables of a state.
type Tables struct{ State }

func (Tables) Variable(name string) (any, error) { return nil, Unsupported("the variable @@%s", name) }

func (Tables) Call(function string, _ []any) (any, error) {
	return nil, Unsupported("the function %s", function)
}

func (t *Transaction) newScope() *scope {
	return &scope{execution: &execution{state: t.State, session: Tables{t.State}}, clause: fieldList}
}

// target returns the scope of a statement that changes one table, and that table.
func (t *Transaction) target(clause *ast.TableRefsClause) (*scope, *source, error) {
	s := t.newScope()
	s.addSources(clause.TableRefs)
	if s.err == nil && (len(s.sources) != 1 || s.sources[0].ID == 0) {
		s.fail(Unsupported("a write to anything but one table"))
	}
	if s.err != nil {
		return nil, nil, s.err
	}
	return s, s.sources[0], nil
}

func (s *scope) positionOf(name *ast.ColumnName) int {
	s.column(name) // which fails if there is none
	return s.sources[0].position(name.Name.O)
}

func (t *Transaction) insert(statement *ast.InsertStmt) (Write, error) {
	s, into, err := t.target(statement.Table)
	if err != nil {
		return Write{}, err
	}
	if len(statement.OnDuplicate) > 0 || statement.IsReplace {
		return Write{}, Unsupported("REPLACE and ON DUPLICATE KEY UPDATE")
	}
	write := Write{Table: into.Definition}
	for _, name := range statement.Columns {
		write.Assigned = append(write.Assigned, s.positionOf(name))
	}
	if write.Assigned == nil {
		write.Assigned = into.positions(into.Columns)
	}
	given := (&scope{execution: s.execution, clause: fieldList}).insertedValues(statement)
	if s.err != nil {
		return write, s.err
	}
	for _, values := range given {
		row, err := into.newRow(write.Assigned, values)
		if err != nil && statement.IgnoreErr {
			return write, Unsupported("INSERT IGNORE of a value that does not fit")
		} else if err != nil {
			return write, err
		}
		next, err := t.State.change(into.Name, Change{After: row}, nil)
		if err != nil && statement.IgnoreErr {
			continue
		} else if err != nil {
			return write, err
		}
		t.State, write.Changes = next, append(write.Changes, Change{After: row})
	}
	return write, nil
}

func (s *scope) insertedValues(statement *ast.InsertStmt) (rows []Row) {
	if statement.Select != nil {
		return s.compileQuery(statement.Select).run()
	}
	for _, list := range statement.Lists {
		rows = append(rows, evaluate(s.compileAll(list)))
	}
	return rows
}

func (d *Definition) newRow(assigned []int, values Row) (Row, error) {
	if len(values) != len(assigned) {
		return nil, mysql.NewDefaultError(mysql.ER_WRONG_VALUE_COUNT_ON_ROW, 1)
	}
	row := make(Row, len(d.Columns))
	for at, column := range d.Columns {
		row[at] = column.defaultValue
		if given := slices.Index(assigned, at); given >= 0 {
			row[at] = values[given]
		} else if column.NotNull && column.defaultValue == nil {
			return nil, mysql.NewDefaultError(mysql.ER_NO_DEFAULT_FOR_FIELD, column.Name)
		}
		if err := column.check(row[at]); err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (t *Transaction) update(statement *ast.UpdateStmt) (Write, error) {
	s, table, err := t.target(statement.TableRefs)
	if err != nil {
		return Write{}, err
	}
	if statement.Order != nil || statement.Limit != nil || statement.IgnoreErr || statement.With != nil {
		return Write{}, Unsupported("UPDATE with ORDER BY, LIMIT, IGNORE or WITH")
	}
	write := Write{Table: table.Definition}
	var values []expression
	for _, assignment := range statement.List {
		write.Assigned, values = append(write.Assigned, s.positionOf(assignment.Column)), append(values, s.compile(assignment.Expr))
	}
	write.Changes = t.changeEach(s, statement.Where, func() Row {
		table.row = slices.Clone(table.row)
		for i, at := range write.Assigned { // each assignment sees those before it
			table.row[at] = values[i].value()
			if err := table.Columns[at].check(table.row[at]); err != nil {
				s.fail(err)
			}
		}
		return table.row
	})
	return write, s.err
}

func (t *Transaction) delete(statement *ast.DeleteStmt) (Write, error) {
	s, table, err := t.target(statement.TableRefs)
	if err != nil {
		return Write{}, err
	}
	if statement.Order != nil || statement.Limit != nil || statement.IgnoreErr || statement.With != nil {
		return Write{}, Unsupported("DELETE with ORDER BY, LIMIT, IGNORE or WITH")
	}
	changes := t.changeEach(s, statement.Where, func() Row { return nil })
	return Write{Table: table.Definition, Changes: changes}, s.err
}

// changeEach replaces each row that meets the condition with what after returns, and deletes it for nil.
func (t *Transaction) changeEach(s *scope, condition ast.ExprNode, after func() Row) (changes []Change) {
	s.addWhere(condition)
	if s.err != nil {
		return nil
	}
	table := s.sources[0]
	var matched []Row
	scan(s.sources, func() { matched = append(matched, table.row) })
	for _, row := range matched {
		// A cascade from an earlier row may have changed this one, if the table refers to itself.
		table.row = t.State.find(table.Name).current(row)
		if table.row == nil || !table.passes() {
			continue
		}
		change := Change{Before: table.row}
		change.After = after()
		if s.err != nil {
			return nil
		}
		if !slices.Equal(change.Before, change.After) {
			t.State, s.err = t.State.change(table.Name, change, nil)
			changes = append(changes, change)
		}
		if s.err != nil {
			return nil
		}
	}
	return changes
}
