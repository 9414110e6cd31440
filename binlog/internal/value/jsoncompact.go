package value

import (
	"encoding/json"

	"tailrace/internal/jsontext"
)

// appendUncheckedJSON writes JSON that is stored as text, as MariaDB's is. A session can turn the check off,
// and the check is laxer than the standard, so text that is not JSON becomes a string.
func appendUncheckedJSON(dst, raw []byte, from *charset) []byte {
	start := len(dst)
	if from.encoding != encodingUTF8 {
		dst = from.appendUTF8(dst, raw)
		raw = dst[start:]
	}
	end := len(dst)
	if json.Valid(raw) {
		dst = appendCompactJSON(dst, raw)
	} else {
		dst = jsontext.AppendString(dst, raw)
	}
	return replaceTail(dst, start, end)
}

// appendCompactJSON drops the whitespace between the tokens of well-formed JSON, and changes no token but to repair
// strings: those may hold invalid UTF-8, and MySQL prints bare line breaks in its base64.
func appendCompactJSON(dst, text []byte) []byte {
	for at := 0; at < len(text); {
		b := text[at]
		at++
		if b > ' ' {
			dst = append(dst, b)
		}
		if b == '"' {
			dst, at = appendRestOfString(dst, text, at)
		}
	}
	return dst
}

func appendRestOfString(dst, text []byte, at int) (out []byte, next int) {
	for {
		end := at + jsontext.Verbatim(text[at:])
		dst = append(dst, text[at:end]...)
		switch {
		case end == len(text) || text[end] == '"':
			return append(dst, '"'), end + 1
		case text[end] == '\\' && end+1 < len(text):
			dst, at = append(dst, '\\', text[end+1]), end+2
		default:
			dst, at = jsontext.AppendEscape(dst, text[end]), end+1
		}
	}
}
