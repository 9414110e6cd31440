// Package catalogtest gives tests a session like the reader's.
package catalogtest

import (
	"context"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/wire"
	"tailrace/integration/servers"
)

// A Session is a Querier that hands over the server's bytes untouched.
type Session struct {
	// Server has only the flavour and the version.
	Server wire.Server
	conn   *client.Conn
}

// Connect logs in as the database's user, who has only the grants that Tailrace asks for.
func Connect(t testing.TB, db *servers.Database) *Session {
	t.Helper()
	conn, err := client.Connect(db.Server.Addr, db.User, db.Password, db.Name)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = conn.Execute("SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'")
	require.NoError(t, err)
	return &Session{wire.Server{MariaDB: db.Server.IsMariaDB(), Variables: map[string]string{"version": db.Server.Version}}, conn}
}

// Query runs one statement.
func (s *Session) Query(_ context.Context, sql string, row func(values [][]byte) error) error {
	result, err := s.conn.Execute(sql)
	if err != nil || !result.HasResultset() {
		return err
	}
	for _, data := range result.RowDatas {
		values := make([][]byte, len(result.Fields))
		for i := range values {
			text, null, size, err := mysql.LengthEncodedString(data)
			if err != nil {
				return err
			}
			data = data[size:]
			if !null {
				values[i] = append([]byte{}, text...)
			}
		}
		if err := row(values); err != nil {
			return err
		}
	}
	return nil
}

// Rows gives a whole result, and fails the test if the server refuses the statement.
func (s *Session) Rows(t testing.TB, sql string) (rows [][][]byte) {
	t.Helper()
	require.NoError(t, s.Query(t.Context(), sql, func(values [][]byte) error {
		rows = append(rows, values)
		return nil
	}), "%.300s", sql)
	return rows
}
