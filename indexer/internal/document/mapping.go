package document

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tailrace/indexer/internal/mapping"
	"tailrace/internal/config"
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

// Properties gives the mapping of the fields: generated, with the rule's own over it.
func (b *Bound) Properties() (Object, error) { return b.PropertiesUnder(nil) }

// PropertiesUnder is Properties with the mapping of index templates between the two.
func (b *Bound) PropertiesUnder(templated Object) (Object, error) {
	properties, err := b.generate(b.root())
	if err != nil {
		return nil, err
	}
	for _, variant := range b.tenants.variantList() {
		own, err := variant.generate(b.root())
		if err != nil {
			return nil, err
		}
		mapping.Widen(properties, own)
	}
	mapping.Template{Mappings: templated, Overruled: b.overrules}.Apply(properties)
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
		} else if properties[first] == nil && name != config.RoutingMapping && !b.isExtraField(name, field) && len(properties) > 0 && !b.isOptionalField(first) {
			return b.Rule.Origin.Errorf("mapping", name, "documents have no field %q%s", first,
				cmp.Or(config.Nearest(first, slices.Collect(maps.Keys(properties))), "; if an ingest pipeline adds it, list it under generated"))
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

func (b *Bound) generate(n *node) (Object, error) {
	properties := Object{}
	for _, r := range b.readers[n] {
		own := Object{}
		for i, name := range r.names {
			if err := place(own, n, name, mapping.FieldOf(r.values[i])); err != nil {
				return nil, err
			}
		}
		mapping.Widen(properties, own)
	}
	if err := b.placeOrigin(properties, n); err != nil {
		return nil, err
	}
	for _, child := range n.shownChildren() {
		inner, err := b.generate(child)
		if err != nil {
			return nil, err
		}
		field := Object{"type": "object", "properties": inner}
		if child.embed.Nested {
			field["type"] = "nested"
		}
		if readers := b.readers[child]; child.embed.Key != "" {
			field = mapping.Flattened()
		} else if child.isValue() {
			if len(readers) == 0 || len(readers[0].values) == 0 {
				continue
			}
			field = mapping.FieldOf(readers[0].values[0])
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
	if n.parent == nil && config.IsReservedField(name) {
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
