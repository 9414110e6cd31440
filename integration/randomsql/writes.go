package randomsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A Writer changes the rows of a schema's tables, on one session.
type Writer struct {
	// Log holds the statements that the server has accepted.
	Log []string

	*Schema
	conn     *sql.Conn
	hasExtra map[*table]bool
	// keepsExtra is set once a view may name the column, and so would break without it.
	keepsExtra map[*table]bool
	err        error // the first failure, after which nothing more is sent
}

// NewWriter creates the tables and fills them.
func (s *Schema) NewWriter(conn *sql.Conn) (*Writer, error) {
	w := &Writer{Schema: s, conn: conn, hasExtra: map[*table]bool{}, keepsExtra: map[*table]bool{}}
	for _, statement := range s.Definitions() {
		w.exec(statement)
	}
	w.exec("BEGIN")
	for _, t := range s.tables {
		w.fill(t)
		// Only an update can close a cycle in a tree.
		for range 3 {
			w.repoint(t)
		}
	}
	w.exec("COMMIT")
	return w, w.err
}

// Exec runs statements that the caller has chosen.
func (w *Writer) Exec(statements ...string) error {
	for _, statement := range statements {
		w.exec(statement)
	}
	return w.err
}

// Write makes one change, or a transaction of several.
func (w *Writer) Write() error {
	if !w.chance(20) {
		w.change()
		return w.err
	}
	w.exec("BEGIN")
	for range 2 + w.IntN(3) {
		w.change()
	}
	w.exec(pick(w.dice, "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
	return w.err
}

// Alter runs DDL after which every rule still works.
func (w *Writer) Alter() error {
	t := pick(w.dice, w.tables...)
	switch {
	case t.isLink && w.chance(40):
		w.exec("TRUNCATE " + t.name)
	case w.chance(30):
		w.exec("ALTER TABLE " + t.name + pick(w.dice, " ADD INDEX (day)", " COMMENT 'altered'", " FORCE"))
	case w.keepsExtra[t]:
		w.exec("ALTER TABLE " + t.name + " ALTER COLUMN extra SET DEFAULT 8")
	case w.hasExtra[t]:
		w.exec("ALTER TABLE " + t.name + " DROP COLUMN extra")
		w.hasExtra[t] = false
	default:
		w.exec("ALTER TABLE " + t.name + " ADD COLUMN extra INT DEFAULT 7" + pick(w.dice, "", " FIRST"))
		w.hasExtra[t] = true
	}
	return w.err
}

// brokenConstraints are the errors for a repeated key, a NULL in a key, and the ways to violate a foreign key.
var brokenConstraints = []uint16{1048, 1062, 1451, 1452, 1761, 1762}

// exec reports whether the statement changed a row. A random statement may break a constraint, which is no failure.
func (w *Writer) exec(statement string) bool {
	if w.err != nil {
		return false
	}
	result, err := w.conn.ExecContext(context.Background(), statement)
	if refusal, isRefusal := errors.AsType[*mysql.MySQLError](err); isRefusal && slices.Contains(brokenConstraints, refusal.Number) {
		return false
	}
	if err != nil {
		w.err = fmt.Errorf("%s: %w", statement, err)
		return false
	}
	w.Log = append(w.Log, statement)
	count, _ := result.RowsAffected()
	return count > 0
}

// rows returns some columns of each row as SQL literals, in an order that a seed repeats.
func (w *Writer) rows(t *table, columns []string) [][]string {
	if w.err != nil {
		return nil
	}
	rows, err := w.conn.QueryContext(context.Background(),
		fmt.Sprintf("SELECT CONCAT_WS(' ', QUOTE(%s)) FROM %s", strings.Join(columns, "), QUOTE("), t.name))
	if err != nil {
		w.err = err
		return nil
	}
	defer rows.Close()
	var all [][]string
	for rows.Next() {
		var literals string
		w.err = errors.Join(w.err, rows.Scan(&literals))
		all = append(all, strings.Fields(literals))
	}
	w.err = errors.Join(w.err, rows.Err())
	slices.SortFunc(all, slices.Compare)
	return all
}

// change tries random statements until one changes a row.
func (w *Writer) change() {
	for range 20 {
		t := pick(w.dice, w.tables...)
		if len(w.rows(t, []string{"n"})) < t.size*2/3 && w.chance(70) {
			w.fill(t)
			return
		}
		attempt := pick(w.dice, w.update, w.update, w.update, w.repoint, w.repoint, w.changeKey, w.remove, w.remove, w.insert)
		if attempt(t) {
			return
		}
	}
}

func (w *Writer) fill(t *table) {
	for range t.size - len(w.rows(t, []string{"n"})) {
		w.exec(w.insertion("INSERT", t))
	}
}

func (w *Writer) insert(t *table) bool {
	return w.exec(w.insertion(pick(w.dice, "INSERT", "INSERT", "REPLACE"), t))
}

func (w *Writer) insertion(verb string, t *table) string {
	values := w.newKey(t, t.own)
	for _, ref := range t.references {
		values = append(values, w.referenceValues(ref)...)
	}
	for _, name := range valueColumns {
		values = append(values, w.value(name))
	}
	return fmt.Sprintf("%s INTO %s (%s) VALUES (%s)", verb, t.name, strings.Join(t.columnNames(), ", "), strings.Join(values, ", "))
}

func (w *Writer) update(t *table) bool {
	name := pick(w.dice, "n", "n", "n", "s", "s", "price", "day")
	return w.set(t, []string{name}, []string{w.value(name)})
}

func (w *Writer) repoint(t *table) bool {
	if len(t.references) == 0 {
		return false
	}
	ref := pick(w.dice, t.references...)
	return w.set(t, names(ref.columns), w.referenceValues(ref))
}

func (w *Writer) changeKey(t *table) bool {
	if len(t.own) == 0 {
		return false
	}
	if last := t.own[len(t.own)-1]; last.isText && w.chance(30) {
		// The collation sees the same key, but the document's id changes.
		return w.set(t, []string{last.name}, []string{pick(w.dice, "UPPER(", "LOWER(") + last.name + ")"})
	}
	return w.set(t, names(t.own), w.newKey(t, t.own))
}

func (w *Writer) remove(t *table) bool {
	return w.exec("DELETE FROM " + t.name + " WHERE " + w.someRows(t))
}

func (w *Writer) set(t *table, columns, values []string) bool {
	return w.exec("UPDATE " + t.name + " SET " + pairs(columns, " = ", values, ", ") + " WHERE " + w.someRows(t))
}

func pairs(columns []string, operator string, values []string, separator string) string {
	var all []string
	for i, name := range columns {
		all = append(all, name+operator+values[i])
	}
	return strings.Join(all, separator)
}

// someRows writes a condition that usually picks one row.
func (w *Writer) someRows(t *table) string {
	columns := names(t.key)
	if len(columns) == 0 {
		columns = append(names(t.references[0].columns), "n")
	}
	rows := w.rows(t, columns)
	if len(rows) == 0 || w.chance(8) {
		return fmt.Sprint("n = ", w.IntN(10))
	}
	return pairs(columns, " <=> ", pick(w.dice, rows...), " AND ")
}

func (w *Writer) value(column string) string {
	switch {
	case w.chance(10):
		return "NULL"
	case column == "s":
		return "'" + pick(w.dice, words...) + "'"
	case column == "price":
		return fmt.Sprintf("%d.%02d", w.IntN(30), w.IntN(100))
	case column == "day":
		return fmt.Sprintf("'2024-03-%02d'", 1+w.IntN(9))
	}
	return fmt.Sprint(w.IntN(10))
}

// newKey draws from a small range, so that a key that was deleted or changed is soon used again.
func (w *Writer) newKey(t *table, columns []column) []string {
	var values []string
	for _, c := range columns {
		number := 1 + w.IntN(3*t.size/len(columns))
		if c.isText {
			values = append(values, fmt.Sprintf("'%s%d'", pick(w.dice, "k", "K", "é"), number))
		} else {
			values = append(values, fmt.Sprint(number))
		}
	}
	return values
}

func (w *Writer) referenceValues(ref *reference) []string {
	if ref.nullable && (w.chance(12) || len(w.rows(ref.parent, []string{"n"})) == 0) {
		return slices.Repeat([]string{"NULL"}, len(ref.columns))
	}
	if ref.style != list && ref.style != jsonList {
		return w.parentKey(ref)
	}
	var ids []string
	for range w.IntN(4) {
		ids = append(ids, strings.Trim(w.parentKey(ref)[0], "'"))
	}
	if ref.style == list {
		return []string{"'" + strings.Join(ids, ",") + "'"}
	}
	return []string{"'[" + strings.Join(ids, ",") + "]'"}
}

// parentKey returns a key that a parent row has, perhaps in another case. Without a foreign key, the row may be missing.
func (w *Writer) parentKey(ref *reference) []string {
	keys := w.rows(ref.parent, names(ref.parent.key))
	if len(keys) == 0 || (ref.actions == "" && w.chance(10)) {
		return w.newKey(ref.parent, ref.parent.key)
	}
	key := pick(w.dice, keys...)
	if ref.child.size > 20 && w.chance(55) {
		key = keys[0]
	}
	if w.chance(25) {
		for i := range key {
			key[i] = strings.ToUpper(key[i])
		}
	}
	return key
}

// CreateViews runs statements that make views. The server expands a * in one to the columns that its table has now.
func (w *Writer) CreateViews(statements ...string) error {
	if strings.Contains(strings.Join(statements, ""), ".*") {
		for t, has := range w.hasExtra {
			w.keepsExtra[t] = has
		}
	}
	return w.Exec(statements...)
}
