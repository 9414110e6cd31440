package value

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
)

var powersOfTen = [...]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

func signExtend(n uint64, size int) int64 {
	unused := 64 - 8*size
	return int64(n<<unused) >> unused
}

func appendBits(dst []byte, n uint64, width int, as form) []byte {
	if width == 1 && as == asJSON {
		return strconv.AppendBool(dst, n != 0)
	}
	return strconv.AppendUint(dst, n, 10)
}

// appendFloat writes the shortest number that reads back the same. Minus zero is 0, as it is to MySQL's keys.
func appendFloat(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case size == 0:
		return append(dst, '0')
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	case size <= math.MaxFloat64:
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
	return append(dst, "null"...)
}

func appendVector(dst, raw []byte, as form) ([]byte, error) {
	if as == asKey {
		return hex.AppendEncode(dst, raw), nil
	}
	if len(raw)%4 != 0 {
		return nil, errMalformed
	}
	dst = append(dst, '[')
	for at := 0; at < len(raw); at += 4 {
		if at > 0 {
			dst = append(dst, ',')
		}
		dst = appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[at:]))), 32)
	}
	return append(dst, ']'), nil
}

// appendDigits writes the last count digits of n, at most nine.
func appendDigits(dst []byte, n uint32, count int) []byte {
	start := len(dst)
	dst = append(dst, "000000000"[:count]...)
	for at := len(dst) - 1; at >= start; at-- {
		dst[at] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

// A DECIMAL is stored in big-endian groups of nine digits, counted outwards from the point.
const groupDigits = 9

var groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalBytes(precision, scale int) int {
	whole := precision - scale
	return whole/groupDigits*4 + groupBytes[whole%groupDigits] + scale/groupDigits*4 + groupBytes[scale%groupDigits]
}

// decimalGroups reads a DECIMAL, whose first bit is flipped, and all of whose bits are if it is negative.
type decimalGroups struct {
	raw          []byte
	invert, flip byte
	any, invalid bool
}

func (g *decimalGroups) next(digits int) uint32 {
	size := groupBytes[digits]
	var n uint32
	for _, b := range g.raw[:size] {
		n = n<<8 | uint32(b^g.invert^g.flip)
		g.flip = 0
	}
	g.raw = g.raw[size:]
	g.any = g.any || n != 0
	g.invalid = g.invalid || uint64(n) >= powersOfTen[digits]
	return n
}

// appendDecimal needs raw to have decimalBytes(precision, scale) bytes, and at least one.
func appendDecimal(dst, raw []byte, precision, scale int) ([]byte, error) {
	start := len(dst)
	groups := decimalGroups{raw: raw, flip: 0x80}
	if raw[0]&0x80 == 0 {
		groups.invert = 0xff
		dst = append(dst, '-')
	}
	for left := precision - scale; left > 0; {
		digits := (left-1)%groupDigits + 1
		left -= digits
		if groups.any {
			dst = appendDigits(dst, groups.next(digits), digits)
		} else if n := groups.next(digits); n != 0 {
			dst = strconv.AppendUint(dst, uint64(n), 10)
		}
	}
	if !groups.any {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		digits := min(left, groupDigits)
		dst = appendDigits(dst, groups.next(digits), digits)
	}
	if groups.invalid {
		return nil, errMalformed
	}
	if groups.invert != 0 && !groups.any {
		return replaceTail(dst, start, start+1), nil
	}
	return dst, nil
}

// appendNumeral copies an integer or a decimal as SELECT prints it, less ZEROFILL's zeros and the sign of a zero.
func appendNumeral(dst, text []byte) ([]byte, error) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	for len(text) > 1 && text[0] == '0' && text[1] != '.' {
		text = text[1:]
	}
	zero, pointed := true, false
	for i, b := range text {
		switch {
		case isDigit(b):
			zero = zero && b == '0'
		case b == '.' && !pointed && i > 0 && i < len(text)-1:
			pointed = true
		default:
			return nil, errMalformed
		}
	}
	if len(text) == 0 {
		return nil, errMalformed
	}
	if negative && !zero {
		dst = append(dst, '-')
	}
	return append(dst, text...), nil
}

func isDigit(b byte) bool { return b-'0' <= 9 }
