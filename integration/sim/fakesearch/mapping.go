package fakesearch

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A mapping is an index's. It never changes: an update makes a new one.
type mapping struct {
	root *field
	meta value
}

var emptyMapping = &mapping{root: &field{kind: "object"}}

// A field is one of a mapping. It never changes once it is part of one.
type field struct {
	kind string
	// dynamic says what an object does with a member that is not mapped: "true", "false", "strict", or "" for what its parent does.
	dynamic    string
	properties map[string]*field
	// options are the other members of its definition.
	options map[string]value
}

var fieldKinds = strings.Fields(`object nested text keyword binary boolean date ip geo_point geo_shape
	byte short integer long unsigned_long float double`)

func (f *field) isObject() bool { return f.kind == "object" || f.kind == "nested" }

// with gives the mapping after an update. Fields are merged, and _meta is replaced whole.
func (m *mapping) with(update value) (*mapping, *failure) {
	if failed := update.allow("_meta", "dynamic", "properties"); failed != nil {
		return nil, failed
	}
	added, failed := parseField("", update)
	if failed != nil {
		return nil, failed
	}
	changed := *m
	if meta := added.options["_meta"]; meta != nil {
		changed.meta, added.options = meta, nil
	}
	changed.root, failed = m.root.merge("", added)
	return &changed, failed
}

func parseField(name string, definition value) (*field, *failure) {
	f := &field{kind: "object"}
	for option, v := range definition.members() {
		switch string(option) {
		case "type":
			f.kind = v.String()
		case "dynamic":
			f.dynamic = v.String()
		case "properties":
			if failed := f.parseProperties(v); failed != nil {
				return nil, failed
			}
		default:
			f.options = union(f.options, map[string]value{string(option): v})
		}
	}
	if !slices.Contains(fieldKinds, f.kind) {
		return nil, badRequest("mapper_parsing_exception", "Failed to parse mapping: No handler for type [%s] declared on field [%s]", f.kind, name)
	}
	return f, nil
}

func (f *field) parseProperties(properties value) *failure {
	for name, definition := range properties.members() {
		if bytes.ContainsRune(name, '.') {
			return unsupported("a dot in the name of the field %s", name)
		}
		inner, failed := parseField(string(name), definition)
		if failed != nil {
			return failed
		}
		f.setProperty(string(name), inner)
	}
	return nil
}

// setProperty is only for a field that is still being built.
func (f *field) setProperty(name string, inner *field) {
	if f.properties == nil {
		f.properties = map[string]*field{}
	}
	f.properties[name] = inner
}

// merge gives a field with what both have. f may be nil.
func (f *field) merge(path string, added *field) (*field, *failure) {
	if f == nil {
		return added, nil
	}
	if f.kind != added.kind {
		return nil, illegalArgument("mapper [%s] cannot be changed from type [%s] to [%s]", path, f.kind, added.kind)
	}
	merged := &field{kind: f.kind, dynamic: cmp.Or(added.dynamic, f.dynamic), properties: f.properties, options: union(f.options, added.options)}
	if len(added.properties) > 0 {
		merged.properties = maps.Clone(f.properties)
	}
	for _, name := range slices.Sorted(maps.Keys(added.properties)) {
		inner, failed := f.properties[name].merge(strings.TrimPrefix(path+"."+name, "."), added.properties[name])
		if failed != nil {
			return nil, failed
		}
		merged.setProperty(name, inner)
	}
	return merged, nil
}

// find gives the field at a dotted path, or nil. A query from outside does not reach into a nested field.
func (m *mapping) find(path string) *field {
	f := m.root
	for step := range strings.SplitSeq(path, ".") {
		if f == nil || f.kind == "nested" {
			return nil
		}
		f = f.properties[step]
	}
	return f
}

func (m *mapping) appendTo(out []byte) []byte {
	out = append(out, '{')
	if m.meta != nil {
		out = append(appendName(out, "_meta"), m.meta...)
	}
	return append(m.root.appendMembers(out), '}')
}

func (f *field) appendTo(out []byte) []byte {
	out = append(out, '{')
	if f.kind != "object" || len(f.properties) == 0 { // the engine leaves out the type that properties imply
		out = appendString(appendName(out, "type"), f.kind)
	}
	return append(f.appendMembers(out), '}')
}

func (f *field) appendMembers(out []byte) []byte {
	if f.dynamic != "" {
		out = appendString(appendName(out, "dynamic"), f.dynamic)
	}
	out = appendMembers(out, f.options)
	if len(f.properties) == 0 {
		return out
	}
	out = append(appendName(out, "properties"), '{')
	for _, name := range slices.Sorted(maps.Keys(f.properties)) {
		out = f.properties[name].appendTo(appendName(out, name))
	}
	return append(out, '}')
}

func putMapping(r *request) ([]byte, *failure) {
	indexes, failed := r.targets()
	if failed != nil {
		return nil, failed
	}
	for _, x := range indexes {
		changed, failed := x.mapping.with(r.body)
		if failed := cmp.Or(x.blocked(floodBlock), failed); failed != nil {
			return nil, failed
		}
		x.mapping = changed
		r.cluster.changed()
	}
	return acknowledged, nil
}
