package mapping

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/jsontext"
)

// DynamicTemplates is their key in a mapping.
const DynamicTemplates = "dynamic_templates"

// A Template is the mapping that Compose gives, on its way over the generated fields.
type Template struct {
	Mappings Object
	// Overruled reports whether the rule wants the generated field at a path rather than this one of the template's.
	Overruled func(path string, field Object) bool
}

// Apply changes the generated fields to the template's. The engine would use a dynamic template only for a field that has
// no mapping, and each column has one, so those are evaluated here.
func (t Template) Apply(generated Object) {
	named := Object{}
	MergeProperties(named, PropertiesOf(t.Mappings), false) // a copy, since the result is changed further
	t.apply("", generated, named)
}

func (t Template) apply(prefix string, generated, named Object) {
	for name, each := range generated {
		field, _ := each.(Object)
		over, _ := named[name].(Object)
		if over == nil {
			over = t.dynamicField(prefix+name, name, field)
		}
		if over != nil && t.Overruled(prefix+name, over) {
			over = nil
		}
		switch inner := PropertiesOf(field); {
		case inner != nil && isObject(over) && !IsStoredOnly(over):
			t.apply(prefix+name+".", inner, PropertiesOf(over))
			nested := TypeOf(field) == "nested" // only a rule asks for that
			maps.Copy(field, over)
			field["properties"] = inner
			if nested {
				field["type"] = "nested"
			}
		case over != nil:
			generated[name] = opened(over)
		}
	}
	for name, field := range named {
		if generated[name] == nil {
			generated[name] = field
		}
	}
}

// opened lets the engine map the keys of an object for which the template names none, as a rule's `type: object` does.
func opened(field Object) Object {
	if isObject(field) && field["properties"] == nil {
		field["type"] = TypeOf(field)
		if field["dynamic"] == nil && !IsStoredOnly(field) {
			field["dynamic"] = true
		}
	}
	return field
}

// dynamicField gives the mapping of the first dynamic template that matches a generated field, or nil.
func (t Template) dynamicField(path, name string, generated Object) Object {
	entries, _ := t.Mappings[DynamicTemplates].([]any)
	for _, entry := range entries {
		named, _ := entry.(Object)
		for _, each := range named {
			if template, _ := each.(Object); dynamicTemplate(template).matches(path, name, generated) {
				return dynamicTemplate(template).fill(name, generated)
			}
		}
	}
	return nil
}

type dynamicTemplate Object

func (d dynamicTemplate) matches(path, name string, generated Object) bool {
	field, _ := d["mapping"].(Object)
	kind := detectedType(generated)
	byName := slices.ContainsFunc(slices.Concat(d.texts("match"), d.texts("path_match")), func(pattern string) bool { return strings.Trim(pattern, ".*") != "" })
	switch {
	case field == nil: // it makes a runtime field
		return false
	case d["match"] == nil && d["path_match"] == nil && d["match_mapping_type"] == nil && d["unmatch_mapping_type"] == nil: // a bulk request has to name it
		return false
	case (kind == "object" || kind == "binary") && !byName && !slices.Contains(d.texts("match_mapping_type"), kind):
		return false // a template for all fields is meant for plain values
	case generated["properties"] != nil && field["type"] != "{dynamic_type}" && detectedType(field) != "object":
		return false
	}
	return d.admits("match_mapping_type", "unmatch_mapping_type", kind, false) &&
		d.admits("match", "unmatch", name, d["match_pattern"] == "regex") && d.admits("path_match", "path_unmatch", path, d["match_pattern"] == "regex")
}

// admits tests a text against a condition and its opposite, either of which may be absent.
func (d dynamicTemplate) admits(match, unmatch, text string, isRegexp bool) bool {
	fits := func(key string) bool {
		if !isRegexp {
			return engine.MatchesAny(d.texts(key), text)
		}
		return slices.ContainsFunc(d.texts(key), func(pattern string) bool {
			matches, _ := regexp.MatchString("^(?:"+pattern+")$", text) // what only Java can read matches nothing
			return matches
		})
	}
	return (d[match] == nil || fits(match)) && !fits(unmatch)
}

// texts gives a condition, which is one text or a list of them.
func (d dynamicTemplate) texts(key string) (texts []string) {
	list, isList := d[key].([]any)
	if !isList {
		list = []any{d[key]}
	}
	for _, each := range list {
		if text, ok := each.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// fill gives the template's mapping for one field. Where it leaves the type to the engine, the generated one is used.
func (d dynamicTemplate) fill(name string, generated Object) (field Object) {
	encoded, _ := json.Marshal(d["mapping"]) // it was JSON a moment ago
	quoted := jsontext.AppendString(nil, []byte(name))
	encoded = bytes.ReplaceAll(encoded, []byte("{name}"), quoted[1:len(quoted)-1])
	decoder := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(encoded, []byte("{dynamic_type}"), []byte(TypeOf(generated)))))
	decoder.UseNumber()
	_ = decoder.Decode(&field) // and it still is
	if field["type"] == nil {
		field["type"] = TypeOf(generated)
		if TypeOf(generated) == "keyword" { // the template's parameters are for what the engine makes of a string
			field["type"] = "text"
		}
	}
	return field
}

// detectedType gives the match_mapping_type of a field's values.
func detectedType(field Object) string {
	switch name := TypeOf(field); {
	case name == "float", name == "double":
		return "double"
	case isNumeric(field):
		return "long"
	case name == "date", name == "boolean", name == "binary":
		return name
	case isObject(field), slices.Contains([]string{"flattened", "flat_object", "geo_point", "geo_shape"}, name):
		return "object"
	}
	return "string"
}
