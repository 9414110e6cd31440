package explain

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// sampleKeys makes up two keys of these columns. If prefix is not empty, it is the first part of each.
// No row is read for them, so no data reaches the output.
func sampleKeys(prefix string, columns []schema.Column, rare bool) []string {
	keys := make([]string, 2)
	for n := range keys {
		var parts []string
		if prefix != "" {
			parts = append(parts, prefix)
		}
		for i := range columns {
			parts = append(parts, sampleValue(&columns[i], n, rare))
		}
		for i := 0; i < len(parts) && len(parts) > 1; i++ {
			parts[i] = string(change.EscapePart([]byte(parts[i]), 0))
		}
		keys[n] = strings.Join(parts, ":")
	}
	return keys
}

// sampleValue gives the first or the second sample of a column, as a key spells it. A rare one differs from the usual one
// of the same number, and is one that few rows should have.
func sampleValue(column *schema.Column, n int, rare bool) string {
	digit, other := 1+n, n
	if rare {
		digit, other = 7+n, 1-n
	}
	switch column.Kind {
	case schema.Integer:
		if rare {
			return fmt.Sprint(int64(1)<<(8*min(column.Size, 4)-1) - int64(digit))
		}
	case schema.Text:
		if rare {
			return strings.Repeat("9", int(max(0, min(column.Size, 9)-1))) + fmt.Sprint(digit)
		}
	case schema.Decimal:
		if column.Size == int64(column.Scale) {
			return fmt.Sprint("0.", digit)
		}
	case schema.Binary:
		if column.Fixed {
			return strings.Repeat(fmt.Sprint("3", digit), int(column.Size))
		}
		return fmt.Sprint("3", digit)
	case schema.Bit:
		return fmt.Sprint(other)
	case schema.Enum, schema.Set:
		return column.Labels[len(column.Labels)-1-other%len(column.Labels)] // the first is often empty, which a lookup treats apart
	case schema.Year:
		return fmt.Sprint("197", digit)
	case schema.Date:
		return fmt.Sprintf("197%d-01-01", digit)
	case schema.DateTime, schema.Timestamp:
		return fmt.Sprintf("197%d-01-01T12:00:00", digit)
	case schema.Time:
		return fmt.Sprint("00:00:0", digit)
	case schema.UUID:
		return fmt.Sprint("00000000-0000-0000-0000-00000000000", digit)
	case schema.Inet:
		if column.Size == 4 {
			return fmt.Sprint("192.0.2.", digit)
		}
		return fmt.Sprint("2001:db8::", digit)
	}
	return fmt.Sprint(digit)
}

func columnsOf(table *schema.Table, positions []int) []schema.Column {
	columns := make([]schema.Column, len(positions))
	for i, position := range positions {
		columns[i] = table.Columns[position]
	}
	return columns
}

// asJoinedTo makes the samples of a text column look like the dates or UUIDs that it is joined to, as its real values do.
func asJoinedTo(column, searched schema.Column) schema.Column {
	if column.Kind == schema.Text && slices.Contains([]schema.Kind{schema.Date, schema.DateTime, schema.Timestamp, schema.UUID}, searched.Kind) {
		return searched
	}
	return column
}
