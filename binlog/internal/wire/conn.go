// Package wire talks to MySQL. go-mysql signs in; rows and events are then read here without being copied or boxed.
package wire

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/internal/config"
)

const (
	dialTimeout  = 10 * time.Second
	queryTimeout = 60 * time.Second
	// The session makes SELECT print what the binlog holds, and never queue for long behind DDL. If we freeze or lose
	// the route in the middle of a read, the server soon ends it: its metadata lock would hold up DDL, and all behind that.
	// GROUP_CONCAT may be as long as a document, where the default cuts it at 1,024 bytes.
	sessionSetup = "SET NAMES utf8mb4, time_zone='+00:00', sql_mode='ALLOW_INVALID_DATES', autocommit=1, " +
		"lock_wait_timeout=1, wait_timeout=20, net_write_timeout=20, sql_select_limit=18446744073709551615, group_concat_max_len=100663296"
	// The server ends a query before queryTimeout does, so that it does not run on, and so that it is tried again smaller.
	// MySQL sorts whole rows, and takes the sort buffer's memory only as a sort needs it.
	mysqlSetup = "SET sort_buffer_size=134217728, " + timeLimit
	timeLimit  = "max_execution_time=CAST(IF(@@max_execution_time BETWEEN 1 AND 50000, @@max_execution_time, 50000) AS UNSIGNED)"
	// MySQL 5.7 needs no larger sort buffer, since it leaves long values out of a sort. Its query cache would fill with pages
	// that are read once, and would answer without taking the locks that Reserve asks for.
	mysql57Setup = "SET query_cache_type=OFF, " + timeLimit
	mariaDBSetup = "SET max_statement_time=IF(@@max_statement_time BETWEEN 0.000001 AND 50, @@max_statement_time, 50)"
)

// A Conn is one connection. It serves one goroutine at a time, but any may close it.
type Conn struct {
	Server  Server
	packets packets
	broken  bool
	values  [][]byte
	columns []ResultColumn
	warned  bool // the last result came with warnings
}

// Dial connects, signs in and learns what the server is.
func Dial(ctx context.Context, source config.Source) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := cmp.Or[config.Dialer](source.Dialer, new(net.Dialer)).DialContext(ctx, source.Network, source.Address)
	if err != nil {
		return nil, fmt.Errorf("MySQL is not reachable: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stop()
	signedIn, err := signIn(ctx, socket, source)
	if err != nil {
		_ = socket.Close()
		if errors.Is(ctx.Err(), context.DeadlineExceeded) { // MySQL speaks first, and an HTTP server waits for a request
			err = fmt.Errorf("the port took the connection but gave no answer in time, as an overloaded MySQL or an HTTP server does: %w", err)
		}
		return nil, fmt.Errorf("signing in to MySQL at %s: %w", source.Address, err)
	}
	c := &Conn{packets: packets{socket: signedIn, timeout: queryTimeout, buffer: make([]byte, bufferBytes)}}
	if err := c.setUp(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) setUp(ctx context.Context) (err error) {
	for _, sql := range []string{sessionSetup, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"} {
		if err == nil {
			err = c.Exec(ctx, sql)
		}
	}
	if err != nil && ErrorCode(err) == 0 {
		return err
	}
	refusal := err // the server's age may explain it
	c.Server, err = describe(ctx, c)
	if err = cmp.Or(c.Server.requireVersion(), refusal, err); err != nil {
		return err
	}
	switch {
	case c.Server.MariaDB:
		return c.Exec(ctx, mariaDBSetup)
	case c.Server.IsMySQL57():
		// Without a default database, it cannot open a view over a view that has a derived table. Every user may choose this one.
		if err := c.Exec(ctx, "USE information_schema"); err != nil {
			return err
		}
		return c.Exec(ctx, mysql57Setup)
	}
	return c.Exec(ctx, mysqlSetup)
}

// Close ends the connection and fails any call in progress.
func (c *Conn) Close() { _ = c.packets.socket.Close() }

// Quit says goodbye first, so that the server does not count an aborted client.
func (c *Conn) Quit() {
	if !c.broken {
		c.packets.timeout = time.Second
		_ = c.packets.send([]byte{mysql.COM_QUIT})
	}
	c.Close()
}

// Exec runs a statement and drops its rows.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	return c.Query(ctx, sql, func([][]byte) error { return nil })
}

// Query runs a statement and calls row for each result, with nil for NULL. The values are valid only during the call.
func (c *Conn) Query(ctx context.Context, sql string, row func(values [][]byte) error) error {
	return c.query(ctx, sql, false, row)
}

// Records runs a statement with a small result, and gives each row by column name, without its NULLs.
func (c *Conn) Records(ctx context.Context, sql string) (records []map[string]string, err error) {
	err = c.query(ctx, sql, true, func(values [][]byte) error {
		record := make(map[string]string, len(values))
		for i, value := range values {
			if value != nil {
				record[c.columns[i].Name] = string(value)
			}
		}
		records = append(records, record)
		return nil
	})
	return records, err
}

// Value runs a statement and gives the last column of its last row, or "" for none or NULL.
func (c *Conn) Value(ctx context.Context, sql string) (value string, err error) {
	err = c.Query(ctx, sql, func(values [][]byte) error {
		value = string(values[len(values)-1])
		return nil
	})
	return value, err
}

func (c *Conn) query(ctx context.Context, sql string, wantColumns bool, row func([][]byte) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.broken { // the server is still sending the last reply, and would not read this statement until it gives up
		return errBroken
	}
	stop := context.AfterFunc(ctx, c.Close)
	err := c.exchange(sql, wantColumns, row)
	clear(c.values)
	// An error from the server ends its reply. After any other, the rest of the reply is still on its way.
	c.broken = !stop() || c.broken || (err != nil && ErrorCode(err) == 0)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (c *Conn) exchange(sql string, wantColumns bool, row func([][]byte) error) error {
	if err := c.packets.send(append([]byte{mysql.COM_QUERY}, sql...)); err != nil {
		return err
	}
	first, err := c.reply()
	if err != nil || first[0] == mysql.OK_HEADER {
		return err
	}
	c.values, c.columns = c.values[:0], nil
	err = c.untilEOF(func(packet []byte) error {
		c.values = append(c.values, nil)
		if !wantColumns {
			return nil
		}
		column, err := parseColumn(packet)
		c.columns = append(c.columns, column)
		return err
	})
	if err != nil {
		return err
	}
	return c.untilEOF(func(packet []byte) error {
		if err := splitValues(packet, c.values); err != nil {
			return err
		}
		return row(c.values)
	})
}

func (c *Conn) untilEOF(each func(packet []byte) error) error {
	for {
		packet, err := c.reply()
		if err != nil {
			return err
		}
		if isEOF(packet) {
			c.warned = len(packet) >= 3 && binary.LittleEndian.Uint16(packet[1:]) > 0
			return nil
		}
		if err := each(packet); err != nil {
			return err
		}
	}
}

// Broken reports whether the connection can take no further statement.
func (c *Conn) Broken() bool { return c.broken }

// Warned reports whether the last result came with warnings.
func (c *Conn) Warned() bool { return c.warned }

func isEOF(packet []byte) bool { return packet[0] == mysql.EOF_HEADER && len(packet) < 9 }

func (c *Conn) reply() ([]byte, error) {
	packet, err := c.packets.whole()
	if err == nil && packet[0] == mysql.ERR_HEADER {
		err = serverError(packet)
	}
	return packet, err
}

func serverError(packet []byte) error {
	if len(packet) < 3 {
		return errMalformed
	}
	failure := &mysql.MyError{Code: binary.LittleEndian.Uint16(packet[1:]), Message: string(packet[3:])}
	if rest, ok := strings.CutPrefix(failure.Message, "#"); ok && len(rest) >= 5 {
		failure.State, failure.Message = rest[:5], rest[5:]
	}
	return redact(failure)
}

// ErrorCode gives the number of an error that the server sent, or 0.
func ErrorCode(err error) uint16 {
	if failure, ok := errors.AsType[*mysql.MyError](err); ok {
		return failure.Code
	}
	return 0
}

var errBroken = errors.New("the connection to MySQL was left in the middle of a reply")

var errMalformed = errors.New("MySQL sent a packet that does not follow its protocol")

func splitValues(packet []byte, values [][]byte) error {
	const null = 0xfb
	for i := range values {
		if len(packet) > 0 && packet[0] == null {
			values[i], packet = nil, packet[1:]
			continue
		}
		length, rest, ok := packedInt(packet)
		if !ok || length > uint64(len(rest)) {
			return errMalformed
		}
		values[i], packet = rest[:length:length], rest[length:]
	}
	return nil
}

// packedInt reads the protocol's length-encoded integer.
func packedInt(data []byte) (n uint64, rest []byte, ok bool) {
	if len(data) == 0 {
		return 0, nil, false
	}
	var size int
	switch data[0] {
	case 0xfc:
		size = 2
	case 0xfd:
		size = 3
	case 0xfe:
		size = 8
	default:
		return uint64(data[0]), data[1:], true
	}
	if len(data) <= size {
		return 0, nil, false
	}
	return mysql.FixedLengthInt(data[1 : 1+size]), data[1+size:], true
}
