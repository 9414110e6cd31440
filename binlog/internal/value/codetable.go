package value

import "unicode/utf8"

// A mapping is the Unicode character of a code, with flags. It is 0 for bytes that are no character.
type mapping uint32

const (
	mapped     mapping = 1 << 31
	reversible mapping = 1 << 30
)

const (
	// tripleLead starts the three-byte codes of ujis and eucjpms.
	tripleLead = 0x8f
	// gb18030 numbers its four-byte codes. The first ones fill the gaps of the BMP, and a later run is the other planes in order.
	quadsInBMP        = 39420
	firstQuadAboveBMP = 189000
	firstAboveBMP     = 0x10000
)

// A codeTable is a legacy charset as one server maps it to Unicode.
type codeTable struct {
	singles [256]mapping
	doubles []mapping // by the code, less its first bit
	triples []mapping // likewise, by the last two bytes
	quads   []mapping
	codes   map[rune]string
}

func newCodeTable(maxBytes int) *codeTable {
	t := &codeTable{codes: map[rune]string{}}
	if maxBytes > 1 {
		t.doubles = make([]mapping, 1<<15)
	}
	if maxBytes == 3 {
		t.triples = make([]mapping, 1<<15)
	}
	if maxBytes == 4 {
		t.quads = make([]mapping, quadsInBMP)
	}
	return t
}

func pairIndex(raw []byte) int { return int(raw[0]&0x7f)<<8 | int(raw[1]) }

// quadNumber gives the number of the four-byte code that raw starts with, or -1.
func quadNumber(raw []byte) int {
	if len(raw) < 4 || raw[0]-0x81 >= 126 || !isDigit(raw[1]) || raw[2]-0x81 >= 126 || !isDigit(raw[3]) {
		return -1
	}
	return ((int(raw[0]-0x81)*10+int(raw[1]-'0'))*126+int(raw[2]-0x81))*10 + int(raw[3]-'0')
}

func (t *codeTable) add(code []byte, r rune, leadsBack bool) {
	m := mapped | mapping(r)
	if leadsBack {
		m |= reversible
		t.codes[r] = string(code)
	}
	switch len(code) {
	case 1:
		t.singles[code[0]] = m
	case 2:
		t.doubles[pairIndex(code)] = m
	case 3:
		t.triples[pairIndex(code[1:])] = m
	default:
		if n := quadNumber(code); n >= 0 && n < len(t.quads) {
			t.quads[n] = m
		}
	}
}

// decode gives "?" for what has no mapping, as the server does.
func (t *codeTable) decode(raw []byte) (r rune, size int, leadsBack bool) {
	m, size := t.singles[raw[0]], 1
	if raw[0] >= utf8.RuneSelf && len(raw) > 1 && t.doubles != nil {
		if long, n := t.multibyte(raw); n > 0 {
			m, size = long, n
		}
	}
	if m == 0 {
		return '?', size, false
	}
	return rune(m &^ (mapped | reversible)), size, m&reversible != 0
}

func (t *codeTable) multibyte(raw []byte) (m mapping, size int) {
	m = t.doubles[pairIndex(raw)]
	if m != 0 {
		return m, 2
	}
	if t.triples != nil && raw[0] == tripleLead && len(raw) > 2 && t.triples[pairIndex(raw[1:])] != 0 {
		return t.triples[pairIndex(raw[1:])], 3
	}
	switch n := quadNumber(raw); {
	case t.quads == nil || n < 0:
		return 0, 0
	case n < quadsInBMP:
		return t.quads[n], 4
	case n >= firstQuadAboveBMP && n-firstQuadAboveBMP+firstAboveBMP <= utf8.MaxRune:
		return mapped | reversible | mapping(n-firstQuadAboveBMP+firstAboveBMP), 4
	}
	return 0, 4
}

func (t *codeTable) encode(dst []byte, r rune) ([]byte, bool) {
	if t.quads != nil && r >= firstAboveBMP {
		n := int(r) - firstAboveBMP + firstQuadAboveBMP
		return append(dst, byte(0x81+n/12600), byte('0'+n/1260%10), byte(0x81+n/10%126), byte('0'+n%10)), true
	}
	code, ok := t.codes[r]
	return append(dst, code...), ok
}
