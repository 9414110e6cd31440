package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tailrace/indexer/internal/engine"
)

// FieldLimitSetting bounds the number of fields in an index.
const FieldLimitSetting = "index.mapping.total_fields.limit"

// ownFields is how many fields the writers may add to a mapping.
const ownFields = 2

// FieldLimit gives the limit of fields that these need, or 0 where the default is plenty.
func FieldLimit(properties Object) (limit int) {
	Walk(properties, func(string, Object) { limit += 3 })
	if limit < 900 {
		return 0
	}
	return limit + 1000
}

// KNNSetting has OpenSearch index the knn_vector fields for nearest-neighbour search. It cannot be turned on later.
const KNNSetting = "index.knn"

// NeedsKNN reports whether any of these fields is a knn_vector.
func NeedsKNN(properties Object) (needs bool) {
	Walk(properties, func(_ string, field Object) { needs = needs || TypeOf(field) == "knn_vector" })
	return needs
}

// RaisedFieldLimit is FieldLimit, or 0 if settings have a limit that holds these fields.
func RaisedFieldLimit(properties, settings Object) int {
	count := ownFields
	Walk(properties, func(_ string, field Object) {
		subfields, _ := field["fields"].(Object)
		count += 1 + len(subfields)
	})
	if limit, err := strconv.Atoi(fmt.Sprint(settings[FieldLimitSetting])); err == nil && limit >= count {
		return 0
	}
	return FieldLimit(properties)
}

// FlattenSettings adds settings under their full names, so that two spellings of one cannot both be sent.
func FlattenSettings(into Object, prefix string, settings Object) {
	for name, value := range settings {
		if inner, ok := value.(Object); ok {
			FlattenSettings(into, prefix+name+".", inner)
		} else {
			into["index."+strings.TrimPrefix(prefix+name, "index.")] = value
		}
	}
}

// ownSettings start the settings that belong to one index, and cannot be given to another.
var ownSettings = strings.Fields(`index.uuid index.creation_date index.provided_name index.version. index.history. index.resize.
	index.routing.allocation.initial_recovery index.blocks. index.verified_before_close index.lifecycle. index.shrink.`)

// Inherit takes over another index's mapping and analyzers, with generated fields only where it has none.
func Inherit(base *engine.Index, generated Object) (mappings, settings Object) {
	mappings, settings = base.Mappings, maps.Clone(base.Settings)
	maps.DeleteFunc(settings, func(name string, _ any) bool {
		return slices.ContainsFunc(ownSettings, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	have, _ := mappings["properties"].(Object)
	maps.Copy(generated, have)
	mappings["properties"] = generated
	return mappings, settings
}
