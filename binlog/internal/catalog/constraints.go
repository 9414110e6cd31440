package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/schema"
)

// constraints reads foreign keys and MariaDB's JSON checks from SHOW CREATE TABLE, because MariaDB's
// information_schema hides both from a user who can only SELECT.
func (l *loader) constraints(ctx context.Context) error {
	t := l.table
	var statement string
	err := l.q.Query(ctx, "SHOW CREATE TABLE "+t.Name.SQL(), func(row [][]byte) error {
		statement = string(row[1])
		return nil
	})
	if err != nil {
		return fmt.Errorf("SHOW CREATE TABLE, which needs SELECT on the whole table: %w", err)
	}
	for _, definition := range tokenize(statement).firstList() {
		if key, ok := foreignKey(definition, t.Name.Database); ok {
			t.ForeignKeys = append(t.ForeignKeys, key)
		} else if at := t.Find(definition.text(0)); l.mariadb && at >= 0 && isJSON(definition, &t.Columns[at]) {
			t.Columns[at].Kind = schema.JSON
		}
	}
	slices.SortFunc(t.ForeignKeys, func(a, b schema.ForeignKey) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

// isJSON recognizes what MariaDB makes of a JSON column: LONGTEXT with CHECK (json_valid(column)).
func isJSON(definition tokens, c *schema.Column) bool {
	check := definition.after("CHECK", "(", "json_valid", "(")
	return strings.HasPrefix(c.Type, "longtext") && check.text(0) == c.Name && check[1:].startsWith(")", ")")
}

// foreignKey reads: CONSTRAINT name FOREIGN KEY (columns) REFERENCES [database.]table (columns) actions.
func foreignKey(definition tokens, database string) (schema.ForeignKey, bool) {
	parent := definition.after("REFERENCES")
	if !definition.startsWith("CONSTRAINT") || definition.after("FOREIGN", "KEY") == nil || len(parent) == 0 {
		return schema.ForeignKey{}, false
	}
	key := schema.ForeignKey{
		Name:          definition.text(1),
		Columns:       firstWords(definition.firstList()),
		Parent:        schema.Name{Database: database, Table: parent.text(0)},
		ParentColumns: firstWords(parent.firstList()),
		OnDelete:      action(parent.after("ON", "DELETE")),
		OnUpdate:      action(parent.after("ON", "UPDATE")),
	}
	if parent[1:].startsWith(".") {
		key.Parent = schema.Name{Database: parent.text(0), Table: parent.text(2)}
	}
	return key, true
}

func action(clause tokens) schema.Action {
	switch {
	case clause.startsWith("CASCADE"):
		return schema.Cascade
	case clause.startsWith("SET", "NULL"):
		return schema.SetNull
	}
	return ""
}

func firstWords(items []tokens) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.text(0)
	}
	return words
}
