package lifecycle

import (
	"context"
	"slices"
	"strings"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/schema"
)

// A fieldChooser says which fields one physical index needs. It changes nothing.
type fieldChooser struct {
	client   *engine.Client
	bound    *document.Bound
	existing *engine.Index // nil for a new index
}

// under gives the generated fields, with a template's mapping over them and the rule's over both.
func (f fieldChooser) under(ctx context.Context, templated engine.Object) (engine.Object, error) {
	properties, err := f.bound.PropertiesUnder(templated)
	if err == nil {
		f.avoidOldPoints(ctx, properties)
	}
	return properties, err
}

// avoidOldPoints keeps spatial columns out of the geo_point of Elasticsearch 7, which does not read GeoJSON. An earlier
// release did that to every geo_point, and its indexes stay as they are.
func (f fieldChooser) avoidOldPoints(ctx context.Context, properties engine.Object) {
	columns, have := f.bound.Columns(), mapping.ByPath(f.have())
	mapping.Walk(properties, func(path string, field engine.Object) {
		kind := columns[path].Kind
		isShape := kind == schema.Point || kind == schema.Geometry || kind != "" && mapping.TypeOf(have[path]) == "geo_shape"
		if mapping.TypeOf(field) == "geo_point" && isShape && strings.HasPrefix(f.client.Version(ctx), "7.") {
			field["type"] = "geo_shape"
		}
	})
}

func (f fieldChooser) have() engine.Object {
	if f.existing == nil {
		return nil
	}
	return mapping.PropertiesOf(f.existing.Mappings)
}

// missing gives the fields that the index lacks. They follow the dynamic templates that the index was created with.
// Today's templates may name an analyzer that it does not have.
func (f fieldChooser) missing(ctx context.Context) (engine.Object, error) {
	wanted, err := f.under(ctx, engine.Object{mapping.DynamicTemplates: f.existing.Mappings[mapping.DynamicTemplates]})
	if err != nil {
		return nil, err
	}
	mapping.Settle(f.have(), wanted, func(string, engine.Object, engine.Object) bool { return true })
	missing, _ := mapping.Difference(f.have(), wanted)
	return missing, nil
}

// conflicts gives the fields for which only a new index will do. A field that has a template's type is none while its
// column keeps its type, whatever has become of the template. Nor is one that a new index would get again.
func (f fieldChooser) conflicts(ctx context.Context, name string) ([]string, error) {
	m, err := meta.Of(name, f.existing)
	if err != nil {
		return nil, err
	}
	wanted, err := f.under(ctx, nil)
	if err != nil {
		return nil, err
	}
	mapping.Settle(f.have(), wanted, func(path string, _, field engine.Object) bool {
		return m != nil && slices.Contains(m.Templated, templatedEntry(path, field))
	})
	if _, conflicts := mapping.Difference(f.have(), wanted); len(conflicts) == 0 {
		return nil, nil
	}
	templates, err := f.client.TemplatesFor(ctx, name)
	if err != nil {
		return nil, err
	}
	anew, err := f.under(ctx, mapping.Compose(templates).Mappings)
	if err != nil {
		return nil, err
	}
	next := mapping.ByPath(anew)
	mapping.Settle(f.have(), wanted, func(path string, had, _ engine.Object) bool { return mapping.Serves(had, next[path]) })
	_, conflicts := mapping.Difference(f.have(), wanted)
	return conflicts, nil
}

// noteTemplated records the fields that differ from the generated ones, in an index that is known to have no conflicts.
func noteTemplated(m *meta.Meta, found *engine.Index, generated engine.Object) (changed bool) {
	was := m.Templated
	m.Templated = nil
	mapping.Settle(mapping.PropertiesOf(found.Mappings), generated, func(path string, _, field engine.Object) bool {
		m.Templated = append(m.Templated, templatedEntry(path, field))
		return true
	})
	return !slices.Equal(was, m.Templated)
}

func templatedEntry(path string, generated engine.Object) string {
	return path + "=" + mapping.TypeOf(generated)
}
