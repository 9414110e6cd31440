package oracle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Rows streams the document that each row should have. A table that does not exist has no rows.
func (s Source) Rows(visit func(id string, document Document) error) error {
	ctx := context.Background()
	conn, err := s.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Under the race detector, a visit of a very large row outlasts the server's default patience with a reader.
	if _, err := conn.ExecContext(ctx, "SET time_zone = '+00:00', net_write_timeout = 3600"); err != nil {
		return err
	}
	defer func() { _, _ = conn.ExecContext(ctx, "SET time_zone = DEFAULT, net_write_timeout = DEFAULT") }()
	tables, err := query(conn, "SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_type <> 'VIEW'", s.Database)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if matches, _ := path.Match(s.Table, table[0]); !matches {
			continue
		}
		if err := s.readTable(conn, table[0], visit); err != nil {
			return fmt.Errorf("read %s.%s: %w", s.Database, table[0], err)
		}
	}
	return nil
}

func (s Source) readTable(conn *sql.Conn, table string, visit func(string, Document) error) error {
	columns, err := s.columns(conn, table)
	if err != nil {
		return err
	}
	key, err := s.key(conn, table)
	if err != nil {
		return err
	}
	selected := make([]string, len(columns))
	for i, column := range columns {
		selected[i] = column.expression()
	}
	statement := fmt.Sprintf("SELECT %s FROM %s.%s WHERE %s", strings.Join(selected, ", "), quote(s.Database), quote(table), cmp.Or(s.Where, "TRUE"))
	return scan(conn, statement, nil, func(values []sql.RawBytes) (err error) {
		document, parts := Document{}, make([]string, len(key))
		for i, column := range columns {
			value := column.value(values[i])
			if place := slices.Index(key, column.name); place >= 0 {
				parts[place] = column.idPart(values[i], value)
			}
			if slices.Contains(s.Exclude, column.name) || s.Columns != nil && !slices.Contains(s.Columns, column.name) {
				continue
			}
			if document[column.name], err = json.Marshal(value); err != nil {
				return fmt.Errorf("column %s: %w", column.name, err)
			}
		}
		if strings.Contains(s.Table, "*") && s.ID == nil {
			parts = append([]string{table}, parts...)
		}
		return visit(documentID(parts), document)
	})
}

func (s Source) columns(conn *sql.Conn, table string) ([]column, error) {
	rows, err := query(conn, `SELECT column_name, data_type, column_type FROM information_schema.columns
		WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`, s.Database, table)
	if err != nil {
		return nil, err
	}
	definition, err := query(conn, "SHOW CREATE TABLE "+quote(s.Database)+"."+quote(table))
	if err != nil {
		return nil, err
	}
	columns := make([]column, len(rows))
	for i, row := range rows {
		columns[i] = column{name: row[0], kind: row[1], declared: row[2]}
		// MariaDB's JSON is text with this check.
		if strings.Contains(definition[0][1], "CHECK (json_valid("+quote(row[0])+"))") {
			columns[i].kind = "json"
		}
	}
	return columns, nil
}

func (s Source) key(conn *sql.Conn, table string) ([]string, error) {
	if s.ID != nil {
		return s.ID, nil
	}
	// The server lists the primary key first, then the unique keys without nulls.
	const nonUnique, keyName, columnName, nullable = 1, 2, 4, 9
	rows, err := query(conn, "SHOW INDEX FROM "+quote(s.Database)+"."+quote(table))
	if err != nil {
		return nil, err
	}
	var key []string
	for _, row := range rows {
		if row[keyName] == rows[0][keyName] && row[nonUnique] == "0" && row[nullable] == "" {
			key = append(key, row[columnName])
		}
	}
	if key == nil {
		return nil, fmt.Errorf("%s has no key", table)
	}
	return key, nil
}

func documentID(parts []string) string {
	const longest = 512
	if len(parts) > 1 {
		for i, part := range parts {
			parts[i] = strings.ReplaceAll(strings.ReplaceAll(part, "%", "%25"), ":", "%3A")
		}
	}
	id := strings.Join(parts, ":")
	if id == "" || len(id) > longest {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id)))
	}
	return id
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func query(conn *sql.Conn, statement string, args ...any) ([][]string, error) {
	var rows [][]string
	err := scan(conn, statement, args, func(values []sql.RawBytes) error {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// scan visits each row. NULL is nil, and an empty value is not.
func scan(conn *sql.Conn, statement string, args []any, visit func([]sql.RawBytes) error) error {
	rows, err := conn.QueryContext(context.Background(), statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(values); err != nil {
			return err
		}
	}
	return rows.Err()
}
