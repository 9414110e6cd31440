package mapping

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tailrace/indexer/internal/engine"
)

// Compose combines templates as the engine does. The result has flat settings, and no dots in the names of fields.
func Compose(templates engine.Templates) *engine.Index {
	all := &engine.Index{Aliases: map[string]json.RawMessage{}, Mappings: Object{}, Settings: Object{}}
	properties := Object{}
	var dynamic []any
	for _, part := range templates.Parts {
		maps.Copy(all.Aliases, part.Aliases)
		FlattenSettings(all.Settings, "", part.Settings)
		mappings := part.Mappings
		if typed, ok := mappings["_doc"].(Object); ok {
			mappings = typed
		}
		maps.Copy(all.Mappings, mappings)
		MergeProperties(properties, PropertiesOf(mappings), templates.Legacy)
		more, _ := mappings[DynamicTemplates].([]any)
		dynamic = mergeDynamicTemplates(dynamic, more, templates.Legacy)
	}
	all.Mappings["properties"] = properties
	if len(dynamic) > 0 {
		all.Mappings[DynamicTemplates] = dynamic
	}
	return all
}

// PropertiesOf gives the fields of a mapping or of an object, or nil.
func PropertiesOf(field Object) Object {
	properties, _ := field["properties"].(Object)
	return properties
}

// MergeProperties puts copies of fields over others. Objects are merged. Any other field replaces the one below it,
// except over a legacy template, whose parameters the engine keeps.
func MergeProperties(under, over Object, legacy bool) {
	for _, name := range slices.Sorted(maps.Keys(over)) {
		field, _ := over[name].(Object)
		if first, rest, dotted := strings.Cut(name, "."); dotted {
			name, field = first, Object{"properties": Object{rest: field}}
		}
		merged, _ := under[name].(Object)
		if merged == nil || !legacy && (!isObject(merged) || !isObject(field)) {
			merged = Object{}
		}
		for key, value := range field {
			inner, isMap := value.(Object)
			if !isMap || key != "properties" && key != "fields" {
				merged[key] = value
				continue
			}
			below, _ := merged[key].(Object)
			if below == nil {
				below = Object{}
			}
			MergeProperties(below, inner, legacy)
			merged[key] = below
		}
		under[name] = merged
	}
}

// mergeDynamicTemplates keeps the order in which the engine tries them: those of a later legacy template come first, and
// those of a later component come last, unless they replace one of the same name.
func mergeDynamicTemplates(under, over []any, legacy bool) []any {
	nameOf := func(entry any) string {
		named, _ := entry.(Object)
		return strings.Join(slices.Collect(maps.Keys(named)), "")
	}
	merged, rest := slices.Clone(under), over
	if legacy {
		merged, rest = slices.Clone(over), under
	}
	for _, entry := range rest {
		at := slices.IndexFunc(merged, func(other any) bool { return nameOf(other) == nameOf(entry) })
		if at < 0 {
			merged = append(merged, entry)
		} else if !legacy {
			merged[at] = entry
		}
	}
	return merged
}

func isObject(field Object) bool { return TypeOf(field) == "object" || TypeOf(field) == "nested" }
