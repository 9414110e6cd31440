package change

import (
	"bytes"
	"iter"
)

// ValueSize gives the length of the compact JSON value that data starts with.
func ValueSize(data []byte) int {
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			at += stringSize(data[at:]) - 1
			if depth == 0 {
				return at + 1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return at + 1
			} else if depth < 0 {
				return at
			}
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(data)
}

func stringSize(data []byte) int {
	for at := 1; ; {
		next := bytes.IndexByte(data[at:], '"')
		if next < 0 {
			return len(data)
		}
		at += next + 1
		backslashes := 0
		for data[at-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// Members yields the quoted name and the value of each member of a compact JSON object, such as a row.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := object; len(rest) > 2 && rest[1] == '"'; {
			colon := 1 + stringSize(rest[1:])
			if colon >= len(rest) {
				return
			}
			end := colon + 1 + ValueSize(rest[colon+1:])
			if !yield(rest[1:colon], rest[colon+1:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
