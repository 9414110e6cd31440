package document

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// An Object is a JSON object of a mapping.
type Object = map[string]any

// The one field that Tailrace adds, to documents that a cascade can reach.
const (
	OwnField     = "_tailrace"
	ParentsField = OwnField + ".parents"
	KeyField     = OwnField + ".key"
)

// OwnProperties maps that field.
func OwnProperties() Object {
	return Object{OwnField: Object{"dynamic": false, "properties": Object{"parents": Object{"type": "keyword"}}}}
}

var reservedFields = strings.Fields(OwnField + ` _id _index _source _type _version _routing _seq_no _primary_term _field_names _ignored _doc_count
	_tier _nested_path _data_stream_timestamp _feature _ignored_source _size`)

// integerTypes holds ever wider ones.
var integerTypes = []string{"byte", "short", "integer", "long"}

func storedOnly() Object { return Object{"type": "object", "enabled": false} }

func fieldOf(column schema.Column) Object {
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

// Properties gives the mapping of the fields: generated, with the rule's own over it.
func (b *Bound) Properties() (Object, error) {
	properties, err := b.generate(b.root())
	if err != nil {
		return nil, err
	}
	b.Override(properties)
	return properties, nil
}

// requireMapping checks that the fields can be mapped, and that the rule's mapping speaks of them.
func (b *Bound) requireMapping() error {
	properties, err := b.generate(b.root())
	for name, definition := range b.Rule.Mapping {
		first, _, _ := strings.Cut(name, ".")
		if field := decodeObject(definition); field == nil {
			return b.Rule.Origin.Errorf("mapping", name, "the mapping of %q must be a map such as {type: keyword}", name)
		} else if properties[first] == nil && !b.isExtraField(name, field) && len(properties) > 0 && !b.isOptionalField(first) {
			return b.Rule.Origin.Errorf("mapping", name, "documents have no field %q%s", first, config.Nearest(first, slices.Collect(maps.Keys(properties))))
		}
	}
	return err
}

// Settings gives the rule's own.
func (l *Layout) Settings() Object { return decodeObject(l.Rule.Settings) }

func decodeObject(encoded []byte) (object Object) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&object) // anything else gives nil
	return object
}

// Booleans lists the paths of the fields that are mapped so.
func Booleans(properties Object) (paths []string) {
	Walk(properties, func(path string, field Object) {
		if TypeOf(field) == "boolean" {
			paths = append(paths, path)
		}
	})
	return paths
}

func (b *Bound) generate(n *node) (Object, error) {
	properties := Object{}
	for _, r := range b.readers[n] {
		own := Object{}
		for i, name := range r.names {
			if err := place(own, n, name, fieldOf(r.values[i])); err != nil {
				return nil, err
			}
		}
		widen(properties, own)
	}
	for _, child := range n.children {
		inner, err := b.generate(child)
		if err != nil {
			return nil, err
		}
		field := Object{"type": "object", "properties": inner}
		if child.embed.Nested {
			field["type"] = "nested"
		}
		if readers := b.readers[child]; child.embed.Value != "" {
			if len(readers) == 0 || len(readers[0].values) == 0 {
				continue
			}
			field = fieldOf(readers[0].values[0])
		}
		if err := place(properties, n, child.embed.Name, field); err != nil {
			return nil, err
		}
	}
	return properties, nil
}

// place adds a field. To the engines a dot in its name means an object.
func place(properties Object, n *node, name string, field Object) error {
	refuse := func(why string) error {
		return n.embed.Origin.Errorf("rename", "", "the field %q of %s %s: give it another name under rename, or exclude it", name, n.table, why)
	}
	if n.parent == nil && slices.Contains(reservedFields, name) {
		return refuse("has a name that the search engine or Tailrace keeps for itself")
	}
	path := strings.Split(name, ".")
	for i, step := range path {
		existing, taken := properties[step].(Object)
		inner, isObject := existing["properties"].(Object)
		switch {
		case strings.TrimSpace(step) == "":
			return refuse("has a name that the search engine cannot take")
		case taken && (i == len(path)-1 || !isObject):
			return refuse("collides with another field")
		case i == len(path)-1:
			properties[step] = field
		case !taken:
			inner = Object{}
			properties[step] = Object{"type": "object", "properties": inner}
		}
		properties = inner
	}
	return nil
}

// widen adds one table's fields to those of the others of its pattern.
func widen(all, own Object) {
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
			all[name] = fieldOf(schema.Column{Kind: schema.Text})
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

func isStoredOnly(field Object) bool { return field["enabled"] == false }

// Holds reports whether a field that is mapped as have serves for values that would be mapped as want.
func Holds(have, want Object) bool {
	wanted := slices.Index(integerTypes, TypeOf(want))
	return TypeOf(have) == TypeOf(want) && isStoredOnly(have) == isStoredOnly(want) || wanted >= 0 && slices.Index(integerTypes, TypeOf(have)) > wanted
}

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

// Fallback gives the nearest field that holds every value of a type which an engine lacks, or nil.
func Fallback(missing string) Object {
	return map[string]Object{"unsigned_long": {"type": "keyword"}, "geo_shape": storedOnly(), "geo_point": storedOnly()}[missing]
}

// Substitute puts the fallback in place of a type, and gives the fields' paths.
func Substitute(properties Object, missing string) (paths []string) {
	Walk(properties, func(path string, field Object) {
		if fallback := Fallback(missing); TypeOf(field) == missing && fallback != nil {
			clear(field)
			maps.Copy(field, fallback)
			paths = append(paths, path)
		}
	})
	return paths
}

// Difference gives the fields of want that have lacks, and the paths of those that it cannot hold.
func Difference(have, want Object) (missing Object, conflicts []string) {
	missing = Object{}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		wanted, _ := want[name].(Object)
		had, ok := have[name].(Object)
		fallback := Fallback(TypeOf(wanted))
		switch {
		case !ok:
			missing[name] = wanted
		case !Holds(had, wanted) && (fallback == nil || !Holds(had, fallback)):
			conflicts = append(conflicts, name)
		case wanted["properties"] != nil:
			innerHad, _ := had["properties"].(Object)
			innerWanted, _ := wanted["properties"].(Object)
			inner, innerConflicts := Difference(innerHad, innerWanted)
			if len(inner) > 0 {
				missing[name] = Object{"type": TypeOf(had), "properties": inner}
			}
			for _, path := range innerConflicts {
				conflicts = append(conflicts, name+"."+path)
			}
		}
	}
	return missing, conflicts
}
