package document

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/indexer/internal/mapping"
)

// Override puts the rule's mapping over the properties, but for fields whose columns are gone.
func (l *Layout) Override(properties Object) {
	for _, name := range slices.Sorted(maps.Keys(l.Rule.Mapping)) {
		field, path := decodeObject(l.Rule.Mapping[name]), strings.Split(name, ".")
		if properties[path[0]] == nil && !l.isExtraField(name, field) {
			continue
		}
		for i := len(path) - 1; i > 0; i-- {
			field = Object{"properties": Object{path[i]: field}}
		}
		overlay(properties, path[0], field)
	}
}

// overrules reports whether the rule's mapping of a field cannot be added to a template's, which is then left out.
func (l *Layout) overrules(path string, templated Object) bool {
	own, theirs := decodeObject(l.Rule.Mapping[path]), mapping.TypeOf(templated)
	if own["type"] != nil {
		return own["type"] != theirs && (own["type"] != "nested" || theirs != "object")
	}
	analyzed := theirs == "text" || theirs == "search_as_you_type" || theirs == "completion"
	return !analyzed && (own["analyzer"] != nil || own["search_analyzer"] != nil)
}

// isExtraField reports whether a field is the engine's to fill: an alias, the target of a copy_to, or one that is generated.
func (l *Layout) isExtraField(name string, field Object) bool {
	if l.touchesGenerated(name) {
		return true
	}
	for _, other := range l.Rule.Mapping {
		if bytes.Contains(other, []byte(`"copy_to"`)) && bytes.Contains(other, fmt.Appendf(nil, "%q", name)) {
			return true
		}
	}
	return mapping.TypeOf(field) == "alias"
}

func overlay(properties Object, name string, over Object) {
	field, _ := properties[name].(Object)
	_, typed := over["type"]
	isObject := mapping.TypeOf(over) == "object" || mapping.TypeOf(over) == "nested"
	inner, hasInner := field["properties"].(Object)
	switch {
	case mapping.IsStoredOnly(field) && isObject && over["enabled"] != false: // the keys inside a JSON column are now wanted
		field = Object{"type": "object", "dynamic": true}
		if over["properties"] != nil {
			field["dynamic"] = false
		}
	case mapping.TypeOf(field) == "flattened" && isObject && over["properties"] != nil: // only the named members are wanted
		field = Object{"dynamic": false}
	case mapping.TypeOf(field) == "flattened" && !typed && over["dynamic"] != nil:
		field = Object{"type": "object"}
	case field == nil || typed && mapping.TypeOf(over) != mapping.TypeOf(field) && (!isObject || !hasInner):
		field = Object{}
	}
	for key, value := range over {
		children, ok := value.(Object)
		if key != "properties" || !ok || !hasInner {
			field[key] = value
			continue
		}
		for child, definition := range children {
			if definition, ok := definition.(Object); ok {
				overlay(inner, child, definition)
			}
		}
	}
	properties[name] = field
}
