package value

import (
	"fmt"
	"strings"

	"tailrace/internal/schema"
)

// Bind pairs a table map with the definition under which it was written. It gives ErrMismatch if anything that the
// map states differs from t. The table's charsets must have been learned.
func Bind(m *TableMap, t *schema.Table, charsets *Charsets) (*Layout, error) {
	if m.unknown != nil {
		return nil, m.unknown
	}
	hidden, rowEnd := hiddenColumns(t)
	if want := len(t.Columns) + len(hidden); len(m.columns) != want {
		return nil, fmt.Errorf("%w: %s has %d columns in the binlog, not %d", ErrMismatch, t.Name, len(m.columns), want)
	}
	l := &Layout{rowEnd: rowEnd, shapes: make([]shape, len(m.columns)), fields: make([]field, len(m.columns))}
	for i := range m.columns {
		mapped := &m.columns[i]
		var column *schema.Column
		if i < len(t.Columns) {
			column = &t.Columns[i]
		} else {
			column = &hidden[i-len(t.Columns)]
		}
		if what := difference(mapped, column, charsets); what != "" {
			return nil, fmt.Errorf("%w: column %q of %s has another %s in the binlog", ErrMismatch, column.Name, t.Name, what)
		}
		l.shapes[i] = shapeOf(mapped, column)
		if l.shapes[i].json {
			l.jsonColumns++
		}
		if err := l.fields[i].bind(mapped, column, charsets); err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, inColumn(column.Name, err))
		}
	}
	return l, nil
}

// hiddenColumns lists the nameless columns that MariaDB logs after the declared ones, and finds the row's end (or -1).
func hiddenColumns(t *schema.Table) (hidden []schema.Column, rowEnd int) {
	rowEnd = -1
	hashes := 0
	for i := range t.Columns {
		hashes += t.Columns[i].HashedKeys
		if t.Columns[i].RowEnd {
			rowEnd = i
		}
	}
	if t.Versioned && rowEnd < 0 {
		period := schema.Column{Kind: schema.Timestamp, Scale: maxScale}
		hidden, rowEnd = append(hidden, period, period), len(t.Columns)+1
	}
	for range hashes {
		hidden = append(hidden, schema.Column{Kind: schema.Integer, Size: 8, Unsigned: true})
	}
	return hidden, rowEnd
}

// difference names the first thing in which the map and the definition disagree.
func difference(m *mappedColumn, c *schema.Column, charsets *Charsets) string {
	switch {
	case !sameType(m, c):
		return "type"
	case c.Name == "":
		return ""
	case m.name != "" && !strings.EqualFold(m.name, c.Name):
		return "name"
	case m.hasSign && c.Kind == schema.Integer && m.unsigned != c.Unsigned:
		return "sign"
	}
	logged := charsets.ofCollation(m.collation)
	if logged != "" && (c.Charset != "" && modernName(logged) != modernName(c.Charset) || c.Kind == schema.Binary && logged != "binary") {
		return "charset"
	}
	return ""
}

// modernName is for MySQL 5.7 and the releases of 8.0 that call utf8mb3 by its old name.
func modernName(charset string) string {
	if charset == "utf8" {
		return "utf8mb3"
	}
	return charset
}

var integerBytes = [256]uint8{typeTiny: 1, typeShort: 2, typeInt24: 3, typeLong: 4, typeLongLong: 8}

func sameType(m *mappedColumn, c *schema.Column) bool {
	isBlob := m.length >= 1 && m.length <= 4
	switch c.Kind {
	case schema.Integer:
		return c.Size > 0 && int64(integerBytes[m.code]) == c.Size
	case schema.Year:
		return m.code == typeYear
	case schema.Bit:
		return m.code == typeBit && int64(m.length) == c.Size && m.length > 0 && m.length <= 64
	case schema.Decimal:
		return m.code == typeDecimal && int64(m.length) == c.Size && m.scale == c.Scale && m.length > 0 && m.scale <= m.length
	case schema.Float:
		return m.code == typeFloat
	case schema.Double:
		return m.code == typeDouble
	case schema.Text, schema.Binary:
		return sameString(m, c)
	case schema.Enum:
		return m.code == typeEnum && m.length == enumBytes(len(c.Labels))
	case schema.Set:
		return m.code == typeSet && m.length == setBytes(len(c.Labels))
	case schema.Date:
		return m.code == typeDate
	case schema.DateTime:
		return sameTemporal(m, c, typeDateTime, typeOldDateTime)
	case schema.Timestamp:
		return sameTemporal(m, c, typeTimestamp, typeOldTimestamp)
	case schema.Time:
		return sameTemporal(m, c, typeTime, typeOldTime)
	case schema.JSON:
		if c.Charset != "" {
			return sameString(m, c)
		}
		return m.code == typeJSON && isBlob
	case schema.Point, schema.Geometry:
		return m.code == typeGeometry && isBlob
	case schema.Vector:
		return m.code == typeVector && isBlob || m.code == typeVarchar
	case schema.UUID:
		return m.code == typeString && m.length == 16
	case schema.Inet:
		return m.code == typeString && int64(m.length) == c.Size && (m.length == 4 || m.length == 16)
	}
	return false
}

// sameTemporal accepts MariaDB's old formats too, for which the map does not state the scale.
func sameTemporal(m *mappedColumn, c *schema.Column, code, oldCode byte) bool {
	return c.Scale >= 0 && c.Scale <= maxScale && (m.code == code && m.scale == c.Scale || m.code == oldCode)
}

func sameString(m *mappedColumn, c *schema.Column) bool {
	lengthBytes := blobLengthBytes(c.Type)
	switch m.code {
	case typeBlob, typeBlobCompressed:
		return lengthBytes > 0 && m.length == lengthBytes
	case typeString, typeVarchar:
		return lengthBytes == 0 && c.Fixed == (m.code == typeString) && int64(m.length) == c.Octets
	case typeVarcharCompressed:
		return lengthBytes == 0 && !c.Fixed && int64(m.length) == c.Octets+1 // for the compression header
	}
	return false
}

// blobLengthBytes is the size of the length before a TEXT or BLOB, and 0 for other types.
func blobLengthBytes(spelled string) int {
	name, _, _ := strings.Cut(spelled, " ")
	switch name {
	case "tinytext", "tinyblob":
		return 1
	case "text", "blob":
		return 2
	case "mediumtext", "mediumblob":
		return 3
	case "longtext", "longblob":
		return 4
	}
	return 0
}

func enumBytes(labels int) int {
	if labels < 256 {
		return 1
	}
	return 2
}

func setBytes(labels int) int {
	if labels > 32 {
		return 8
	}
	return (labels + 7) / 8
}

// shapeOf says how a value is framed in a row image. The types have been found to agree.
func shapeOf(m *mappedColumn, c *schema.Column) shape {
	fraction := (c.Scale + 1) / 2
	switch m.code {
	case typeString, typeVarchar, typeVarcharCompressed:
		if m.length > 255 {
			return shape{size: 2, counted: true}
		}
		return shape{size: 1, counted: true}
	case typeBlob, typeBlobCompressed, typeJSON, typeGeometry, typeVector:
		return shape{size: m.length, counted: true, json: m.code == typeJSON}
	case typeEnum, typeSet:
		return shape{size: m.length}
	case typeBit:
		return shape{size: (m.length + 7) / 8}
	case typeDecimal:
		return shape{size: decimalBytes(m.length, m.scale)}
	case typeYear:
		return shape{size: 1}
	case typeFloat:
		return shape{size: 4}
	case typeDouble:
		return shape{size: 8}
	case typeDate:
		return shape{size: 3}
	case typeTime:
		return shape{size: 3 + fraction}
	case typeTimestamp, typeOldTimestamp:
		return shape{size: 4 + fraction}
	case typeDateTime:
		return shape{size: 5 + fraction}
	case typeOldTime:
		return shape{size: [...]int{3, 4, 4, 5, 5, 5, 6}[c.Scale]}
	case typeOldDateTime:
		return shape{size: [...]int{8, 6, 6, 7, 7, 7, 8}[c.Scale]}
	}
	return shape{size: int(integerBytes[m.code])}
}
