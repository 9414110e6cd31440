package drift

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHasFieldsAllowsOnlyForAddedTopLevelFields(t *testing.T) {
	const wanted = `{"price":12.50,"meta":{"a":null}}`
	for stored, has := range map[string]bool{
		wanted: true,
		`{"meta":{"a":null},"price":12.5,"vector":[1]}`: true,
		`{"price":12.51,"meta":{"a":null}}`:             false,
		`{"price":12.50,"meta":{"a":null,"b":1}}`:       false,
		`{"price":12.50,"meta":{}}`:                     false,
		`{"price":12.50}`:                               false,
		`{"price":12.50,"meta":{"a":null},"own":{}}`:    false,
		``: false,
	} {
		assert.Equal(t, has, Storage{Ingested: true}.HasFields([]byte(stored), []byte(wanted), "own"), stored)
	}
}

func TestHasFieldsAllowsOnlyForGeneratedFieldsWithoutAnIngestPipeline(t *testing.T) {
	stored, wanted := []byte(`{"a":1,"v":[1]}`), []byte(`{"a":1}`)
	assert.False(t, Storage{}.HasFields(stored, wanted, "own"))
	assert.True(t, storageWith(`{}`, false, "v").HasFields(stored, wanted, "own"))
}
