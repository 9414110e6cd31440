package binlog

import (
	"bytes"
	"errors"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// An encoder writes the values of one origin: a binlog's row images or a SELECT's rows. Both give the same bytes.
type encoder interface {
	AppendJSON(dst []byte, column int, raw []byte) ([]byte, error)
	AppendKey(dst []byte, column int, raw []byte) ([]byte, error)
}

// An image is a row, with a cell for each column of its table.
type image struct {
	cells   []value.Cell
	encoder encoder
}

func (i image) exists() bool { return i.cells != nil }

var errIncomplete = errors.New("the row image lacks a column")

// changed reports whether an update may have changed any of these columns.
func changed(before, after image, columns []int) bool {
	for _, column := range columns {
		was, is := &before.cells[column], &after.cells[column]
		if is.State == value.Diff || was.State != is.State && is.State != value.Absent ||
			is.State == value.Present && !bytes.Equal(was.Raw, is.Raw) {
			return true
		}
	}
	return false
}

// codecs encodes selected values, by column.
type codecs []*value.Codec

func newCodecs(table *schema.Table, charsets *value.Charsets) codecs {
	all := make(codecs, len(table.Columns))
	for i := range all {
		all[i] = value.NewCodec(&table.Columns[i], charsets)
	}
	return all
}

func (c codecs) AppendJSON(dst []byte, column int, raw []byte) ([]byte, error) {
	return c[column].AppendJSON(dst, raw)
}

func (c codecs) AppendKey(dst []byte, column int, raw []byte) ([]byte, error) {
	return c[column].AppendKey(dst, raw)
}

// fill makes an image's cells from a SELECT of these columns.
func fill(cells []value.Cell, columns []int, selected [][]byte) {
	for i, column := range columns {
		if cells[column] = (value.Cell{Raw: selected[i], State: value.Present}); selected[i] == nil {
			cells[column].State = value.Null
		}
	}
}
