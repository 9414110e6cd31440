package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

// RoutingOf gives the routing value of a document, or the reason why it can have none. Both are empty for a rule
// without routing.
func (l *Layout) RoutingOf(document []byte) (routing, rejection string) {
	if l.Rule.Routing == "" {
		return "", ""
	}
	var value []byte
	for quoted, each := range change.Members(document) {
		if bytes.Equal(quoted, l.routingName) {
			value = each
			break
		}
	}
	var problem string
	switch {
	case len(value) == 0:
		problem = "missing"
	case string(value) == "null":
		problem = "NULL"
	case string(value) == `""`: // the engines would route by id
		problem = "an empty string"
	case value[0] == '{':
		problem = "an object"
	case value[0] == '[':
		problem = "a list"
	case value[0] == '"' && json.Unmarshal(value, &routing) == nil:
		return routing, ""
	default:
		return string(value), ""
	}
	return "", fmt.Sprintf("the routing field %q is %s, so the document has no shard: give the row a value, or route by a field that always has one",
		l.Rule.Routing, problem)
}

// RoutingMapping gives what the rule's mapping says of routing values, or nil.
func (l *Layout) RoutingMapping() Object { return decodeObject(l.Rule.Mapping[config.RoutingMapping]) }

// requireRouting checks that the rule's routing names a field that can hold a routing value.
func (b *Bound) requireRouting() error {
	field, origin := b.Rule.Routing, b.Rule.Origin
	if field == "" {
		return nil
	}
	index := engine.Index{Settings: Object{}}
	mapping.FlattenSettings(index.Settings, "", b.Settings())
	if index.IsPartitioned() {
		return origin.Errorf("settings", "", "routing does not support the setting %s: remove it", engine.PartitionSetting)
	}
	for _, child := range b.root().shownChildren() {
		if child.embed.Name != field {
			continue
		}
		if child.embed.Many || child.embed.Key != "" || !child.isValue() {
			return origin.Errorf("routing", "", "the routing field %q is an object or a list, and has to be a single value: embed one column with value", field)
		}
		return nil
	}
	readers := b.readers[b.root()]
	if len(readers) == 0 || b.isOptionalField(field) || slices.ContainsFunc(readers, func(r *reader) bool { return slices.Contains(r.names, field) }) {
		return nil
	}
	properties, err := b.generate(b.root())
	if mapped, _ := properties[field].(Object); err != nil || mapped != nil && mapping.TypeOf(mapped) != "object" {
		return err
	}
	return origin.Errorf("routing", "", "documents have no top-level field %q for routing%s", field, config.Nearest(field, slices.Collect(maps.Keys(properties))))
}

// routingMismatch says why the rule's routing no longer fits its tables, or is empty.
func (b *Bound) routingMismatch() string {
	if misfit, ok := errors.AsType[*config.Error](b.requireRouting()); ok {
		return misfit.Err.Error()
	}
	return ""
}
