package value

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"tailrace/internal/jsontext"
)

type encoding uint8

const (
	encodingUTF8 encoding = iota
	encodingUCS2
	encodingUTF16
	encodingUTF16LE
	encodingUTF32
	encodingTable
)

// byteEscapes starts 256 private-use characters. In a key they spell, byte by byte, a character that Unicode text
// would not lead back to: one that is unassigned or ill-formed, a second code for the same character, or one of these.
const byteEscapes = 0x10FE00

func isByteEscape(r rune) bool { return r&^0xff == byteEscapes }

// A charset transcodes one of the server's character sets.
type charset struct {
	name     string
	encoding encoding
	maxRune  rune
	// keepsASCII says that text without high bytes is ASCII.
	keepsASCII bool
	table      *codeTable
}

var utf8mb4 = &charset{name: "utf8mb4", maxRune: utf8.MaxRune}

// unicodeCharsets need nothing from the server. Labels of the binary charset, and columns of none, pass as UTF-8.
var unicodeCharsets = map[string]*charset{
	"":        utf8mb4,
	"binary":  utf8mb4,
	"utf8mb4": utf8mb4,
	"utf8mb3": {name: "utf8mb3", maxRune: 0xffff},
	"utf8":    {name: "utf8", maxRune: 0xffff},
	"ucs2":    {name: "ucs2", encoding: encodingUCS2, maxRune: 0xffff},
	"utf16":   {name: "utf16", encoding: encodingUTF16, maxRune: utf8.MaxRune},
	"utf16le": {name: "utf16le", encoding: encodingUTF16LE, maxRune: utf8.MaxRune},
	"utf32":   {name: "utf32", encoding: encodingUTF32, maxRune: utf8.MaxRune},
}

func (c *charset) appendText(dst, raw []byte, as form) []byte {
	if as == asKey {
		return c.appendKey(dst, raw)
	}
	if c.encoding == encodingUTF8 || c.keepsASCII && isASCII(raw) {
		return jsontext.AppendString(dst, raw)
	}
	start := len(dst)
	dst = c.appendUTF8(dst, raw)
	end := len(dst)
	return replaceTail(jsontext.AppendString(dst, dst[start:]), start, end)
}

func (c *charset) appendUTF8(dst, raw []byte) []byte {
	for len(raw) > 0 {
		if c.keepsASCII && raw[0] < utf8.RuneSelf {
			dst, raw = append(dst, raw[0]), raw[1:]
			continue
		}
		r, size, _ := c.decode(raw)
		dst, raw = utf8.AppendRune(dst, r), raw[size:]
	}
	return dst
}

// appendValidUTF8 copies text, with U+FFFD for each invalid byte.
func appendValidUTF8(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	return utf8mb4.appendUTF8(dst, text)
}

func (c *charset) appendKey(dst, raw []byte) []byte {
	const firstByteOfEscapes = 0xf4
	if c.encoding == encodingUTF8 && utf8.Valid(raw) && bytes.IndexByte(raw, firstByteOfEscapes) < 0 {
		return append(dst, raw...)
	}
	for len(raw) > 0 {
		r, size, reversible := c.decode(raw)
		if reversible && !isByteEscape(r) {
			dst = utf8.AppendRune(dst, r)
		} else {
			for _, b := range raw[:size] {
				dst = utf8.AppendRune(dst, byteEscapes+rune(b))
			}
		}
		raw = raw[size:]
	}
	return dst
}

// keyBytes is the inverse of appendKey.
func (c *charset) keyBytes(key string) (raw []byte, ok bool) {
	if !utf8.ValidString(key) {
		return nil, false
	}
	for _, r := range key {
		if isByteEscape(r) {
			raw = append(raw, byte(r))
		} else if raw, ok = c.encode(raw, r); !ok {
			return nil, false
		}
	}
	// Escapes that appendKey would not have written make no key.
	return raw, string(c.appendKey(nil, raw)) == key
}

// decode reads the first character of raw, which is not empty. It is reversible if encode gives the same bytes back.
func (c *charset) decode(raw []byte) (r rune, size int, reversible bool) {
	switch c.encoding {
	case encodingTable:
		return c.table.decode(raw)
	case encodingUTF8:
		r, size = utf8.DecodeRune(raw)
		return r, size, r != utf8.RuneError || size > 1
	case encodingUTF32:
		size = min(4, len(raw))
		r = rune(bigEndian(raw[:size]))
		return r, size, size == 4 && utf8.ValidRune(r)
	}
	if len(raw) < 2 {
		return utf8.RuneError, 1, false
	}
	r = c.unit(raw)
	if !utf16.IsSurrogate(r) {
		return r, 2, true
	}
	if c.encoding != encodingUCS2 && len(raw) >= 4 {
		r = utf16.DecodeRune(r, c.unit(raw[2:]))
		if r != utf8.RuneError {
			return r, 4, true
		}
	}
	return utf8.RuneError, 2, false
}

func (c *charset) unit(raw []byte) rune {
	if c.encoding == encodingUTF16LE {
		return rune(binary.LittleEndian.Uint16(raw))
	}
	return rune(binary.BigEndian.Uint16(raw))
}

func (c *charset) encode(dst []byte, r rune) ([]byte, bool) {
	switch {
	case c.encoding == encodingTable:
		return c.table.encode(dst, r)
	case r > c.maxRune:
		return dst, false
	case c.encoding == encodingUTF8:
		return utf8.AppendRune(dst, r), true
	case c.encoding == encodingUTF32:
		return binary.BigEndian.AppendUint32(dst, uint32(r)), true
	}
	var order binary.AppendByteOrder = binary.BigEndian
	if c.encoding == encodingUTF16LE {
		order = binary.LittleEndian
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		dst = order.AppendUint16(dst, unit)
	}
	return dst, true
}

func isASCII(raw []byte) bool {
	var seen uint64
	for ; len(raw) >= 8; raw = raw[8:] {
		seen |= binary.LittleEndian.Uint64(raw)
	}
	for _, b := range raw {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}
