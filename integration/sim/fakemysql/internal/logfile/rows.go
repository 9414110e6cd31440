package logfile

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tailrace/integration/sim/fakemysql/internal/database"
)

// startBody returns what table maps and rows events begin with: the table's ID in six bytes, and flags.
func startBody(table *database.Definition, flags uint16) []byte {
	return le.AppendUint16(le.AppendUint64(make([]byte, 0, 128), table.ID)[:6], flags)
}

// appendBits adds a bitmap whose first bit is the lowest of its byte.
func appendBits(out []byte, count int, isSet func(i int) bool) []byte {
	start := len(out)
	out = append(out, make([]byte, (count+7)/8)...)
	for i := range count {
		if isSet(i) {
			out[start+i/8] |= 1 << (i % 8)
		}
	}
	return out
}

func appendCounted(out, data []byte) []byte {
	return append(mysql.AppendLengthEncodedInteger(out, uint64(len(data))), data...)
}

func (l *Log) tableMapBody(write database.Write) []byte {
	const exactLengths, isParent = 1, 2
	table, flags := write.Table, uint16(exactLengths)
	if write.IsParent {
		flags |= isParent
	}
	body := startBody(table, flags)
	for _, name := range []string{l.Database, table.Name} {
		body = append(appendCounted(body, []byte(name)), 0)
	}
	var codes, lengths []byte
	for _, column := range table.Columns {
		codes = append(codes, column.Code)
		if column.IsText() {
			lengths = le.AppendUint16(lengths, uint16(column.Length*database.BytesPerCharacter))
		}
	}
	body = appendCounted(appendCounted(body, codes), lengths)
	body = appendBits(body, len(codes), func(i int) bool { return !table.Columns[i].NotNull })
	return l.appendOptionalMetadata(body, table, len(lengths)/2)
}

func (l *Log) appendOptionalMetadata(body []byte, table *database.Definition, textColumns int) []byte {
	add := func(field byte, data []byte) { body = appendCounted(append(body, field), data) }
	if numbers := len(table.Columns) - textColumns; numbers > 0 {
		add(replication.TABLE_MAP_OPT_META_SIGNEDNESS, make([]byte, (numbers+7)/8))
	}
	if textColumns > 0 {
		add(replication.TABLE_MAP_OPT_META_DEFAULT_CHARSET, mysql.PutLengthEncodedInt(database.CollationID))
	}
	if !l.FullMetadata {
		return body
	}
	var names, key []byte
	visible := make([]byte, (len(table.Columns)+7)/8)
	for i, column := range table.Columns {
		names = appendCounted(names, []byte(column.Name))
		visible[i/8] |= 0x80 >> (i % 8)
	}
	for _, position := range table.PrimaryKey() {
		key = mysql.AppendLengthEncodedInteger(key, uint64(position))
	}
	add(replication.TABLE_MAP_OPT_META_COLUMN_NAME, names)
	add(replication.TABLE_MAP_OPT_META_SIMPLE_PRIMARY_KEY, key)
	add(replication.TABLE_MAP_OPT_META_COLUMN_VISIBILITY, visible)
	return body
}

// rowsEvent puts all the rows of a statement into one event, where MySQL would start another after 8 KiB.
func (l *Log) rowsEvent(write database.Write) event {
	const noExtraData = 2 // the length counts itself
	table, first := write.Table, write.Changes[0]
	e := event{replication.UPDATE_ROWS_EVENTv2, le.AppendUint16(startBody(table, replication.RowsEventStmtEndFlag), noExtraData)}
	e.body = mysql.AppendLengthEncodedInteger(e.body, uint64(len(table.Columns)))
	before, after := l.imageColumns(table, table.PrimaryKey()), l.imageColumns(table, write.Assigned)
	switch {
	case first.Before == nil:
		e.kind, before = replication.WRITE_ROWS_EVENTv2, nil
	case first.After == nil:
		e.kind, after = replication.DELETE_ROWS_EVENTv2, nil
	}
	for _, image := range [][]int{before, after} {
		if image != nil {
			e.body = appendBits(e.body, len(table.Columns), func(i int) bool { return slices.Contains(image, i) })
		}
	}
	for _, change := range write.Changes {
		e.body = appendImage(e.body, table, before, change.Before)
		e.body = appendImage(e.body, table, after, change.After)
	}
	return e
}

// imageColumns returns the positions that an image holds, given those that a minimal one needs.
func (l *Log) imageColumns(table *database.Definition, needed []int) (positions []int) {
	for i := range table.Columns {
		if !l.MinimalImage || slices.Contains(needed, i) {
			positions = append(positions, i)
		}
	}
	return positions
}

func appendImage(out []byte, table *database.Definition, positions []int, row database.Row) []byte {
	out = appendBits(out, len(positions), func(i int) bool { return row[positions[i]] == nil })
	for _, at := range positions {
		column := table.Columns[at]
		switch value := row[at].(type) {
		case int64:
			if column.Code == mysql.MYSQL_TYPE_LONG {
				out = le.AppendUint32(out, uint32(value))
			} else {
				out = le.AppendUint64(out, uint64(value))
			}
		case string:
			if column.Length*database.BytesPerCharacter < 256 {
				out = append(out, byte(len(value)))
			} else {
				out = le.AppendUint16(out, uint16(len(value)))
			}
			out = append(out, value...)
		}
	}
	return out
}
