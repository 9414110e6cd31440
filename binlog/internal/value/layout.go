package value

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A CellState says what a row image holds for a column.
type CellState uint8

// The states of a cell. Only a Present one has a value.
const (
	Present CellState = iota
	Null
	Absent // left out of a partial image
	Diff   // a JSON column given as changes, or as unchanged
)

// A Cell is one column of a row image. Raw points into the event.
type Cell struct {
	Raw   []byte
	State CellState
}

// A Layout decodes the row images that follow one table map. It never changes, so goroutines may share it.
type Layout struct {
	shapes      []shape
	fields      []field
	jsonColumns int
	rowEnd      int // -1 unless system-versioned
}

// A shape is a value of size bytes or, if counted, a length of size bytes and then the value.
type shape struct {
	size    int
	counted bool
	json    bool
}

// Width is the number of cells in an image: the table's columns, then hidden ones.
func (l *Layout) Width() int { return len(l.shapes) }

// Split cuts one row image off data, into cells. present is the event's bitmap of columns, and partialJSON is for the
// after-image of a partial update. An image without columns takes no bytes.
func (l *Layout) Split(data, present []byte, partialJSON bool, cells []Cell) (rest []byte, err error) {
	width := len(l.shapes)
	if len(cells) < width || len(present) < (width+7)/8 {
		return nil, fmt.Errorf("row image: %w: it has fewer than %d columns", ErrMismatch, width)
	}
	r := reader{data: data}
	var diffs []byte
	if partialJSON && r.packed()&1 != 0 {
		diffs = r.take(uint64(l.jsonColumns+7) / 8)
	}
	nulls := r.take(uint64(countBits(present, width)+7) / 8)
	if r.failed {
		return nil, errShortImage
	}
	data, cells = r.data, cells[:width]
	seen := 0
	for i, s := range l.shapes {
		if !hasBit(present, i) {
			cells[i] = Cell{State: Absent}
			continue
		}
		seen++
		if hasBit(nulls, seen-1) {
			cells[i] = Cell{State: Null}
			continue
		}
		start, end := 0, s.size
		if s.counted && end <= len(data) {
			start, end = end, end+int(littleEndian(data[:end]))
		}
		if end > len(data) {
			return nil, errShortImage
		}
		cells[i] = Cell{Raw: data[start:end:end]}
		data = data[end:]
	}
	if partialJSON {
		l.markDiffs(diffs, cells)
	}
	return data, nil
}

var errShortImage = fmt.Errorf("row image: %w", errShort)

// markDiffs applies the bitmap that has a bit for every JSON column, whether in the image or not.
func (l *Layout) markDiffs(diffs []byte, cells []Cell) {
	at := 0
	for i, s := range l.shapes {
		if !s.json {
			continue
		}
		if cells[i].State == Present && (len(cells[i].Raw) == 0 || diffs != nil && hasBit(diffs, at)) {
			cells[i].State = Diff
		}
		at++
	}
}

// AppendJSON appends the JSON of a Present cell. On an error, dst comes back as it was.
func (l *Layout) AppendJSON(dst []byte, column int, raw []byte) ([]byte, error) {
	return l.append(dst, column, raw, asJSON)
}

// AppendKey appends a Present cell as the text of an id's part.
func (l *Layout) AppendKey(dst []byte, column int, raw []byte) ([]byte, error) {
	return l.append(dst, column, raw, asKey)
}

func (l *Layout) append(dst []byte, column int, raw []byte, as form) ([]byte, error) {
	f := &l.fields[column]
	if s := l.shapes[column]; !s.counted && len(raw) != s.size {
		return dst, inColumn(f.name, errMalformed)
	}
	out, err := f.appendImage(dst, raw, as)
	if err != nil {
		return dst, inColumn(f.name, err)
	}
	return out, nil
}

// Historic reports whether an image of a system-versioned table is of a row whose life has ended.
func (l *Layout) Historic(cells []Cell) bool {
	if l.rowEnd < 0 || cells[l.rowEnd].State != Present {
		return false
	}
	end := cells[l.rowEnd].Raw
	if len(end) == 8 { // a transaction's id
		return binary.LittleEndian.Uint64(end) != math.MaxUint64
	}
	// A current row ends at the last TIMESTAMP, which is in 2038 or, from MariaDB 11.5, in 2106.
	return len(end) != 7 || binary.BigEndian.Uint32(end)&math.MaxInt32 != math.MaxInt32 || bigEndian(end[4:]) != 999999
}
