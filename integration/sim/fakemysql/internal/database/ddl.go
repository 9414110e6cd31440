package database

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
)

// errDropReferencedTable is among the errors of MySQL 8 that go-mysql has no name for.
const errDropReferencedTable = 3730

// define applies a DDL statement.
func (t *Transaction) define(statement ast.StmtNode, sql string) error {
	t.DDL = sql
	switch statement := statement.(type) {
	case *ast.CreateTableStmt:
		return t.createTable(statement)
	case *ast.AlterTableStmt:
		return t.alterTable(statement)
	case *ast.DropTableStmt:
		return t.dropTables(statement)
	case *ast.TruncateTableStmt:
		return t.truncate(statement.Table)
	case *ast.RenameTableStmt:
		for _, pair := range statement.TableToTables {
			if err := t.rename(pair.OldTable, pair.NewTable); err != nil {
				return err
			}
		}
		return nil
	}
	return Unsupported("the statement %T in a transaction of the application", statement)
}

// lookUp returns the table that a statement names.
func (s State) lookUp(name *ast.TableName) (*Table, error) {
	if name.Schema.O != "" && name.Schema.O != s.Name {
		return nil, Unsupported("the database %s", name.Schema.O)
	}
	return s.Table(name.Name.O)
}

// requireFree fails unless a new table can have this name.
func (s State) requireFree(name *ast.TableName) error {
	if name.Schema.O != "" && name.Schema.O != s.Name {
		return Unsupported("the database %s", name.Schema.O)
	}
	if s.find(name.Name.O) != nil {
		return mysql.NewDefaultError(mysql.ER_TABLE_EXISTS_ERROR, name.Name.O)
	}
	return nil
}

// draft returns a copy of a definition that may be changed, under a new ID.
func (t *Transaction) draft(from *Definition) *Definition {
	t.State.lastID++
	return &Definition{
		ID: t.State.lastID, Name: from.Name, Columns: slices.Clone(from.Columns),
		storage: t.State.lastID, indexes: slices.Clone(from.indexes), foreignKeys: slices.Clone(from.foreignKeys),
	}
}

func (t *Transaction) createTable(statement *ast.CreateTableStmt) error {
	if statement.IfNotExists && t.State.find(statement.Table.Name.O) != nil {
		return nil
	}
	if err := t.State.requireFree(statement.Table); err != nil {
		return err
	}
	if statement.Select != nil || statement.Partition != nil || statement.TemporaryKeyword != ast.TemporaryNone || len(statement.Options) > 0 {
		return Unsupported("CREATE TABLE with SELECT, PARTITION, TEMPORARY or table options")
	}
	model := &Definition{}
	if statement.ReferTable != nil {
		like, err := t.State.lookUp(statement.ReferTable)
		if err != nil {
			return err
		}
		model = like.Definition
	}
	d := t.draft(model)
	d.Name, d.foreignKeys = statement.Table.Name.O, nil
	for _, column := range statement.Cols {
		if err := t.addColumn(d, column, len(d.Columns)); err != nil {
			return err
		}
	}
	for _, constraint := range statement.Constraints {
		if err := t.addConstraint(d, constraint); err != nil {
			return err
		}
	}
	if len(d.indexes) == 0 || d.indexes[0].name != primaryName {
		return Unsupported("a table without a primary key")
	}
	t.State = t.State.with(&Table{Definition: d})
	return nil
}

func (t *Transaction) alterTable(statement *ast.AlterTableStmt) error {
	old, err := t.State.lookUp(statement.Table)
	if err != nil {
		return err
	}
	d := t.draft(old.Definition)
	for _, spec := range statement.Specs {
		if err := t.alter(d, spec); err != nil {
			return err
		}
	}
	if !slices.Equal(d.indexes[0].columns, old.indexes[0].columns) {
		return Unsupported("a change of the primary key")
	}
	table := old.reshaped(d)
	t.State = t.State.with(table)
	// The rows must meet any key that is new.
	if len(d.foreignKeys) == len(old.foreignKeys) && !slices.ContainsFunc(d.indexes[1:], func(i index) bool { return i.unique }) {
		return nil
	}
	for _, row := range table.Rows {
		if _, err := table.changed(Change{row, row}); err != nil {
			return err
		}
		if err := t.State.requireParents(d, Change{After: row}); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) alter(d *Definition, spec *ast.AlterTableSpec) error {
	switch {
	case spec.Tp == ast.AlterTableAddColumns && len(spec.NewColumns) == 1 && len(spec.NewConstraints) == 0:
		at := len(d.Columns)
		if spec.Position != nil && spec.Position.Tp == ast.ColumnPositionFirst {
			at = 0
		} else if spec.Position != nil && spec.Position.Tp == ast.ColumnPositionAfter {
			at = d.position(spec.Position.RelativeColumn.Name.O) + 1
			if at == 0 {
				return mysql.NewDefaultError(mysql.ER_BAD_FIELD_ERROR, spec.Position.RelativeColumn.Name.O, d.Name)
			}
		}
		return t.addColumn(d, spec.NewColumns[0], at)
	case spec.Tp == ast.AlterTableDropColumn:
		return t.dropColumn(d, spec.OldColumnName.Name.O)
	case spec.Tp == ast.AlterTableAddConstraint && spec.Constraint.Tp != ast.ConstraintPrimaryKey:
		return t.addConstraint(d, spec.Constraint)
	}
	return Unsupported("this kind of ALTER TABLE")
}

func (t *Transaction) dropTables(statement *ast.DropTableStmt) error {
	if statement.IsView || statement.TemporaryKeyword != ast.TemporaryNone {
		return Unsupported("views and temporary tables")
	}
	var quoted []string
	for _, name := range statement.Tables {
		if t.State.requireFree(name) == nil && !statement.IfExists {
			return mysql.NewDefaultError(mysql.ER_BAD_TABLE_ERROR, t.State.Name+"."+name.Name.O)
		}
		if name.Schema.O != "" {
			return Unsupported("DROP TABLE with a database's name")
		}
		t.State, quoted = t.State.without(name.Name.O), append(quoted, quote(name.Name.O))
	}
	for _, name := range statement.Tables {
		if t.State.referencesTo(name.Name.O) != nil {
			return mysql.NewError(errDropReferencedTable, fmt.Sprintf("Cannot drop table '%s' referenced by a foreign key constraint", name.Name.O))
		}
	}
	// This is the one statement that MySQL does not log as it was typed.
	t.DDL = "DROP TABLE "
	if statement.IfExists {
		t.DDL += "IF EXISTS "
	}
	t.DDL += strings.Join(quoted, ",") + " /* generated by server */"
	return nil
}

func (t *Transaction) truncate(name *ast.TableName) error {
	table, err := t.State.lookUp(name)
	if err != nil {
		return err
	}
	for _, key := range t.State.referencesTo(table.Name) {
		if key.child != table.Name {
			return mysql.NewDefaultError(mysql.ER_TRUNCATE_ILLEGAL_FK, key.name)
		}
	}
	d := t.draft(table.Definition)
	t.State = t.State.with(&Table{Definition: d})
	return nil
}

// rename also renames the foreign keys that were named after the table. Its children go on referring to it.
func (t *Transaction) rename(from, to *ast.TableName) error {
	table, err := t.State.lookUp(from)
	if err != nil {
		return err
	}
	if err := t.State.requireFree(to); err != nil {
		return err
	}
	d := t.draft(table.Definition)
	d.Name, d.storage = to.Name.O, table.storage
	for i, key := range d.foreignKeys {
		if number, ok := strings.CutPrefix(key.name, table.Name+generatedKeyInfix); ok {
			d.foreignKeys[i].name = d.Name + generatedKeyInfix + number
		}
	}
	t.State = t.State.without(table.Name).with(&Table{d, table.Rows})
	for _, key := range t.State.referencesTo(table.Name) {
		child := t.State.find(key.child)
		d := t.draft(child.Definition)
		at := slices.IndexFunc(d.foreignKeys, func(other foreignKey) bool { return other.name == key.name })
		d.foreignKeys[at].parent, d.storage = to.Name.O, child.storage
		t.State = t.State.with(&Table{d, child.Rows})
	}
	return nil
}
