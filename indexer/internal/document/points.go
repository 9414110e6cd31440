package document

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"tailrace/indexer/internal/mapping"
	"tailrace/internal/change"
)

// Forms are the paths of the fields whose mapping in an index decides how documents spell them.
type Forms struct {
	// Booleans take no numbers.
	Booleans []string
	// Points are geo_point fields that the rule fills as PATH.lat and PATH.lon. The engines read a dot in a name as an
	// object, but not inside a point.
	Points []string
}

// FormsUnder gives the forms that an index with these fields needs.
func (b *Bound) FormsUnder(properties Object) Forms {
	forms, columns := Forms{Booleans: mapping.Booleans(properties)}, b.Columns()
	mapping.Walk(properties, func(path string, field Object) {
		if _, hasLatitude := columns[path+".lat"]; hasLatitude && mapping.TypeOf(field) == "geo_point" {
			forms.Points = append(forms.Points, path)
		}
	})
	return forms
}

// appendWithPoints copies a JSON value that lies at prefix, with the two coordinates of each point as one object.
func appendWithPoints(dst, value []byte, prefix string, points []string) []byte {
	switch {
	case !slices.ContainsFunc(points, func(point string) bool { return strings.HasPrefix(point, prefix) }):
	case value[0] == '{':
		return appendObjectWithPoints(dst, value, prefix, points)
	case value[0] == '[':
		dst = append(dst, '[')
		for rest := value[1 : len(value)-1]; len(rest) > 0; {
			size := change.ValueSize(rest)
			dst, rest = appendWithPoints(separate(dst), rest[:size], prefix, points), rest[min(size+1, len(rest)):]
		}
		return append(dst, ']')
	}
	return append(dst, value...)
}

func appendObjectWithPoints(dst, object []byte, prefix string, points []string) []byte {
	dst = append(dst, '{')
	for quoted, value := range change.Members(object) {
		name := unquote(quoted)
		if point, isLatitude := strings.CutSuffix(name, ".lat"); isLatitude && slices.Contains(points, prefix+point) {
			dst = appendPoint(append(separate(dst), memberOf(point)...), value, valueOf(object, point+".lon"))
		} else if point, isLongitude := strings.CutSuffix(name, ".lon"); !isLongitude || !slices.Contains(points, prefix+point) {
			dst = appendWithPoints(append(append(separate(dst), quoted...), ':'), value, prefix+name+".", points)
		}
	}
	return append(dst, '}')
}

// appendPoint writes null unless both coordinates are known, since the engines reject half a point.
func appendPoint(dst, latitude, longitude []byte) []byte {
	if longitude == nil || string(latitude) == "null" || string(longitude) == "null" {
		return append(dst, "null"...)
	}
	dst = append(append(dst, `{"lat":`...), latitude...)
	return append(append(append(dst, `,"lon":`...), longitude...), '}')
}

func valueOf(object []byte, name string) []byte {
	for quoted, value := range change.Members(object) {
		if unquote(quoted) == name {
			return value
		}
	}
	return nil
}

func unquote(quoted []byte) (name string) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	_ = json.Unmarshal(quoted, &name) // a name that cannot be read is no point's
	return name
}
