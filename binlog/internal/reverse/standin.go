package reverse

import (
	"fmt"
	"strings"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// StandIn gives a derived table with the values that changed rows had, so that MySQL can evaluate a join's own condition
// against rows that may be gone. Unlike a literal, a derived table's column is compared as the table's own column is.
//
// Each tuple has a key's text for each column. The table is empty if no tuple is valid, and exact is false if a column's
// type cannot be imitated.
func StandIn(source schema.Name, columns []*schema.Column, codecs []*value.Codec, tuples [][]string) (table string, exact bool) {
	var rows []string
	for _, tuple := range tuples {
		var selected []string
		for i, key := range tuple {
			sql, imitated := typed(columns[i], codecs[i], key)
			if !imitated {
				return "", false
			}
			if sql != "" {
				selected = append(selected, sql)
			}
		}
		if len(selected) == len(columns) {
			rows = append(rows, "SELECT "+strings.Join(selected, ","))
		}
	}
	if len(rows) == 0 {
		return "", true
	}
	// The first SELECT reads no row, and gives the values the collations of the real columns. A COLLATE would not do:
	// it would override the other column's collation, and clash with a COLLATE in the join.
	var names []string
	for _, column := range columns {
		names = append(names, schema.Quote(column.Name))
	}
	empty := "(SELECT " + strings.Join(names, ",") + " FROM " + source.SQL() + " LIMIT 0)"
	return "(" + empty + " UNION ALL " + strings.Join(rows, " UNION ALL ") + ")", true
}

// typed gives a value as an expression of its column's type, or "" if the key is no value of that type.
func typed(column *schema.Column, codec *value.Codec, key string) (sql string, imitated bool) {
	literal, err := codec.Literal(key)
	switch column.Kind {
	case schema.JSON:
		if column.Type == "json" {
			return "CAST(" + value.TextLiteral(key) + " AS JSON)", true
		}
		return value.TextLiteral(key), true
	case schema.Integer, schema.Decimal, schema.Binary, schema.Text:
		sql = literal
	case schema.Set: // as in FIND_IN_SET
		sql = value.TextLiteral(labelText(key))
	case schema.Date:
		sql = "CAST(" + literal + " AS DATE)"
	case schema.DateTime, schema.Timestamp:
		sql = fmt.Sprintf("CAST(%s AS DATETIME(%d))", literal, column.Scale)
	case schema.UUID:
		sql = "CAST(" + literal + " AS UUID)"
	default:
		return "", false
	}
	if err != nil { // the key was queued before the column's type changed, and that has the index copied
		return "", true
	}
	return sql, !strings.Contains(column.Type, "zerofill")
}
