// Package jsontext writes JSON strings straight into byte slices.
package jsontext

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const (
	lowBits   = 0x0101010101010101
	highBits  = 0x8080808080808080
	hexDigits = "0123456789abcdef"
)

// AppendString appends utf8Text as a JSON string. It escapes what MySQL's JSON printer escapes, in the same way,
// and writes U+FFFD for each byte that is not part of valid UTF-8.
func AppendString(dst, utf8Text []byte) []byte {
	dst = append(dst, '"')
	for {
		n := Verbatim(utf8Text)
		dst = append(dst, utf8Text[:n]...)
		if n == len(utf8Text) {
			return append(dst, '"')
		}
		dst = AppendEscape(dst, utf8Text[n])
		utf8Text = utf8Text[n+1:]
	}
}

// Verbatim gives the length of the longest prefix of text that can stand in a JSON string as it is.
func Verbatim(text []byte) int {
	at := 0
	for at < len(text) {
		if at+8 <= len(text) {
			found := notPlain(binary.LittleEndian.Uint64(text[at:]))
			if found == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(found) / 8
		} else if len(text) >= 8 && notPlain(binary.LittleEndian.Uint64(text[len(text)-8:])) == 0 {
			return len(text)
		}
		if b := text[at]; b < utf8.RuneSelf {
			if b < ' ' || b == '"' || b == '\\' {
				return at
			}
			at++
			continue
		}
		for at < len(text) && text[at] >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(text[at:])
			if size == 1 {
				return at
			}
			at += size
		}
	}
	return at
}

// notPlain sets the high bit of the first byte that is a control, a quote, a backslash or not ASCII.
// Borrows may also set it in later bytes, never in earlier ones.
func notPlain(word uint64) uint64 {
	control := word - lowBits*' '
	quote := (word ^ lowBits*'"') - lowBits
	backslash := (word ^ lowBits*'\\') - lowBits
	return (word | control | quote | backslash) & highBits
}

// AppendEscape appends what stands for the byte at which Verbatim stopped.
func AppendEscape(dst []byte, b byte) []byte {
	switch b {
	case '"', '\\':
		return append(dst, '\\', b)
	case '\b':
		return append(dst, '\\', 'b')
	case '\f':
		return append(dst, '\\', 'f')
	case '\n':
		return append(dst, '\\', 'n')
	case '\r':
		return append(dst, '\\', 'r')
	case '\t':
		return append(dst, '\\', 't')
	}
	if b < ' ' {
		return append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
	}
	return utf8.AppendRune(dst, utf8.RuneError)
}
