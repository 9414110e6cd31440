package value

import (
	"fmt"
	"strconv"
	"strings"

	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
)

// A Codec reads one column's values from text-protocol results, and writes them back as SQL.
// It never changes, so goroutines may share it.
type Codec struct {
	column  schema.Column
	charset *charset
	labels  *labels
	// numbered is for an ENUM or a SET whose text is ambiguous, because a label is empty.
	numbered bool
}

// NewCodec makes the codec of a column. Learn its charset first: otherwise the server does the transcoding,
// and keys that Unicode cannot spell are not told apart.
func NewCodec(column *schema.Column, charsets *Charsets) *Codec {
	c := &Codec{column: *column, charset: charsets.find(column.Charset)}
	if c.charset == nil {
		c.charset = utf8mb4
	}
	if column.Kind == schema.Enum || column.Kind == schema.Set {
		c.labels = newLabels(column.Labels, column.LossyLabels)
		c.numbered = c.labels.hasEmpty && !c.labels.lossy
	}
	return c
}

// Select gives the expression whose values AppendJSON and AppendKey take.
func (c *Codec) Select(quotedColumn string) string {
	switch kind := c.column.Kind; {
	case kind == schema.Float || kind == schema.Double:
		return "(" + quotedColumn + " * 1e0)" // a plain DOUBLE, which is printed with every digit
	case kind == schema.Bit || c.numbered:
		return asUnsigned(quotedColumn)
	case kind == schema.Year && strings.HasPrefix(c.column.Type, "year(2)"):
		return "YEAR(" + quotedColumn + ")"
	case (kind == schema.Text || kind == schema.JSON) && c.charset.encoding != encodingUTF8:
		// The stored bytes, since conversion would merge some keys. On MariaDB, CAST is limited to max_allowed_packet,
		// and CONVERT in a temporary table to as many bytes as the column has characters.
		if blobLengthBytes(c.column.Type) > 2 {
			return "CONVERT(" + quotedColumn + " USING binary)"
		}
		return "CAST(" + quotedColumn + " AS BINARY)"
	}
	return quotedColumn
}

// IsInteger reports whether the column has one of the integer types.
func (c *Codec) IsInteger() bool { return c.column.Kind == schema.Integer }

func asUnsigned(quotedColumn string) string { return "CAST(" + quotedColumn + " AS UNSIGNED)" }

// AppendJSON appends the JSON of a value that is not NULL. On an error, dst comes back as it was.
func (c *Codec) AppendJSON(dst, selected []byte) ([]byte, error) {
	return c.append(dst, selected, asJSON)
}

// AppendKey appends a value as the text of an id's part, not escaped. Distinct values give distinct text.
func (c *Codec) AppendKey(dst, selected []byte) ([]byte, error) {
	return c.append(dst, selected, asKey)
}

func (c *Codec) append(dst, selected []byte, as form) ([]byte, error) {
	out, err := c.appendSelected(dst, selected, as)
	if err != nil {
		return dst, inColumn(c.column.Name, err)
	}
	return out, nil
}

func (c *Codec) appendSelected(dst, selected []byte, as form) ([]byte, error) {
	switch kind := c.column.Kind; kind {
	case schema.Integer, schema.Decimal, schema.Year:
		return appendNumeral(dst, selected)
	case schema.Text:
		return c.charset.appendText(dst, selected, as), nil
	case schema.Date, schema.DateTime, schema.Timestamp:
		return appendDateText(dst, selected, kind == schema.Timestamp, as)
	case schema.Float, schema.Double:
		f, err := c.parseFloat(string(selected))
		return appendFloat(dst, f, c.floatBits()), err
	case schema.Bit:
		n, err := parseUnsigned(selected)
		return appendBits(dst, n, int(c.column.Size), as), err
	case schema.Enum, schema.Set:
		return c.appendLabels(dst, selected, as)
	case schema.Time, schema.UUID, schema.Inet:
		return utf8mb4.appendText(dst, selected, as), nil
	case schema.Binary:
		return appendBinary(dst, selected, as), nil
	case schema.JSON:
		if c.column.Type == "json" {
			return appendCompactJSON(dst, selected), nil
		}
		return appendUncheckedJSON(dst, selected, c.charset), nil
	case schema.Point, schema.Geometry:
		return appendGeometry(dst, selected, as)
	case schema.Vector:
		return appendVector(dst, selected, as)
	}
	return nil, fmt.Errorf("this version of Tailrace cannot read type %q; exclude the column", c.column.Type)
}

func (c *Codec) appendLabels(dst, selected []byte, as form) ([]byte, error) {
	isSet := c.column.Kind == schema.Set
	switch {
	case !c.numbered && as == asKey:
		return appendValidUTF8(dst, selected), nil
	case !c.numbered && isSet:
		return appendSetText(dst, selected), nil
	case !c.numbered:
		return jsontext.AppendString(dst, selected), nil
	}
	n, err := parseUnsigned(selected)
	if err != nil {
		return nil, err
	}
	if isSet {
		return c.labels.appendSet(dst, n, as)
	}
	return c.labels.appendEnum(dst, n, as)
}

func (c *Codec) floatBits() int {
	if c.column.Kind == schema.Float {
		return 32
	}
	return 64
}

// parseFloat and parseUnsigned drop strconv's errors, which quote the value.
func (c *Codec) parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, c.floatBits())
	if err != nil {
		return 0, errMalformed
	}
	return f, nil
}

func parseUnsigned(text []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil {
		return 0, errMalformed
	}
	return n, nil
}
