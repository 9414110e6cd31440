package fakesearch

import (
	"bytes"
	"cmp"
	"math"
	"net/netip"
	"strconv"
	"time"
)

func unparsable(format string, arguments ...any) *failure {
	return badRequest("document_parsing_exception", format, arguments...)
}

// admit checks a document's values against the mapping. It gives the mapping with the document's dynamic fields, which is
// m itself if there are none.
func (m *mapping) admit(text []byte) (*mapping, *failure) {
	source, valid := parseValue(text)
	if !valid || !source.isObject() {
		return nil, unparsable("failed to parse: the document is not a JSON object")
	}
	root, failed := m.root.admitObject(source, "true")
	if failed != nil || root == m.root {
		return m, failed
	}
	return &mapping{root: root, meta: m.meta}, nil
}

// admitObject checks the members of an object. dynamic is the setting of the object that holds it.
func (f *field) admitObject(object value, dynamic string) (*field, *failure) {
	dynamic = cmp.Or(f.dynamic, dynamic)
	for name, member := range object.members() {
		if step, rest, dotted := bytes.Cut(name, []byte(".")); dotted { // a dot means an object
			name, member = step, append(append(appendName([]byte{'{'}, string(rest)), member...), '}')
		}
		mapped := f.properties[string(name)]
		if mapped == nil && dynamic == "strict" {
			return nil, badRequest("strict_dynamic_mapping_exception", "mapping set to strict, dynamic introduction of [%s] is not allowed", name)
		}
		if mapped == nil && dynamic == "false" {
			continue
		}
		admitted, failed := mapped.admit(name, member, dynamic)
		if failed != nil {
			return nil, failed
		}
		if admitted != mapped {
			f = new(*f)
			f.properties = union(f.properties, map[string]*field{string(name): admitted})
		}
	}
	return f, nil
}

// admit checks one value. If f is nil, it gives the field that the engine would guess.
func (f *field) admit(name []byte, v value, dynamic string) (admitted *field, failed *failure) {
	if v.isNull() || f != nil && f.takesAnything() {
		return f, nil
	}
	if v.isArray() {
		for element := range v.elements() {
			f, failed = f.admit(name, element, dynamic)
			if failed != nil {
				break
			}
		}
		return f, failed
	}
	if f == nil {
		f = guessField(v)
	}
	switch {
	case f.isObject() && v.isObject():
		return f.admitObject(v, dynamic)
	case f.isObject():
		return nil, unparsable("object mapping for [%s] tried to parse field [%[1]s] as object, but found a concrete value", name)
	case v.isObject() || !f.holds(v.text()):
		return nil, unparsable("failed to parse field [%s] of type [%s]. Preview of field's value: '%s'", name, f.kind, v)
	}
	return f, nil
}

// takesAnything reports whether the field's values go unchecked, in a real engine or only in this one.
func (f *field) takesAnything() bool {
	return f.kind == "geo_point" || f.kind == "geo_shape" ||
		string(f.options["enabled"]) == "false" || string(f.options["ignore_malformed"]) == "true"
}

func guessField(v value) *field {
	switch {
	case v.isObject():
		return &field{kind: "object"}
	case v.isString() && isDate(v.text()):
		return &field{kind: "date"}
	case v.isString():
		return &field{kind: "text", options: map[string]value{"fields": value(`{"keyword":{"type":"keyword","ignore_above":256}}`)}}
	case v[0] == 't' || v[0] == 'f':
		return &field{kind: "boolean"}
	case bytes.ContainsAny(v, ".eE"):
		return &field{kind: "float"}
	}
	return &field{kind: "long"}
}

// holds reports whether the field can index a value. The engine converts between strings and numbers.
func (f *field) holds(text []byte) bool {
	const maxTermBytes = 32766
	switch f.kind {
	case "keyword":
		return len(text) <= maxTermBytes || f.options["ignore_above"] != nil
	case "boolean":
		return len(text) == 0 || string(text) == "true" || string(text) == "false"
	case "date":
		return isDate(text) || f.options["format"] != nil || len(text) > 0 && isNumberWithin(text, math.MinInt64, math.MaxInt64)
	case "ip":
		_, err := netip.ParseAddr(string(text))
		return err == nil
	case "byte":
		return isNumberWithin(text, math.MinInt8, math.MaxInt8)
	case "short":
		return isNumberWithin(text, math.MinInt16, math.MaxInt16)
	case "integer":
		return isNumberWithin(text, math.MinInt32, math.MaxInt32)
	case "long":
		return isLong(text)
	case "unsigned_long":
		return isNumberWithin(text, 0, math.MaxUint64)
	case "float":
		return isNumberWithin(text, -math.MaxFloat32, math.MaxFloat32)
	case "double":
		return isNumberWithin(text, -math.MaxFloat64, math.MaxFloat64)
	}
	return true
}

// isNumberWithin also accepts an empty string, which the engine takes for null.
func isNumberWithin(text []byte, low, high float64) bool {
	if len(text) == 0 {
		return true
	}
	number, err := strconv.ParseFloat(string(text), 64)
	return err == nil && low <= number && number <= high
}

// isLong checks whole numbers exactly, since a float64 cannot tell the largest long from the next number.
func isLong(text []byte) bool {
	if len(text) == 0 || bytes.ContainsAny(text, ".eE") {
		return isNumberWithin(text, math.MinInt64, math.MaxInt64)
	}
	_, valid := value(text).integer()
	return valid
}

func isDate(text []byte) bool {
	if len(text) < len(time.DateOnly) || text[4] != '-' {
		return false
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if _, err := time.Parse(layout, string(text)); err == nil {
			return true
		}
	}
	return false
}
