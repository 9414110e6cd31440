// Package alter writes the ALTER TABLE statements and the join conditions that Tailrace advises. It runs none of them.
// Where it cannot be sure that MySQL would accept a statement, it gives none.
package alter

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/schema"
)

// A Reader runs a statement that only reads, and gives the last column of its last row, or "" for none.
type Reader interface {
	Value(ctx context.Context, sql string) (string, error)
}

const (
	// The limits of an index: its columns, its bytes in InnoDB and in other engines, and the bytes of one column under
	// InnoDB's older row formats.
	maxIndexColumns  = 16
	maxInnoDBBytes   = 3072
	maxOtherBytes    = 1000
	maxColumnBytes   = 767
	maxCharBytes     = 4
	maxFixedKeyBytes = 32
	// maxRowsRead bounds each look at a table's data.
	maxRowsRead = 1_000_000
)

// Statement joins clauses into one ALTER TABLE.
func Statement(table schema.Name, clauses ...string) string {
	return "ALTER TABLE " + table.SQL() + " " + strings.Join(clauses, ", ") + ";"
}

// AddKey gives the statement that gives a table a primary key. Where the new column cannot be invisible, a warning follows it.
func AddKey(table schema.Name, server schema.Server) string {
	const clause = "ADD COLUMN row_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY"
	if server.MySQL57 {
		return Statement(table, clause) + " (each INSERT must then name its columns)"
	}
	return Statement(table, clause+" INVISIBLE")
}

// CanIndex reports whether an ordinary index can hold a column.
func CanIndex(column *schema.Column) bool {
	return !slices.Contains([]schema.Kind{schema.JSON, schema.Point, schema.Geometry, schema.Vector}, column.Kind)
}

func isString(column *schema.Column) bool {
	return column.Kind == schema.Text || column.Kind == schema.Binary
}

// isLarge reports whether a column is a TEXT or a BLOB, which an index can only hold a prefix of.
func isLarge(column *schema.Column) bool {
	return isString(column) && !strings.Contains(column.Type, "(")
}

func keyBytes(table *schema.Table) int64 {
	if strings.EqualFold(table.Engine, "InnoDB") {
		return maxInnoDBBytes
	}
	return maxOtherBytes
}

// AddIndex gives the clause for an index on these columns, with a prefix length on each that needs one.
func AddIndex(table *schema.Table, columns []*schema.Column) string {
	columns = columns[max(0, len(columns)-maxIndexColumns):]
	room, stringCount := keyBytes(table), int64(0)
	for _, column := range columns {
		room -= maxFixedKeyBytes
		if isString(column) {
			stringCount++
		}
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = schema.Quote(column.Name)
		if !isString(column) {
			continue
		}
		prefix := min(room/stringCount, maxColumnBytes) / maxCharBytes
		if isLarge(column) {
			parts[i] += fmt.Sprintf("(%d)", min(prefix, column.Size/maxCharBytes))
		} else if column.Size > prefix {
			parts[i] += fmt.Sprintf("(%d)", prefix)
		}
	}
	return "ADD INDEX (" + strings.Join(parts, ", ") + ")"
}

// Collated gives SQL for a value as text in a column's own collation. A comparison of the two can use the column's index.
func Collated(sql string, like *schema.Column) string {
	if like.Charset == "" {
		return "CAST(" + sql + " AS BINARY)"
	}
	return fmt.Sprintf("CAST(%s AS CHAR CHARACTER SET %s) COLLATE %s", sql, like.Charset, like.Collation)
}

// ToCollation gives the clause that changes a text column's collation, or "" if MySQL might refuse it or lose characters.
func ToCollation(ctx context.Context, db Reader, table *schema.Table, column *schema.Column, charset, collation string) (string, error) {
	widens := charset != column.Charset
	if column.Kind != schema.Text || widens && charset != "utf8mb4" {
		return "", nil
	}
	for _, index := range table.Indexes {
		if !schema.HasName(index.Columns, column.Name) {
			continue
		}
		if widens && widestKey(table, index) > keyBytes(table) {
			return "", nil
		}
		if index.Unique { // values that differ today may be equal under the new collation
			keys := quoteAll(index.Columns)
			keys[slices.Index(index.Columns, column.Name)] = Collated(schema.Quote(column.Name), &schema.Column{Charset: charset, Collation: collation})
			if repeats, err := hasDuplicates(ctx, db, table, index.Columns, keys); repeats || err != nil {
				return "", err
			}
		}
	}
	return modify(ctx, db, table, column, fmt.Sprintf("%s CHARACTER SET %s COLLATE %s", column.Type, charset, collation), nil)
}

// widestKey estimates the bytes of an index once its text is utf8mb4. It leaves out TEXT, whose prefix is not known.
func widestKey(table *schema.Table, index schema.Index) (bytes int64) {
	for _, name := range index.Columns {
		bytes += maxFixedKeyBytes
		if column := &table.Columns[table.Find(name)]; isString(column) && !isLarge(column) {
			bytes += column.Size * maxCharBytes
		}
	}
	return bytes
}

var textDefault = regexp.MustCompile(` DEFAULT '(?:[^'\\]|''|\\.)*'`)
var integerDefault = regexp.MustCompile(`^ DEFAULT '\d{1,2}'$`)

// ToInteger gives the clause that makes a CHAR or VARCHAR column an integer like another. It gives "" if that would
// change a value, as it would "007" or "abc".
func ToInteger(ctx context.Context, db Reader, table *schema.Table, column, like *schema.Column) (string, error) {
	if column.Kind != schema.Text || isLarge(column) || like.Kind != schema.Integer {
		return "", nil
	}
	bits := 8 * like.Size
	low, high := fmt.Sprint(int64(-1)<<(bits-1)), fmt.Sprint(^uint64(0)>>(65-bits))
	if like.Unsigned {
		low, high = "0", fmt.Sprint(^uint64(0)>>(64-bits))
	}
	number := "CAST(" + schema.Quote(column.Name) + " AS DECIMAL(30))"
	odd, err := db.Value(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE CAST(%s AS BINARY) <> CAST(%s AS BINARY) OR %[2]s NOT BETWEEN %[4]s AND %[5]s LIMIT 1",
		firstRows(table, []string{column.Name}), number, schema.Quote(column.Name), low, high))
	if odd != "" || err != nil {
		return "", err
	}
	return modify(ctx, db, table, column, like.Type, func(attributes string) string {
		return textDefault.ReplaceAllStringFunc(attributes, integerDefault.FindString)
	})
}

var collationAttributes = regexp.MustCompile(`^( CHARACTER SET \w+)?( COLLATE \w+)?`)

// modify gives a MODIFY clause. MySQL forgets each attribute that such a clause leaves out, so it repeats them from
// SHOW CREATE TABLE. It gives "" for a column of a foreign key, whose type cannot change alone.
func modify(ctx context.Context, db Reader, table *schema.Table, column *schema.Column, newType string, adapt func(string) string) (string, error) {
	isChild := slices.ContainsFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return schema.HasName(key.Columns, column.Name) })
	if isChild || column.Generated != "" {
		return "", nil
	}
	referenced, err := db.Value(ctx, fmt.Sprintf("SELECT 1 FROM information_schema.KEY_COLUMN_USAGE WHERE HEX(REFERENCED_TABLE_SCHEMA) = '%X' "+
		"AND HEX(REFERENCED_TABLE_NAME) = '%X' AND HEX(REFERENCED_COLUMN_NAME) = '%X' LIMIT 1", table.Name.Database, table.Name.Table, column.Name))
	if referenced != "" || err != nil {
		return "", err
	}
	created, err := db.Value(ctx, "SHOW CREATE TABLE "+table.Name.SQL())
	if err != nil {
		return "", err
	}
	_, rest, found := strings.Cut(created, "\n  "+schema.Quote(column.Name)+" "+column.Type)
	if !found {
		return "", nil
	}
	line, _, _ := strings.Cut(rest, "\n")
	attributes := collationAttributes.ReplaceAllString(strings.TrimSuffix(line, ","), "")
	if adapt != nil {
		attributes = adapt(attributes)
	}
	return "MODIFY " + schema.Quote(column.Name) + " " + newType + attributes, nil
}

// AddUnique gives the clause for a unique key on these columns, or "" if rows share their values or one of them cannot
// be in a key whole.
func AddUnique(ctx context.Context, db Reader, table *schema.Table, columns []string) (string, error) {
	for _, name := range columns {
		if column := &table.Columns[table.Find(name)]; isLarge(column) || !CanIndex(column) {
			return "", nil
		}
	}
	if widestKey(table, schema.Index{Columns: columns}) > keyBytes(table) {
		return "", nil
	}
	if repeats, err := hasDuplicates(ctx, db, table, columns, quoteAll(columns)); repeats || err != nil {
		return "", err
	}
	return "ADD UNIQUE (" + strings.Join(quoteAll(columns), ", ") + ")", nil
}

// hasDuplicates reports whether two rows without NULL in the columns have the same keys, which are SQL over those columns.
func hasDuplicates(ctx context.Context, db Reader, table *schema.Table, columns, keys []string) (bool, error) {
	found, err := db.Value(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NOT NULL GROUP BY %s HAVING COUNT(*) > 1 LIMIT 1",
		firstRows(table, columns), strings.Join(quoteAll(columns), " IS NOT NULL AND "), strings.Join(keys, ", ")))
	return found != "", err
}

func firstRows(table *schema.Table, columns []string) string {
	return fmt.Sprintf("(SELECT %s FROM %s LIMIT %d) AS first_rows", strings.Join(quoteAll(columns), ", "), table.Name.SQL(), maxRowsRead)
}

func quoteAll(columns []string) []string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = schema.Quote(column)
	}
	return quoted
}
