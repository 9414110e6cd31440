package database

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"
)

// generatedKeyInfix stands between the table's name and a number, in the name of a foreign key that was given none.
const generatedKeyInfix = "_ibfk_"

func (t *Transaction) addColumn(d *Definition, node *ast.ColumnDef, at int) error {
	column := &Column{Name: node.Name.Name.O, Type: Type{Code: node.Tp.GetType()}}
	if column.IsText() {
		column.Length = node.Tp.GetFlen()
	} else if column.Type != intType && column.Type != bigintType {
		return Unsupported("the type %s", node.Tp)
	}
	if node.Tp.GetFlag() != 0 || node.Tp.GetCharset() != "" {
		return Unsupported("the type %s", node.Tp)
	}
	if d.position(column.Name) >= 0 {
		return mysql.NewDefaultError(mysql.ER_DUP_FIELDNAME, column.Name)
	}
	d.Columns = slices.Insert(d.Columns, at, column)
	s := t.newScope()
	for _, option := range node.Options {
		switch option.Tp {
		case ast.ColumnOptionNull, ast.ColumnOptionNotNull:
			column.NotNull = option.Tp == ast.ColumnOptionNotNull
		case ast.ColumnOptionDefaultValue:
			column.defaultValue = s.compile(option.Expr).value()
			s.fail(column.check(column.defaultValue))
		case ast.ColumnOptionPrimaryKey:
			s.fail(d.addIndex(index{name: primaryName, columns: []*Column{column}, unique: true}))
		case ast.ColumnOptionUniqKey:
			s.fail(d.addIndex(index{columns: []*Column{column}, unique: true}))
		default:
			return Unsupported("an option of the column %s", column.Name)
		}
	}
	return s.err
}

func (t *Transaction) dropColumn(d *Definition, name string) error {
	at := d.position(name)
	if at < 0 {
		return mysql.NewDefaultError(mysql.ER_CANT_DROP_FIELD_OR_KEY, name)
	}
	column := d.Columns[at]
	for _, key := range d.foreignKeys {
		if slices.Contains(key.columns, column) {
			return mysql.NewDefaultError(mysql.ER_FK_COLUMN_CANNOT_DROP, name, key.name)
		}
	}
	for _, key := range t.State.referencesTo(d.Name) {
		if slices.Contains(key.parentColumns, column) {
			return mysql.NewDefaultError(mysql.ER_FK_COLUMN_CANNOT_DROP_CHILD, name, key.name, key.child)
		}
	}
	if slices.Contains(d.indexes[0].columns, column) {
		return Unsupported("a change of the primary key")
	}
	d.Columns = slices.Delete(d.Columns, at, at+1)
	for i, key := range d.indexes {
		d.indexes[i].columns = slices.DeleteFunc(slices.Clone(key.columns), func(c *Column) bool { return c == column })
	}
	d.indexes = slices.DeleteFunc(d.indexes, func(key index) bool { return len(key.columns) == 0 })
	return nil
}

func (t *Transaction) addConstraint(d *Definition, node *ast.Constraint) error {
	columns, err := d.keyColumns(node.Keys)
	if err != nil {
		return err
	}
	switch node.Tp {
	case ast.ConstraintPrimaryKey:
		return d.addIndex(index{name: primaryName, columns: columns, unique: true})
	case ast.ConstraintUniq, ast.ConstraintUniqKey, ast.ConstraintUniqIndex:
		return d.addIndex(index{name: node.Name, columns: columns, unique: true})
	case ast.ConstraintKey, ast.ConstraintIndex:
		return d.addIndex(index{name: node.Name, columns: columns})
	case ast.ConstraintForeignKey:
		return t.addForeignKey(d, node, columns)
	}
	return Unsupported("this kind of constraint")
}

func (d *Definition) keyColumns(parts []*ast.IndexPartSpecification) (columns []*Column, err error) {
	for _, part := range parts {
		if part.Column == nil || part.Length > 0 || part.Desc {
			return nil, Unsupported("a key on an expression, on a prefix or in descending order")
		}
		at := d.position(part.Column.Name.O)
		if at < 0 {
			return nil, mysql.NewDefaultError(mysql.ER_KEY_COLUMN_DOES_NOT_EXITS, part.Column.Name.O)
		}
		columns = append(columns, d.Columns[at])
	}
	return columns, nil
}

func (i index) startsWith(columns []*Column) bool {
	return len(i.columns) >= len(columns) && slices.Equal(i.columns[:len(columns)], columns)
}

// rank orders a table's indexes as MySQL does.
func (i index) rank() int {
	switch {
	case i.name == primaryName:
		return 0
	case !i.unique:
		return 3
	case slices.ContainsFunc(i.columns, func(c *Column) bool { return !c.NotNull }):
		return 2
	}
	return 1
}

// addIndex names an index after its first column if it has no name, and drops the implicit ones that it can replace.
func (d *Definition) addIndex(added index) error {
	d.indexes = slices.DeleteFunc(d.indexes, func(old index) bool { return old.implicit && added.startsWith(old.columns) })
	taken := func(name string) bool {
		return slices.ContainsFunc(d.indexes, func(old index) bool { return strings.EqualFold(old.name, name) })
	}
	if taken(added.name) {
		return mysql.NewDefaultError(mysql.ER_DUP_KEYNAME, added.name)
	}
	added.name = cmp.Or(added.name, added.columns[0].Name)
	for number := 2; taken(added.name); number++ {
		added.name = fmt.Sprint(added.columns[0].Name, "_", number)
	}
	if added.name == primaryName { // only a new table gets one, so no older state shares these columns
		for _, column := range added.columns {
			column.NotNull = true
		}
	}
	d.indexes = append(d.indexes, added)
	slices.SortStableFunc(d.indexes, func(a, b index) int { return a.rank() - b.rank() })
	return nil
}

func (t *Transaction) addForeignKey(d *Definition, node *ast.Constraint, columns []*Column) error {
	parent := d
	if node.Refer.Table.Name.O != d.Name {
		table, err := t.State.lookUp(node.Refer.Table)
		if err != nil {
			return mysql.NewDefaultError(mysql.ER_FK_CANNOT_OPEN_PARENT, node.Refer.Table.Name.O)
		}
		parent = table.Definition
	}
	parentColumns, err := parent.keyColumns(node.Refer.IndexPartSpecifications)
	if err != nil {
		return err
	}
	key := foreignKey{
		name: cmp.Or(node.Name, d.nextForeignKeyName()), columns: columns, parent: parent.Name, parentColumns: parentColumns,
		onDelete: action(node.Refer.OnDelete.ReferOpt.String()), onUpdate: action(node.Refer.OnUpdate.ReferOpt.String()),
	}
	if err := t.State.checkForeignKey(key, parent); err != nil {
		return err
	}
	d.foreignKeys = append(d.foreignKeys, key)
	slices.SortFunc(d.foreignKeys, func(a, b foreignKey) int { return strings.Compare(a.name, b.name) })
	if slices.ContainsFunc(d.indexes, func(i index) bool { return i.startsWith(columns) }) {
		return nil
	}
	return d.addIndex(index{name: node.Name, columns: columns, implicit: true})
}

func (s State) checkForeignKey(key foreignKey, parent *Definition) error {
	isUnique := slices.ContainsFunc(parent.indexes, func(i index) bool { return i.unique && slices.Equal(i.columns, key.parentColumns) })
	if !isUnique || !slices.EqualFunc(key.columns, key.parentColumns, func(a, b *Column) bool { return a.Type == b.Type }) {
		return Unsupported("a foreign key to anything but a unique key of the same types")
	}
	for _, column := range key.columns {
		if column.NotNull && (key.onDelete == setNull || key.onUpdate == setNull) {
			return mysql.NewDefaultError(mysql.ER_FK_COLUMN_NOT_NULL, column.Name, key.name)
		}
	}
	for _, table := range s.tables {
		if slices.ContainsFunc(table.foreignKeys, func(other foreignKey) bool { return other.name == key.name }) {
			return mysql.NewDefaultError(mysql.ER_FK_DUP_NAME, key.name)
		}
	}
	return nil
}

func (d *Definition) nextForeignKeyName() string {
	last := 0
	for _, key := range d.foreignKeys {
		number, _ := strconv.Atoi(strings.TrimPrefix(key.name, d.Name+generatedKeyInfix))
		last = max(last, number)
	}
	return d.Name + generatedKeyInfix + strconv.Itoa(last+1)
}
