package value

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"

	"tailrace/internal/jsontext"
)

// blankKey tells apart, in a key, two values that both print as nothing: an empty label, and no label.
// The server strips a label's trailing spaces, so this is never one.
const blankKey = " "

// labels are the members of an ENUM or a SET.
type labels struct {
	names    []string
	quoted   [][]byte // as JSON; nil where the name is not known for sure
	lossy    bool
	hasEmpty bool
}

func newLabels(names []string, lossy bool) *labels {
	l := &labels{names: names, quoted: make([][]byte, len(names)), lossy: lossy, hasEmpty: slices.Contains(names, "")}
	for i, name := range names {
		if !lossy || !strings.Contains(name, "?") {
			l.quoted[i] = jsontext.AppendString(nil, []byte(name))
		}
	}
	return l
}

// appendEnum writes the nth label. The value 0 is what a non-strict session stores for a wrong label.
func (l *labels) appendEnum(dst []byte, n uint64, as form) ([]byte, error) {
	switch {
	case n == 0 && as == asJSON:
		return append(dst, `""`...), nil
	case n == 0 && l.hasEmpty:
		return append(dst, blankKey...), nil
	case n == 0:
		return dst, nil
	case n > uint64(len(l.names)) || l.quoted[n-1] == nil:
		return nil, ErrReadAgain
	case as == asJSON:
		return append(dst, l.quoted[n-1]...), nil
	}
	return appendValidUTF8(dst, []byte(l.names[n-1])), nil
}

func (l *labels) appendSet(dst []byte, members uint64, as form) ([]byte, error) {
	if as == asJSON {
		dst = append(dst, '[')
	}
	for left := members; left != 0; left &= left - 1 {
		if left != members {
			dst = append(dst, ',')
		}
		switch at := bits.TrailingZeros64(left); {
		case at >= len(l.names) || l.quoted[at] == nil:
			return nil, ErrReadAgain
		case as == asJSON:
			dst = append(dst, l.quoted[at]...)
		case l.names[at] == "":
			dst = append(dst, blankKey...)
		default:
			dst = appendValidUTF8(dst, []byte(l.names[at]))
		}
	}
	if as == asJSON {
		dst = append(dst, ']')
	}
	return dst, nil
}

// appendSetText writes a SET as SELECT prints it. No label holds a comma.
func appendSetText(dst, text []byte) []byte {
	dst = append(dst, '[')
	for more := len(text) > 0; more; {
		var label []byte
		label, text, more = bytes.Cut(text, []byte{','})
		dst = jsontext.AppendString(dst, label)
		if more {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

// enumNumber is the inverse of appendEnum for keys.
func (l *labels) enumNumber(key string) (uint64, bool) {
	if at := slices.Index(l.names, key); at >= 0 {
		return uint64(at + 1), true
	}
	return 0, key == "" || key == blankKey && l.hasEmpty
}

// setNumber is the inverse of appendSet for keys.
func (l *labels) setNumber(key string) (members uint64, ok bool) {
	if key == "" {
		return 0, true
	}
	for name := range strings.SplitSeq(key, ",") {
		if name == blankKey {
			name = ""
		}
		at := slices.Index(l.names, name)
		if at < 0 {
			return 0, false
		}
		members |= 1 << at
	}
	return members, true
}
