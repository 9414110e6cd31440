package drift

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
)

func storageWith(mappings string, ingested bool, generated ...string) Storage {
	index := &engine.Index{Settings: engine.Object{}}
	index.Mappings, _ = Decode([]byte(mappings)).(engine.Object)
	if ingested {
		index.Settings["index.final_pipeline"] = "p"
	}
	return StorageOf(index, generated)
}

func pathsOf(fields []change.Field) string {
	var paths []string
	for _, field := range fields {
		paths = append(paths, field.Path)
	}
	return strings.Join(paths, " ")
}

func TestWhatTheEngineAddsOrChangesIsNoDifference(t *testing.T) {
	const shop = `{"properties": {"old": {"type": "long"}, "json": {"enabled": false}, "keys": {"dynamic": "false", "properties": {"a": {}, "o": {"properties": {"x": {}}}}},
		"brand": {"properties": {"name": {"type": "text"}}}}}`
	vector := func(field string) Storage { return storageWith(`{"properties": {"v": {`+field+`}}}`, false) }
	dense, cosine := vector(`"type": "dense_vector"`), vector(`"type": "knn_vector", "method": {"space_type": "cosinesimil"}`)
	semantic, excluding := vector(`"type": "semantic_text"`), storageWith(`{"_source": {"excludes": ["v"]}}`, false, "v")
	for name, c := range map[string]struct {
		storage        Storage
		wanted, stored string
		// reported is what verify finds, and written is what has healing write the document.
		reported, written string
	}{
		"added":                  {storageWith(shop, false, "v"), `{"a":1}`, `{"a":1,"v":[1],"vv":1}`, "vv", "vv"},
		"added with its objects": {storageWith(shop, false, "ml.x.v"), `{}`, `{"ml":{"x":{"v":[1]}}}`, "", ""},
		"beside an added one":    {storageWith(shop, false, "ml.v"), `{}`, `{"ml":{"v":1,"w":2}}`, "ml", "ml"},
		"added to each element":  {storageWith(shop, false, "c.v"), `{"c":[{"t":1},{"t":2}]}`, `{"c":[{"t":1,"v":1},{"t":3,"v":1}]}`, "c.t", "c.t"},
		"changed and removed":    {storageWith(shop, false, "a", "b"), `{"a":"x","b":{"c":1}}`, `{"a":"X"}`, "", "a b"},
		"never produced":         {storageWith(shop, true), `{"brand":{}}`, `{"new":1,"brand":{"new":1}}`, "", ""},
		"once produced": {
			storageWith(shop, true), `{"json":{},"keys":{}}`, `{"old":1,"json":{"b":1},"keys":{"b":1}}`, "json.b keys.b", "json.b keys.b old",
		},
		"inside a mapped key":    {storageWith(shop, true), `{"keys":{"o":{}}}`, `{"keys":{"o":{"y":1}}}`, "keys.o.y", "keys.o.y"},
		"a generated key":        {storageWith(shop, true, "json.b"), `{"json":{}}`, `{"json":{"b":1}}`, "", ""},
		"an older decimal":       {dense, `{"a":0.12345678901234567891}`, `{"a":0.12345678901234567892}`, "", "a"},
		"excluded and added":     {excluding, `{"a":1}`, `{"a":1}`, "", ""},
		"excluded and produced":  {excluding, `{"a":1,"v":[1]}`, `{"a":1}`, "", "v"},
		"rounded to float32":     {dense, `{"v":[0.123456789012,1e-50,16777217]}`, `{"v":[0.12345679,0.0,1.6777216E7]}`, "", ""},
		"scaled back":            {dense, `{"v":[0.3,4]}`, `{"v":[0.29999998,4.0000005]}`, "", ""},
		"a wrong number":         {dense, `{"v":[0.3,4]}`, `{"v":[0.30001,4]}`, "v", "v"},
		"a lost vector":          {dense, `{"v":[0.3,4]}`, `{}`, "v", "v"},
		"no vector":              {dense, `{"v":null}`, `{}`, "", ""},
		"a vector that has gone": {dense, `{"v":null}`, `{"v":[1]}`, "v", "v"},
		"bfloat16":               {vector(`"type": "dense_vector", "element_type": "bfloat16"`), `{"v":[0.1]}`, `{"v":[0.100097656]}`, "", ""},
		"sparse weights":         {vector(`"type": "sparse_vector"`), `{"v":{"a":0.1}}`, `{"v":{"a":0.099853516}}`, "", ""},
		"at length 1":            {cosine, `{"v":[3,4]}`, `{"v":[0.6,0.8]}`, "", ""},
		"another direction":      {cosine, `{"v":[3,4]}`, `{"v":[0.8,0.6]}`, "v", "v"},
		"where length counts":    {vector(`"type": "knn_vector"`), `{"v":[3,4]}`, `{"v":[0.6,0.8]}`, "v", "v"},
		"embeddings beside text": {semantic, `{"v":"a"}`, `{"v":"a","_inference_fields":{"v":{}}}`, "", ""},
		"embeddings around text": {semantic, `{"v":"a"}`, `{"v":{"text":"a","inference":{}}}`, "", ""},
		"around an older text":   {semantic, `{"v":"b"}`, `{"v":{"text":"a","inference":{}}}`, "v", "v"},
	} {
		wanted, stored := []byte(c.wanted), []byte(c.stored)
		assert.Equal(t, c.reported, pathsOf(c.storage.Fields(wanted, stored)), name)
		assert.Equal(t, c.written, pathsOf(c.storage.Strict().Fields(wanted, stored)), name)
		if c.reported != "" {
			assert.False(t, c.storage.HasFields(stored, wanted, "own"), "a writer would skip the repair of: %s", name)
		}
	}
	assert.False(t, excluding.Hides())
	assert.True(t, storageWith(`{"_source": {"excludes": ["v"]}}`, false).Hides())
}

func TestVectorsAreAskedForOnlyIfTheRuleProducesThem(t *testing.T) {
	const top, inner = `{"properties": {"v": {"type": "dense_vector"}}}`, `{"properties": {"c": {"properties": {"v": {"type": "dense_vector"}}}}}`
	lacks := func(s Storage, wanted, stored string) bool { return s.LacksVectors([]byte(wanted), []byte(stored)) }
	assert.True(t, lacks(storageWith(top, false), `{"v":[1]}`, `{}`))
	assert.True(t, lacks(storageWith(top, false), `{"v":null}`, `{}`), "the index may still have an older one")
	assert.True(t, lacks(storageWith(inner, false), `{"c":{}}`, `{"c":{}}`))
	assert.False(t, lacks(storageWith(top, false), `{"v":[1]}`, `{"v":[2]}`))
	assert.False(t, lacks(storageWith(top, true), `{}`, `{}`))
	assert.False(t, lacks(storageWith(inner, true, "c.v"), `{"c":{}}`, `{"c":{}}`))
}
