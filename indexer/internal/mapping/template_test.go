package mapping

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/engine"
)

func TestTemplatesOverGeneratedFields(t *testing.T) {
	t.Parallel()
	const generated = `{"name": {"type": "text"}, "n": {"type": "byte"}, "blob": {"type": "binary"}, "json": {"type": "object", "enabled": false},
		"tags": {"type": "nested", "properties": {"name": {"type": "text"}}}}`
	dynamic := func(name, template string) string {
		return `{"dynamic_templates": [{"` + name + `": ` + template + `}]}`
	}
	keywords, wildcards := dynamic("a", `{"match": "name", "mapping": {"type": "keyword"}}`), dynamic("b", `{"match": "name", "mapping": {"type": "wildcard"}}`)
	for name, c := range map[string]struct {
		parts  []string
		legacy bool
		want   map[string]string // the types that change
	}{
		"all fields": {parts: []string{dynamic("a", `{"match": "*", "unmatch": "n", "mapping": {"type": "keyword"}}`)}, want: map[string]string{"name": "keyword", "tags.name": "keyword"}},
		"by type":    {parts: []string{dynamic("a", `{"match_mapping_type": ["long"], "mapping": {"type": "float"}}`)}, want: map[string]string{"n": "float"}},
		"by path":    {parts: []string{dynamic("a", `{"path_match": "tags*", "mapping": {"type": "keyword"}}`)}, want: map[string]string{"tags.name": "keyword"}},
		"by regexp":  {parts: []string{dynamic("a", `{"match_pattern": "regex", "match": "js.n", "mapping": {"type": "flattened"}}`)}, want: map[string]string{"json": "flattened"}},
		"own type":   {parts: []string{dynamic("a", `{"match": "*", "mapping": {"type": "{dynamic_type}", "store": true}}`)}},
		"runtime":    {parts: []string{dynamic("a", `{"match": "*", "runtime": {}}`)}},
		"dotted":     {parts: []string{`{"properties": {"tags.name": {"type": "keyword"}}}`}, want: map[string]string{"tags.name": "keyword"}},
		"components": {parts: []string{keywords, wildcards}, want: map[string]string{"name": "keyword", "tags.name": "keyword"}},
		"legacy":     {parts: []string{keywords, wildcards}, legacy: true, want: map[string]string{"name": "wildcard", "tags.name": "wildcard"}},
	} {
		decode := func(text string) (object Object) {
			require.NoError(t, json.Unmarshal([]byte(text), &object), name)
			return object
		}
		templates := engine.Templates{Legacy: c.legacy}
		for _, part := range c.parts {
			templates.Parts = append(templates.Parts, engine.Index{Mappings: decode(part)})
		}
		fields := decode(generated)
		Template{Mappings: Compose(templates).Mappings, Overruled: func(string, Object) bool { return false }}.Apply(fields)
		for path, before := range ByPath(decode(generated)) {
			want, changes := c.want[path]
			if !changes {
				want = TypeOf(before)
			}
			assert.Equal(t, want, TypeOf(ByPath(fields)[path]), "%s: %s", name, path)
		}
	}
}
