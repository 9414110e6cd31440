package value

import (
	"fmt"

	"tailrace/internal/schema"
)

// The binlog's column types.
const (
	typeTiny              = 1
	typeShort             = 2
	typeLong              = 3
	typeFloat             = 4
	typeDouble            = 5
	typeOldTimestamp      = 7
	typeLongLong          = 8
	typeInt24             = 9
	typeDate              = 10
	typeOldTime           = 11
	typeOldDateTime       = 12
	typeYear              = 13
	typeVarchar           = 15
	typeBit               = 16
	typeTimestamp         = 17
	typeDateTime          = 18
	typeTime              = 19
	typeBlobCompressed    = 140
	typeVarcharCompressed = 141
	typeVector            = 242
	typeJSON              = 245
	typeDecimal           = 246
	typeEnum              = 247
	typeSet               = 248
	typeBlob              = 252
	typeString            = 254
	typeGeometry          = 255
)

// The optional fields of a table map that we read.
const (
	fieldSignedness          = 1
	fieldDefaultCharset      = 2
	fieldColumnCharsets      = 3
	fieldNames               = 4
	fieldSetLabels           = 5
	fieldEnumLabels          = 6
	fieldDefaultLabelCS      = 10
	fieldColumnLabelCharsets = 11
)

// maxColumns is above any server's limit of 4,096, hidden columns included.
const maxColumns = 8192

// A TableMap is what the binlog says of a table ahead of its rows.
type TableMap struct {
	Name schema.Name

	mariadb bool
	columns []mappedColumn
	// unknown is set for a type that we cannot size. It matters only if the table is bound.
	unknown error
}

type mappedColumn struct {
	code byte
	// length is the most bytes of a string, the bytes of an ENUM, a SET or a blob's length, or the digits or bits of a number.
	length int
	scale  int

	hasSign, unsigned bool
	collation         uint64 // 0 if not stated
	name              string
	labels            [][]byte // in the column's charset
}

// ParseTableMap reads a TABLE_MAP event, less its header and checksum. It keeps no part of body.
func ParseTableMap(body []byte, mariadb bool) (*TableMap, error) {
	r := reader{data: body}
	r.take(6 + 2) // the table's id and flags
	m := &TableMap{mariadb: mariadb}
	for _, part := range []*string{&m.Name.Database, &m.Name.Table} {
		*part = string(r.counted())
		r.take(1)
	}
	codes := r.counted()
	metadata := reader{data: r.counted()}
	r.take(uint64(len(codes)+7) / 8) // which columns may be null
	if r.failed || len(codes) == 0 || len(codes) > maxColumns {
		return nil, fmt.Errorf("table map: %w", errMalformed)
	}
	m.columns = make([]mappedColumn, len(codes))
	for i, code := range codes {
		if !m.columns[i].readType(code, &metadata) {
			m.unknown = fmt.Errorf("column %d of %s has binlog type %d, which this version of Tailrace cannot read", i+1, m.Name, code)
			return m, nil
		}
	}
	intact := !metadata.failed
	for intact && len(r.data) > 0 {
		kind := r.fixed(1)
		field := reader{data: r.counted()}
		m.readOptional(kind, &field)
		intact = !r.failed && !field.failed
	}
	if !intact {
		return nil, fmt.Errorf("table map of %s: %w", m.Name, errShort)
	}
	return m, nil
}

func (c *mappedColumn) readType(code byte, metadata *reader) (known bool) {
	c.code = code
	switch code {
	case typeTiny, typeShort, typeInt24, typeLong, typeLongLong, typeYear, typeDate, typeOldTimestamp, typeOldTime, typeOldDateTime:
	case typeFloat, typeDouble, typeBlob, typeBlobCompressed, typeJSON, typeGeometry, typeVector:
		c.length = int(metadata.fixed(1))
	case typeTimestamp, typeDateTime, typeTime:
		c.scale = int(metadata.fixed(1))
	case typeVarchar, typeVarcharCompressed:
		c.length = int(metadata.fixed(2))
	case typeBit:
		c.length = int(metadata.fixed(1))
		c.length += 8 * int(metadata.fixed(1))
	case typeDecimal:
		c.length = int(metadata.fixed(1))
		c.scale = int(metadata.fixed(1))
	case typeString:
		// The first byte is the real type, with bits 8 and 9 of the length folded into it, inverted.
		first := byte(metadata.fixed(1))
		c.code = first | 0x30
		c.length = int(metadata.fixed(1)) | int(^first&0x30)<<4
	default:
		return false
	}
	return true
}

func (m *TableMap) readOptional(kind uint64, field *reader) {
	switch kind {
	case fieldSignedness:
		var flags uint64
		for i, c := range m.ofType(typeTiny, typeShort, typeInt24, typeLong, typeLongLong, typeYear, typeFloat, typeDouble, typeDecimal) {
			if i%8 == 0 {
				flags = field.fixed(1)
			}
			c.hasSign, c.unsigned = true, flags&(0x80>>(i%8)) != 0
		}
	case fieldDefaultCharset, fieldColumnCharsets:
		readCollations(field, m.withCharset(), kind == fieldDefaultCharset)
	case fieldDefaultLabelCS, fieldColumnLabelCharsets:
		readCollations(field, m.ofType(typeEnum, typeSet), kind == fieldDefaultLabelCS)
	case fieldNames:
		for i := range m.columns {
			m.columns[i].name = string(field.counted())
		}
	case fieldSetLabels:
		readLabels(field, m.ofType(typeSet))
	case fieldEnumLabels:
		readLabels(field, m.ofType(typeEnum))
	}
}

func (m *TableMap) withCharset() []*mappedColumn {
	if m.mariadb {
		return m.ofType(typeString, typeVarchar, typeBlob, typeVarcharCompressed, typeBlobCompressed, typeGeometry)
	}
	return m.ofType(typeString, typeVarchar, typeBlob, typeVector)
}

func (m *TableMap) ofType(codes ...byte) []*mappedColumn {
	var found []*mappedColumn
	for i := range m.columns {
		for _, code := range codes {
			if m.columns[i].code == code {
				found = append(found, &m.columns[i])
			}
		}
	}
	return found
}

// readCollations reads either one collation for each column, or a default and its exceptions.
func readCollations(field *reader, columns []*mappedColumn, withDefault bool) {
	if !withDefault {
		for _, c := range columns {
			c.collation = field.packed()
		}
		return
	}
	usual := field.packed()
	for _, c := range columns {
		c.collation = usual
	}
	for len(field.data) > 0 {
		at := field.packed()
		if at >= uint64(len(columns)) {
			field.failed = true
			return
		}
		columns[at].collation = field.packed()
	}
}

func readLabels(field *reader, columns []*mappedColumn) {
	field.data = append([]byte(nil), field.data...)
	for _, c := range columns {
		c.labels = nil
		for n := field.packed(); n > 0 && !field.failed; n-- {
			c.labels = append(c.labels, field.counted())
		}
	}
}
