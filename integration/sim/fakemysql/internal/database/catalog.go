package database

import (
	"fmt"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// Columns describes the columns of a result that is not read from a table. A name that ends in # is a number.
func Columns(names string) (columns []*Column) {
	for name := range strings.FieldsSeq(names) {
		column := &Column{Name: name, Type: varcharType(64)}
		if name, isNumber := strings.CutSuffix(name, "#"); isNumber {
			column = &Column{Name: name, Type: bigintType}
		}
		columns = append(columns, column)
	}
	return columns
}

// A view is a table of information_schema, with those of its columns that are modelled.
type view struct {
	columns []*Column
	// describe adds the rows for one table, less the first two columns.
	describe func(t *Table, add func(values ...any))
}

var views = map[string]view{
	"tables": {Columns("TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE TABLE_ROWS#"), func(t *Table, add func(...any)) {
		add("BASE TABLE", "InnoDB", int64(len(t.Rows)))
	}},
	"columns": {Columns(`TABLE_SCHEMA TABLE_NAME ORDINAL_POSITION# COLUMN_NAME DATA_TYPE COLUMN_TYPE IS_NULLABLE
		CHARACTER_MAXIMUM_LENGTH# CHARACTER_OCTET_LENGTH# CHARACTER_SET_NAME COLLATION_NAME NUMERIC_PRECISION# NUMERIC_SCALE#
		DATETIME_PRECISION# GENERATION_EXPRESSION EXTRA SRS_ID#`), describeColumns},
	"statistics":       {Columns("TABLE_SCHEMA TABLE_NAME INDEX_NAME SEQ_IN_INDEX# COLUMN_NAME NON_UNIQUE# INDEX_TYPE COLLATION"), describeIndexes},
	"key_column_usage": {Columns("TABLE_SCHEMA TABLE_NAME CONSTRAINT_NAME ORDINAL_POSITION# COLUMN_NAME REFERENCED_TABLE_NAME"), describeKeys},
}

var collations = &Table{
	&Definition{Name: "COLLATIONS", Columns: Columns("ID# COLLATION_NAME CHARACTER_SET_NAME")},
	[]Row{{int64(CollationID), collationName, charsetName}},
}

func (s State) catalogTable(name string) (*Table, error) {
	if name == "collations" {
		return collations, nil
	}
	v, ok := views[name]
	if !ok {
		return nil, Unsupported("the table information_schema.%s", name)
	}
	result := &Table{Definition: &Definition{Name: strings.ToUpper(name), Columns: v.columns}}
	for _, table := range s.tables {
		kept, _ := table.catalog.Load(name)
		rows, isKept := kept.([]Row)
		if !isKept {
			v.describe(table, func(values ...any) { rows = append(rows, append(Row{s.Name, table.Name}, values...)) })
		}
		if !isKept && name != "tables" { // whose count of rows changes without DDL
			table.catalog.Store(name, rows)
		}
		result.Rows = append(result.Rows, rows...)
	}
	return result, nil
}

func describeColumns(t *Table, add func(...any)) {
	for i, c := range t.Columns {
		var characters, octets, charset, collation, precision, scale any
		switch c.Type {
		case intType:
			precision, scale = int64(10), int64(0)
		case bigintType:
			precision, scale = int64(19), int64(0)
		default:
			characters, octets, charset, collation = int64(c.Length), int64(c.Length*BytesPerCharacter), charsetName, collationName
		}
		nullable := "YES"
		if c.NotNull {
			nullable = "NO"
		}
		add(int64(i+1), c.Name, c.dataType(), c.sql(), nullable, characters, octets, charset, collation, precision, scale, nil, "", "", nil)
	}
}

func describeIndexes(t *Table, add func(...any)) {
	for _, key := range t.indexes {
		for i, column := range key.columns {
			add(key.name, int64(i+1), column.Name, truth(!key.unique), "BTREE", "A")
		}
	}
}

func describeKeys(t *Table, add func(...any)) {
	for _, key := range t.indexes {
		for i, column := range key.columns {
			if key.unique {
				add(key.name, int64(i+1), column.Name, nil)
			}
		}
	}
	for _, key := range t.foreignKeys {
		for i, column := range key.columns {
			add(key.name, int64(i+1), column.Name, key.parent)
		}
	}
}

var showCreateColumns = []*Column{{Name: "Table", Type: varcharType(64)}, {Name: "Create Table", Type: varcharType(1024)}}

// ShowCreateTable answers the statement of that name.
func (s State) ShowCreateTable(name *ast.TableName) (*Result, error) {
	table, err := s.lookUp(name)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, column := range table.Columns {
		lines = append(lines, column.definitionSQL())
	}
	for _, key := range table.indexes {
		lines = append(lines, key.definitionSQL())
	}
	for _, key := range table.foreignKeys {
		lines = append(lines, key.definitionSQL())
	}
	text := fmt.Sprintf("CREATE TABLE %s (\n  %s\n) ENGINE=InnoDB DEFAULT CHARSET=%s COLLATE=%s",
		quote(table.Name), strings.Join(lines, ",\n  "), charsetName, collationName)
	return &Result{showCreateColumns, []Row{{table.Name, text}}}, nil
}

var stringEscapes = strings.NewReplacer("'", "''", `\`, `\\`, "\n", `\n`, "\r", `\r`)

func (c *Column) definitionSQL() string {
	text := quote(c.Name) + " " + c.sql()
	if c.NotNull {
		text += " NOT NULL"
	}
	if c.defaultValue != nil {
		text += " DEFAULT '" + stringEscapes.Replace(fmt.Sprint(c.defaultValue)) + "'"
	} else if !c.NotNull {
		text += " DEFAULT NULL"
	}
	return text
}

func (i index) definitionSQL() string {
	kind := "KEY " + quote(i.name)
	if i.name == primaryName {
		kind = "PRIMARY KEY"
	} else if i.unique {
		kind = "UNIQUE " + kind
	}
	return kind + " " + quoteAll(i.columns, ",")
}

func (k foreignKey) definitionSQL() string {
	text := fmt.Sprintf("CONSTRAINT %s FOREIGN KEY %s REFERENCES %s %s", quote(k.name), quoteAll(k.columns, ", "), quote(k.parent), quoteAll(k.parentColumns, ", "))
	if k.onDelete != "" && k.onDelete != "NO ACTION" {
		text += " ON DELETE " + string(k.onDelete)
	}
	if k.onUpdate != "" && k.onUpdate != "NO ACTION" {
		text += " ON UPDATE " + string(k.onUpdate)
	}
	return text
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteAll(columns []*Column, separator string) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = quote(column.Name)
	}
	return "(" + strings.Join(names, separator) + ")"
}
