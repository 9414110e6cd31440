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
	assert.True(t, effect.Mentions("brand.name"))
	assert.False(t, effect.Mentions("price"))
}
