package value

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"tailrace/internal/jsontext"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// maxJSONDepth is above the server's limit of 100.
const maxJSONDepth = 128

var (
	jsonLiterals    = [...]string{"null", "true", "false"}
	jsonScalarBytes = [256]int{jsonLiteral: 1, jsonInt16: 2, jsonUint16: 2, jsonInt32: 4, jsonUint32: 4, jsonInt64: 8, jsonUint64: 8, jsonDouble: 8}
)

// A jsonWriter prints binary JSON as MySQL does, less the spaces.
type jsonWriter struct {
	out []byte
	// limit stops a damaged document whose offsets share values from growing without bound.
	limit int
}

func appendBinaryJSON(dst, raw []byte) ([]byte, error) {
	if len(raw) == 0 { // the implicit default of a NOT NULL column
		return append(dst, "null"...), nil
	}
	w := jsonWriter{out: dst, limit: len(dst) + 8*len(raw) + 64}
	if !w.value(raw[0], raw[1:], 0) {
		return nil, errMalformed
	}
	return w.out, nil
}

func (w *jsonWriter) value(kind byte, data []byte, depth int) (ok bool) {
	size := jsonScalarBytes[kind]
	if len(data) < size || len(w.out) > w.limit {
		return false
	}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return depth < maxJSONDepth && w.container(kind, data, depth+1)
	case jsonLiteral:
		if int(data[0]) >= len(jsonLiterals) {
			return false
		}
		w.out = append(w.out, jsonLiterals[data[0]]...)
	case jsonInt16, jsonInt32, jsonInt64:
		w.out = strconv.AppendInt(w.out, signExtend(littleEndian(data[:size]), size), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		w.out = strconv.AppendUint(w.out, littleEndian(data[:size]), 10)
	case jsonDouble:
		f := math.Float64frombits(binary.LittleEndian.Uint64(data))
		if math.IsNaN(f * 0) {
			return false
		}
		w.out = appendMySQLDouble(w.out, f)
	case jsonString:
		text, ok := varintCounted(data)
		w.out = jsontext.AppendString(w.out, text)
		return ok
	case jsonOpaque:
		content, ok := varintCounted(data[min(1, len(data)):])
		return ok && w.opaque(data[0], content)
	default:
		return false
	}
	return true
}

func varintCounted(data []byte) ([]byte, bool) {
	length, size := binary.Uvarint(data)
	if size <= 0 || length > uint64(len(data)-size) {
		return nil, false
	}
	return data[size : size+int(length)], true
}

// container reads a count and a size, a key entry for each member of an object, and a value entry for each.
// An entry holds a type and either a small scalar or an offset.
func (w *jsonWriter) container(kind byte, data []byte, depth int) bool {
	word, keyEntry, brackets := 2, 0, "[]"
	if kind == jsonLargeObject || kind == jsonLargeArray {
		word = 4
	}
	if kind == jsonSmallObject || kind == jsonLargeObject {
		keyEntry, brackets = word+2, "{}"
	}
	if len(data) < 2*word {
		return false
	}
	count, size := int(littleEndian(data[:word])), int(littleEndian(data[word:2*word]))
	keys, values := 2*word, 2*word+count*keyEntry
	if size > len(data) || values+count*(1+word) > size {
		return false
	}
	data = data[:size]
	w.out = append(w.out, brackets[0])
	for i := range count {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if keyEntry > 0 {
			entry := data[keys+i*keyEntry:]
			start := int(littleEndian(entry[:word]))
			end := start + int(binary.LittleEndian.Uint16(entry[word:]))
			if end > size {
				return false
			}
			w.out = append(jsontext.AppendString(w.out, data[start:end]), ':')
		}
		entry := data[values+i*(1+word):]
		member := entry[1 : 1+word]
		if inline := jsonScalarBytes[entry[0]]; inline == 0 || inline > word {
			member = data[min(int(littleEndian(member)), size):]
		}
		if !w.value(entry[0], member, depth) {
			return false
		}
	}
	w.out = append(w.out, brackets[1])
	return true
}

// opaque prints a value of an SQL type that JSON lacks.
func (w *jsonWriter) opaque(code byte, data []byte) bool {
	switch code {
	case typeDecimal:
		if len(data) < 3 || data[1] > data[0] || len(data)-2 != decimalBytes(int(data[0]), int(data[1])) {
			return false
		}
		var err error
		w.out, err = appendDecimal(w.out, data[2:], int(data[0]), int(data[1]))
		return err == nil
	case typeDate, typeOldTime, typeOldDateTime, typeOldTimestamp:
		if len(data) != 8 {
			return false
		}
		w.out = append(appendPackedTime(append(w.out, '"'), code, int64(binary.LittleEndian.Uint64(data))), '"')
	default:
		w.out = append(strconv.AppendUint(append(w.out, `"base64:type`...), uint64(code), 10), ':')
		const bytesPerLine = 57
		for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
			w.out = append(base64.StdEncoding.AppendEncode(w.out, data[:bytesPerLine]), `\n`...)
		}
		w.out = append(base64.StdEncoding.AppendEncode(w.out, data), '"')
	}
	return true
}

func appendPackedTime(dst []byte, code byte, packed int64) []byte {
	var m moment
	n := m.takeSign(packed)
	m.micro = uint32(n & (1<<24 - 1))
	if code == typeOldTime {
		m.setClock(n >> 24)
		return m.appendClock(dst, maxScale)
	}
	m.setDateTime(n >> 24)
	dst = m.appendDate(dst)
	if code == typeDate {
		return dst
	}
	return m.appendClock(append(dst, ' '), maxScale)
}

// appendMySQLDouble prints the shortest digits in MySQL's choice of notation, and always so that they read as a double.
func appendMySQLDouble(dst []byte, f float64) []byte {
	start := len(dst)
	// From 1e15, only a number with a fraction is printed in full.
	if size := math.Abs(f); size == 0 || size >= 1e-15 && size < 1e15 || size > 1 && size != math.Trunc(size) {
		dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
		if bytes.IndexByte(dst[start:], '.') < 0 {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
		return replaceTail(dst, start+plus, start+plus+1)
	}
	return dst
}
