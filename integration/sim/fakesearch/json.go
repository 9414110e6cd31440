package fakesearch

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"strconv"
	"strings"
)

// A value is JSON that is known to be valid, without space around it, or nil for one that is absent. It is read in place,
// because encoding/json would take most of a simulation's time.
type value []byte

func parseValue(text []byte) (v value, valid bool) {
	text = bytes.TrimSpace(text)
	return text, json.Valid(text)
}

func (v value) isObject() bool { return len(v) > 0 && v[0] == '{' }
func (v value) isArray() bool  { return len(v) > 0 && v[0] == '[' }
func (v value) isString() bool { return len(v) > 0 && v[0] == '"' }
func (v value) isNull() bool   { return string(v) == "null" }

// text gives the characters of a string, and any other value as it is written.
func (v value) text() []byte {
	if !v.isString() {
		return v
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	var text string
	_ = json.Unmarshal(v, &text) // it is valid
	return []byte(text)
}

func (v value) String() string { return string(v.text()) }

func (v value) integer() (int64, bool) {
	number, err := strconv.ParseInt(string(v.text()), 10, 64)
	return number, err == nil
}

// next gives the value that starts at or after an offset, and the offset after it. It gives nil at a closing bracket.
func (v value) next(at int) (found value, end int) {
	for v[at] <= ' ' || v[at] == ',' || v[at] == ':' {
		at++
	}
	switch v[at] {
	case '}', ']':
		return nil, at
	case '"':
		end = v.endOfString(at)
	case '{', '[':
		end = v.endOfBrackets(at)
	default:
		for end = at; v[end] > ' ' && v[end] != ',' && v[end] != '}' && v[end] != ']'; {
			end++
		}
	}
	return v[at:end], end
}

func (v value) endOfString(at int) int {
	for at++; v[at] != '"'; at++ {
		if v[at] == '\\' {
			at++
		}
	}
	return at + 1
}

func (v value) endOfBrackets(at int) int {
	for depth := 0; ; at++ {
		switch v[at] {
		case '"':
			at = v.endOfString(at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return at + 1
			}
		}
	}
}

// members yields the names and values of an object, and nothing for any other value.
func (v value) members() iter.Seq2[[]byte, value] {
	return func(yield func([]byte, value) bool) {
		if !v.isObject() {
			return
		}
		for name, at := v.next(1); name != nil; name, at = v.next(at) {
			var member value
			member, at = v.next(at)
			if !yield(name.text(), member) {
				return
			}
		}
	}
}

// elements yields those of an array. The engine takes any other value as an array of one.
func (v value) elements() iter.Seq[value] {
	return func(yield func(value) bool) {
		element, at := v, 0
		if v.isArray() {
			element, at = v.next(1)
		}
		for element != nil && yield(element) && v.isArray() {
			element, at = v.next(at)
		}
	}
}

// get gives one member of an object.
func (v value) get(name string) value {
	for each, member := range v.members() {
		if string(each) == name {
			return member
		}
	}
	return nil
}

// sole gives the member of an object that has exactly one.
func (v value) sole() (name []byte, member value) {
	for each, found := range v.members() {
		if member != nil {
			return nil, nil
		}
		name, member = each, found
	}
	return name, member
}

// allow fails if an object has a member that is not one of these.
func (v value) allow(names ...string) *failure {
	for name := range v.members() {
		known := false
		for _, allowed := range names {
			known = known || string(name) == allowed
		}
		if !known {
			return unsupported("the member %q", name)
		}
	}
	return nil
}

// appendFiltered appends the parts of v that the dotted paths name, as filter_path and _source do. A step may be "*".
// It appends nothing if no part matches.
func appendFiltered(out []byte, v value, paths []string) []byte {
	start := len(out)
	if v.isArray() {
		out = append(out, '[')
		for element := range v.elements() {
			before := len(out)
			out = separate(out)
			out = dropIfEmpty(appendFiltered(out, element, paths), before, len(out))
		}
		return dropIfEmpty(append(out, ']'), start, start+len("[]"))
	}
	out = append(out, '{')
	for name, member := range v.members() {
		inner, whole := pathsBelow(paths, name)
		if !whole && inner == nil {
			continue
		}
		before := len(out)
		out = appendName(out, string(name))
		if whole {
			out = append(out, member...)
		} else {
			out = dropIfEmpty(appendFiltered(out, member, inner), before, len(out))
		}
	}
	return dropIfEmpty(append(out, '}'), start, start+len("{}"))
}

// appendFilteredObject is appendFiltered for the outermost object, which stays even if it is empty.
func appendFilteredObject(out []byte, v value, paths []string) []byte {
	filtered := appendFiltered(out, v, paths)
	if len(filtered) == len(out) {
		return append(out, "{}"...)
	}
	return filtered
}

func pathsBelow(paths []string, name []byte) (inner []string, whole bool) {
	for _, path := range paths {
		step, rest, goesOn := strings.Cut(path, ".")
		if step != "*" && step != string(name) {
			continue
		}
		if !goesOn {
			return nil, true
		}
		inner = append(inner, rest)
	}
	return inner, false
}

// dropIfEmpty cuts out back to start if it has only the length that it has without any content.
func dropIfEmpty(out []byte, start, emptyLength int) []byte {
	if len(out) == emptyLength {
		return out[:start]
	}
	return out
}

// separate appends a comma, unless an object or an array has just been opened.
func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

// appendName starts a member of the object that is being written.
func appendName(out []byte, name string) []byte {
	return append(appendString(separate(out), name), ':')
}

func appendNumber[N int | int64](out []byte, name string, number N) []byte {
	return strconv.AppendInt(appendName(out, name), int64(number), 10)
}

func appendString(out []byte, text string) []byte {
	const hexDigits = "0123456789abcdef"
	out = append(out, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&0xf])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// union gives a map with the entries of both, where b's win. It changes neither, and may return b itself.
func union[V any](a, b map[string]V) map[string]V {
	if len(a) == 0 {
		return b
	}
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}
