package ingest

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func inspect(t *testing.T, processors map[string]string) Effect {
	t.Helper()
	effect, err := Inspect([]string{"main"}, func(name string) (definition map[string]any, err error) {
		if processors[name] != "" {
			err = json.Unmarshal([]byte(`{"processors": [`+processors[name]+`]}`), &definition)
		}
		return definition, err
	})
	require.NoError(t, err)
	return effect
}

func TestWhatMovesADocument(t *testing.T) {
	for processor, want := range map[string]string{
		`{"set": {"field": "_routing", "value": "{{tenant}}"}}`:                                        "_routing",
		`{"rename": {"field": "tenant", "target_field": "_routing"}}`:                                  "_routing",
		`{"fingerprint": {"fields": ["sku"], "target_field": "_id"}}`:                                  "_id",
		`{"date_index_name": {"field": "at", "date_rounding": "M"}}`:                                   "_index",
		`{"script": {"source": "ctx._routing = ctx.tenant"}}`:                                          "_routing",
		`{"script": {"source": "ctx['_index']='other'"}}`:                                              "_index",
		`{"script": {"source": "metadata().routing = ctx.tenant"}}`:                                    "_routing",
		`{"fail": {"message": "no", "on_failure": [{"set": {"field": "_index", "value": "failed"}}]}}`: "_index",
		`{"script": {"source": "ctx.id = ctx._id; if (ctx._index == 'a') { ctx.index = 1 }"}}`:         "",
		`{"set": {"field": "copy", "copy_from": "_id"}}`:                                               "",
		`{"convert": {"field": "_id", "target_field": "number", "type": "long"}}`:                      "",
	} {
		assert.Equal(t, want, inspect(t, map[string]string{"main": processor}).Moves, processor)
	}
}

func TestCalledPipelinesCountAndMayFormACycle(t *testing.T) {
	effect := inspect(t, map[string]string{
		"main":  `{"pipeline": {"name": "inner"}}, {"pipeline": {"name": "absent"}}, {"lowercase": {"field": "brand.name"}}`,
		"inner": `{"pipeline": {"name": "main"}}, {"drop": {"if": "ctx.hidden"}}, {"set": {"field": "_routing", "value": "x"}}`,
	})
	assert.Equal(t, "inner", effect.Pipeline)
	assert.True(t, effect.Drops)
	assert.Empty(t, effect.Missing)
	assert.Equal(t, "main", inspect(t, nil).Missing)
	assert.True(t, effect.Mentions("brand.name"))
	assert.False(t, effect.Mentions("price"))
}

func TestOnlyOutputsCountAsAdded(t *testing.T) {
	var definition map[string]any
	require.NoError(t, json.Unmarshal([]byte(`{"processors": [
		{"set": {"field": "stamp.at", "value": "{{email}}"}},
		{"lowercase": {"field": "title", "target_field": "lower"}},
		{"inference": {"input_output": [{"input_field": "body", "output_field": "vector"}]}},
		{"text_embedding": {"field_map": {"summary": "knn"}}},
		{"script": {"source": "ctx.size = 1; ctx['kind'] = 2; if (ctx.price == 3) {}"}}]}`), &definition))
	effect, err := Inspect([]string{"p"}, func(string) (map[string]any, error) { return definition, nil })
	require.NoError(t, err)
	for _, path := range []string{"stamp", "stamp.at", "lower", "vector", "model_id", "knn", "size", "kind"} {
		assert.True(t, effect.Adds(path), path)
	}
	for _, path := range []string{"email", "title", "body", "summary", "price", "stam", "stamp.by"} {
		assert.False(t, effect.Adds(path), path)
	}
}
