package drift

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer/internal/engine"
)

func TestFields(t *testing.T) {
	filtered := func(source string) Storage {
		members, _ := Decode([]byte(source)).(map[string]any)
		return StorageOf(&engine.Index{Mappings: engine.Object{"_source": members}}, nil)
	}
	const product = `{"id":1,"price":12.50,"brand":{"name":"a","notes":"n"},"variants":[{"sku":"x","cost":1},{"sku":"y","cost":2}]}`
	for name, c := range map[string]struct {
		storage              Storage
		wanted, stored, want string // a path in want ends in ? if the field is absent
	}{
		"other spelling":           {Storage{}, `{"a":1.50,"b":[1]}`, `{"b":[1.0], "a":15e-1}`, ""},
		"every digit counts":       {Storage{}, `{"a":0.12345678901234567891}`, `{"a":0.12345678901234568}`, "a"},
		"changed, lost and added":  {Storage{}, `{"a":1,"b":null,"c":{"d":1}}`, `{"a":2,"c":{"d":1,"e":2}}`, "a b? c.e"},
		"a lost empty object":      {Storage{}, `{"a":{},"b":[]}`, `{}`, "a? b?"},
		"inside an array":          {Storage{}, `{"v":[{"n":1},{"n":2}]}`, `{"v":[{"n":1},{"n":3}]}`, "v.n"},
		"a shorter array":          {Storage{}, `{"v":[1,2]}`, `{"v":[1]}`, "v"},
		"a pipeline adds fields":   {storageWith(`{"properties":{"c":{"properties":{}}}}`, true), `{"a":1,"c":{}}`, `{"a":1,"at":"now","c":{"d":1}}`, ""},
		"but no key of a column":   {Storage{Ingested: true}, `{"a":1,"c":{}}`, `{"a":1,"at":"now","c":{"d":1}}`, "c.d"},
		"a pipeline rounds":        {Storage{Ingested: true}, `{"a":0.12345678901234567891}`, `{"a":0.12345678901234568}`, ""},
		"but not whole numbers":    {Storage{Ingested: true}, `{"a":9007199254740993}`, `{"a":9007199254740992}`, "a"},
		"stale under a pipeline":   {Storage{Ingested: true}, `{"a":1}`, `{"a":2,"at":"now"}`, "a"},
		"no _source":               {filtered(`{"enabled":false}`), product, ``, ""},
		"excluded":                 {filtered(`{"excludes":["brand","*.cost"]}`), product, `{"id":1,"price":12.5,"variants":[{"sku":"x"},{"sku":"y"}]}`, ""},
		"included":                 {filtered(`{"includes":["id","brand.name"]}`), product, `{"id":1,"brand":{"name":"a"}}`, ""},
		"stale beside the exclude": {filtered(`{"excludes":["brand","variants"]}`), product, `{"id":1,"price":9}`, "price"},
		"lost beside the exclude":  {filtered(`{"excludes":["brand"]}`), product, `{"id":1,"price":12.5}`, "variants?"},
		"a prefix is no parent":    {filtered(`{"excludes":["a"]}`), `{"a":1,"ab":2}`, `{}`, "ab?"},
	} {
		var paths []string
		for _, field := range c.storage.Fields([]byte(c.wanted), []byte(c.stored)) {
			if field.Absent {
				field.Path += "?"
			}
			paths = append(paths, field.Path)
		}
		assert.Equal(t, c.want, strings.Join(paths, " "), name)
	}
}
