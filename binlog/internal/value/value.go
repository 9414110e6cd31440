// Package value turns MySQL's values into JSON and into key text. A [Layout] reads them from binlog row images and a
// [Codec] from text-protocol results, and the two give the same bytes.
package value

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
)

// A Querier runs a statement over the text protocol. A nil value is NULL, and values are valid only during the call.
// Its session has SET NAMES utf8mb4, time_zone='+00:00' and sql_mode='ALLOW_INVALID_DATES'.
type Querier interface {
	Query(ctx context.Context, sql string, row func(values [][]byte) error) error
}

var (
	// ErrReadAgain says that the binlog does not tell this value, and SELECT must.
	ErrReadAgain = errors.New("the value cannot be told from the binlog")
	// ErrMismatch says that a table map was written under another definition of the table.
	ErrMismatch = errors.New("the table map does not fit the table's definition")

	errMalformed = errors.New("the value is malformed")
	errShort     = errors.New("the event ends too early")
)

// TextLiteral writes text as an SQL literal that nothing in it can end.
func TextLiteral(text string) string {
	return "_utf8mb4 " + hexLiteral([]byte(text))
}

func hexLiteral(raw []byte) string {
	return "X'" + hex.EncodeToString(raw) + "'"
}

// inColumn names the column, and never the value: errors reach logs.
func inColumn(name string, err error) error {
	return fmt.Errorf("column %q: %w", name, err)
}

// replaceTail moves dst[from:] down to start. The room past a buffer's end serves as scratch space this way:
// write an intermediate form at start, append the final form after it, and drop the first.
func replaceTail(dst []byte, start, from int) []byte {
	return dst[:start+copy(dst[start:], dst[from:])]
}
