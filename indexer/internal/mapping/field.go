// Package mapping chooses the field for a column, and compares and combines mappings and settings. It does no I/O.
package mapping

import (
	"maps"
	"slices"

	"tailrace/internal/schema"
)

// An Object is a JSON object of a mapping or of settings.
type Object = map[string]any

// integerTypes lists the integer types, the narrowest first.
var integerTypes = []string{"byte", "short", "integer", "long"}

func storedOnly() Object { return Object{"type": "object", "enabled": false} }

// Flattened gives the field for an object whose members' names come from rows. OpenSearch gets its Fallback.
// Without ignore_above, one value of over 32 KiB would have its document rejected.
func Flattened() Object { return Object{"type": "flattened", "ignore_above": 4096} }

// FieldOf gives the field that holds every value of a column.
func FieldOf(column schema.Column) Object {
	typed := func(name string) Object { return Object{"type": name} }
	switch column.Kind {
	case schema.Integer, schema.Bit:
		bits := column.Size
		if column.Kind == schema.Bit && bits == 1 {
			return typed("boolean")
		} else if column.Kind == schema.Integer {
			bits *= 8
		}
		if column.Unsigned || column.Kind == schema.Bit {
			bits++ // for the sign
		}
		for i, name := range integerTypes {
			if bits <= 8<<i {
				return typed(name)
			}
		}
		return typed("unsigned_long")
	case schema.Year:
		return typed("short")
	case schema.Decimal, schema.Double:
		return typed("double")
	case schema.Float:
		return typed("float")
	case schema.Text:
		return Object{"type": "text", "fields": Object{"keyword": Object{"type": "keyword", "ignore_above": 256}}}
	case schema.Enum, schema.Set, schema.Time, schema.UUID:
		return typed("keyword")
	case schema.Binary:
		return typed("binary")
	case schema.Date, schema.DateTime, schema.Timestamp:
		return typed("date")
	case schema.Inet:
		return typed("ip")
	case schema.Point, schema.Geometry:
		const worldSRID = 4326
		if column.SRID == worldSRID && column.Kind == schema.Point {
			return typed("geo_point")
		} else if column.SRID == worldSRID { // MySQL stores shapes that the engines call invalid
			return Object{"type": "geo_shape", "ignore_malformed": true}
		}
	case schema.JSON, schema.Vector:
	}
	return storedOnly()
}

// Widen adds one table's fields to those of the others of its pattern.
func Widen(all, own Object) {
	for name, field := range own {
		had, taken := all[name].(Object)
		next, _ := field.(Object)
		switch {
		case !taken || Holds(next, had):
			all[name] = next
		case Holds(had, next):
		case isNumeric(had) && isNumeric(next):
			all[name] = Object{"type": "double"}
		default:
			all[name] = FieldOf(schema.Column{Kind: schema.Text})
		}
	}
}

// TypeOf gives a field's type. The engines leave it out for an object.
func TypeOf(field Object) string {
	if name, ok := field["type"].(string); ok {
		return name
	}
	return "object"
}

func isNumeric(field Object) bool {
	return slices.Contains(integerTypes, TypeOf(field)) || slices.Contains([]string{"unsigned_long", "float", "double"}, TypeOf(field))
}

// IsStoredOnly reports whether a field is kept in _source and cannot be searched.
func IsStoredOnly(field Object) bool { return field["enabled"] == false }

// Walk visits each field by its dotted path, an object before what it holds.
func Walk(properties Object, visit func(path string, field Object)) {
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if field, ok := properties[name].(Object); ok {
			visit(name, field)
			inner, _ := field["properties"].(Object)
			Walk(inner, func(path string, field Object) { visit(name+"."+path, field) })
		}
	}
}

// ByPath gives each field under its dotted path.
func ByPath(properties Object) map[string]Object {
	fields := map[string]Object{}
	Walk(properties, func(path string, field Object) { fields[path] = field })
	return fields
}

// Booleans lists the paths of the fields that are mapped as booleans.
func Booleans(properties Object) (paths []string) {
	Walk(properties, func(path string, field Object) {
		if TypeOf(field) == "boolean" {
			paths = append(paths, path)
		}
	})
	return paths
}
