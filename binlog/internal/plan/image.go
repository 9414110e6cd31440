package plan

import (
	"bytes"
	"errors"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// An Encoder writes the values of one origin: a binlog's row images or a SELECT's rows. Both give the same bytes.
type Encoder interface {
	AppendJSON(dst []byte, column int, raw []byte) ([]byte, error)
	AppendKey(dst []byte, column int, raw []byte) ([]byte, error)
}

// An Image is a row, with a cell for each column of its table.
type Image struct {
	Cells   []value.Cell
	Encoder Encoder
}

// Exists is false for the image before an insert, and for the image after a delete.
func (i Image) Exists() bool { return i.Cells != nil }

var errIncomplete = errors.New("the row image lacks a column")

// Changed reports whether an update may have changed any of these columns.
func Changed(before, after Image, columns []int) bool {
	for _, column := range columns {
		was, is := &before.Cells[column], &after.Cells[column]
		if is.State == value.Diff || was.State != is.State && is.State != value.Absent ||
			is.State == value.Present && !bytes.Equal(was.Raw, is.Raw) {
			return true
		}
	}
	return false
}

// Codecs encodes selected values, by column.
type Codecs []*value.Codec

// NewCodecs returns a codec for each column of a table.
func NewCodecs(table *schema.Table, charsets *value.Charsets) Codecs {
	all := make(Codecs, len(table.Columns))
	for i := range all {
		all[i] = value.NewCodec(&table.Columns[i], charsets)
	}
	return all
}

func (c Codecs) AppendJSON(dst []byte, column int, raw []byte) ([]byte, error) {
	return c[column].AppendJSON(dst, raw)
}

func (c Codecs) AppendKey(dst []byte, column int, raw []byte) ([]byte, error) {
	return c[column].AppendKey(dst, raw)
}

// Fill sets an image's cells from a row that a SELECT of these columns returned.
func Fill(cells []value.Cell, columns []int, selected [][]byte) {
	for i, column := range columns {
		cells[column] = CellOf(selected[i])
	}
}

// CellOf gives the cell for a selected value, which is nil for NULL.
func CellOf(selected []byte) value.Cell {
	if selected == nil {
		return value.Cell{State: value.Null}
	}
	return value.Cell{Raw: selected, State: value.Present}
}
