package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"

	"tailrace/internal/schema"
)

// Rows is a rows event with its images still encoded. An insert has no Before and a delete no After.
type Rows struct {
	Before, After []byte // bitmaps of the columns that each image holds
	Images        []byte
	PartialJSON   bool
	Cascades      bool // foreign keys were being enforced
}

type rowsFormat struct{ before, after, extra, compressed bool }

var rowsFormats = [256]rowsFormat{
	replication.WRITE_ROWS_EVENTv1:                      {after: true},
	replication.UPDATE_ROWS_EVENTv1:                     {before: true, after: true},
	replication.DELETE_ROWS_EVENTv1:                     {before: true},
	replication.WRITE_ROWS_EVENTv2:                      {after: true, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {before: true, after: true, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {before: true, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {before: true, after: true, extra: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {after: true, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {before: true, after: true, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {before: true, compressed: true},
}

// IsRows reports whether the event holds row images.
func (e *Event) IsRows() bool { return rowsFormats[e.Type] != rowsFormat{} }

// IsDelete reports whether it holds deleted rows.
func (e *Event) IsDelete() bool { return rowsFormats[e.Type].before && !rowsFormats[e.Type].after }

// IsInsert reports whether it holds inserted rows.
func (e *Event) IsInsert() bool { return rowsFormats[e.Type].after && !rowsFormats[e.Type].before }

// noForeignKeyChecks is a bit of a rows event's flags, which follow its table id.
const noForeignKeyChecks = 2

// ChecksForeignKeys reports whether foreign keys were being enforced for a rows event. It need not be loaded.
func (e *Event) ChecksForeignKeys() (bool, error) {
	start, err := e.peek(tableIDBytes + 1)
	return err == nil && start[tableIDBytes]&noForeignKeyChecks == 0, err
}

// Rows decodes a loaded rows event.
func (e *Event) Rows() (rows Rows, err error) {
	format, body := rowsFormats[e.Type], e.Body
	if len(body) < tableIDBytes+4 {
		return rows, ErrUnreadable
	}
	rows.PartialJSON = e.Type == replication.PARTIAL_UPDATE_ROWS_EVENT
	rows.Cascades = body[tableIDBytes]&noForeignKeyChecks == 0
	body = body[tableIDBytes+2:]
	if format.extra {
		body = body[min(len(body), int(binary.LittleEndian.Uint16(body))):]
	}
	columns, body, ok := packedInt(body)
	bitmap := func() []byte {
		size := (columns + 7) / 8
		ok = ok && size > 0 && size <= uint64(len(body))
		if !ok {
			return nil
		}
		bits := body[:size]
		body = body[size:]
		return bits
	}
	if format.before {
		rows.Before = bitmap()
	}
	if format.after {
		rows.After = bitmap()
	}
	if !ok {
		return rows, ErrUnreadable
	}
	rows.Images = body
	if format.compressed {
		rows.Images, err = inflateMariaDB(body)
	}
	return rows, err
}

// TableName reads just the name from a loaded table map.
func (e *Event) TableName() (schema.Name, error) {
	var parts [2]string
	body := e.Body[min(len(e.Body), tableIDBytes+2):]
	for i := range parts {
		if len(body) == 0 || len(body) < int(body[0])+2 {
			return schema.Name{}, ErrUnreadable
		}
		parts[i], body = string(body[1:1+int(body[0])]), body[2+int(body[0]):]
	}
	return schema.Name{Database: parts[0], Table: parts[1]}, nil
}

// A Query is a statement that the binlog holds as text.
type Query struct {
	Database, SQL                  []byte
	ANSIQuotes, NoBackslashEscapes bool

	status []byte // the status variables that follow the SQL mode
}

// Query decodes a loaded query event of any of its three kinds.
func (e *Event) Query() (query Query, err error) {
	fixed := 13
	if e.Type == replication.EXECUTE_LOAD_QUERY_EVENT {
		fixed += 13
	}
	if len(e.Body) < fixed {
		return query, ErrUnreadable
	}
	statusEnd := fixed + int(binary.LittleEndian.Uint16(e.Body[11:]))
	databaseEnd := statusEnd + int(e.Body[8])
	if len(e.Body) <= databaseEnd {
		return query, ErrUnreadable
	}
	query.Database, query.SQL = e.Body[statusEnd:databaseEnd], e.Body[databaseEnd+1:]

	// Servers write the flags first and the SQL mode second.
	const flagsCode, modeCode, ansiQuotes, noBackslashEscapes = 0, 1, 1 << 2, 1 << 20
	status := e.Body[fixed:statusEnd]
	if len(status) >= 5 && status[0] == flagsCode {
		status = status[5:]
	}
	if len(status) >= 9 && status[0] == modeCode {
		mode := binary.LittleEndian.Uint64(status[1:])
		query.ANSIQuotes, query.NoBackslashEscapes = mode&ansiQuotes != 0, mode&noBackslashEscapes != 0
		query.status = status[9:]
	}
	if e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		query.SQL, err = inflateMariaDB(query.SQL)
	}
	return query, err
}

// Rotation decodes the event that names the next file.
func (e *Event) Rotation() (file string, offset uint64, err error) {
	if len(e.Body) <= 8 {
		return "", 0, ErrUnreadable
	}
	return string(e.Body[8:]), binary.LittleEndian.Uint64(e.Body), nil
}

// Prepare decodes the event that ends an XA transaction's rows. The id is spelled as package statement spells it.
func (e *Event) Prepare() (xid string, onePhase bool, err error) {
	const fixed = 13
	if len(e.Body) < fixed {
		return "", false, ErrUnreadable
	}
	format := binary.LittleEndian.Uint32(e.Body[1:])
	global, branch := uint64(binary.LittleEndian.Uint32(e.Body[5:])), uint64(binary.LittleEndian.Uint32(e.Body[9:]))
	id := e.Body[fixed:]
	if global+branch > uint64(len(id)) {
		return "", false, ErrUnreadable
	}
	return fmt.Sprintf("%x,%x,%d", id[:global], id[global:global+branch], format), e.Body[0] != 0, nil
}
