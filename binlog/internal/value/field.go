package value

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"tailrace/internal/schema"
)

// A form is one of the two ways to write a value.
type form bool

const (
	asJSON form = false
	asKey  form = true
)

// quote appends what surrounds text that needs no escaping.
func (as form) quote(dst []byte) []byte {
	if as == asJSON {
		return append(dst, '"')
	}
	return dst
}

// A field decodes one column's values from row images.
type field struct {
	name     string
	kind     schema.Kind
	code     byte
	unsigned bool
	length   int
	scale    int
	isText   bool
	charset  *charset
	labels   *labels
}

func (f *field) bind(m *mappedColumn, c *schema.Column, charsets *Charsets) error {
	*f = field{name: c.Name, kind: c.Kind, code: m.code, unsigned: c.Unsigned, length: m.length, scale: c.Scale}
	f.isText = c.Kind == schema.Text
	f.charset = charsets.find(c.Charset)
	if f.charset == nil {
		return fmt.Errorf("charset %s has not been learned from the server", c.Charset)
	}
	switch {
	case m.labels != nil:
		names := make([]string, len(m.labels))
		for i, label := range m.labels {
			names[i] = string(f.charset.appendUTF8(nil, label))
		}
		f.labels = newLabels(names, false)
	case c.Kind == schema.Enum || c.Kind == schema.Set:
		f.labels = newLabels(c.Labels, c.LossyLabels)
	}
	return nil
}

// appendImage decodes raw, which has the right size if its type has only one.
func (f *field) appendImage(dst, raw []byte, as form) ([]byte, error) {
	switch f.code {
	case typeTiny, typeShort, typeInt24, typeLong, typeLongLong:
		if f.unsigned {
			return strconv.AppendUint(dst, littleEndian(raw), 10), nil
		}
		return strconv.AppendInt(dst, signExtend(littleEndian(raw), len(raw)), 10), nil
	case typeString, typeVarchar, typeBlob:
		if f.isText {
			return f.charset.appendText(dst, raw, as), nil
		}
		return f.appendBytes(dst, raw, as)
	case typeVarcharCompressed, typeBlobCompressed:
		return f.appendCompressed(dst, raw, as)
	case typeDecimal:
		return appendDecimal(dst, raw, f.length, f.scale)
	case typeFloat:
		return appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))), 32), nil
	case typeDouble:
		return appendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(raw)), 64), nil
	case typeYear:
		if raw[0] == 0 {
			return append(dst, '0'), nil
		}
		return strconv.AppendUint(dst, 1900+uint64(raw[0]), 10), nil
	case typeBit:
		return appendBits(dst, bigEndian(raw), f.length, as), nil
	case typeEnum:
		return f.labels.appendEnum(dst, littleEndian(raw), as)
	case typeSet:
		return f.labels.appendSet(dst, littleEndian(raw), as)
	case typeJSON:
		return appendBinaryJSON(dst, raw)
	case typeGeometry:
		return appendGeometry(dst, raw, as)
	case typeVector:
		return appendVector(dst, raw, as)
	}
	return appendTemporal(dst, raw, f.code, f.scale, as)
}

// appendBytes decodes the kinds that the binlog carries as strings.
func (f *field) appendBytes(dst, raw []byte, as form) ([]byte, error) {
	if f.isText {
		return f.charset.appendText(dst, raw, as), nil
	}
	// The binlog drops the zeros at the end of a BINARY.
	var padded [255]byte
	if f.code == typeString && len(raw) != f.length {
		if len(raw) > f.length || f.length > len(padded) {
			return nil, errMalformed
		}
		copy(padded[:], raw)
		return f.appendFixed(dst, padded[:f.length], as), nil
	}
	switch f.kind {
	case schema.JSON:
		return appendUncheckedJSON(dst, raw, f.charset), nil
	case schema.Vector:
		return appendVector(dst, raw, as)
	}
	return f.appendFixed(dst, raw, as), nil
}

func (f *field) appendFixed(dst, raw []byte, as form) []byte {
	switch f.kind {
	case schema.UUID:
		return as.quote(appendUUID(as.quote(dst), raw))
	case schema.Inet:
		return as.quote(appendInet(as.quote(dst), raw))
	}
	return appendBinary(dst, raw, as)
}

func appendBinary(dst, raw []byte, as form) []byte {
	if as == asKey {
		return hex.AppendEncode(dst, raw)
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}
