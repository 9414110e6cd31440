package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
	"tailrace/internal/stored"
)

func TestOnlyACompiledRuleNeedsTheSecondFormat(t *testing.T) {
	e := new(Entry)
	assert.Contains(t, string(stored.Encode(e)), `{"v":1,`)

	e.Next = &PhysicalIndex{Rule: config.Index{SQL: "SELECT id FROM t", Compiled: new(config.Compiled)}}
	encoded := string(stored.Encode(e))
	assert.Contains(t, encoded, `{"v":2,`)
	decoded, err := stored.Decode[*Entry]("index/t", []byte(encoded))
	require.NoError(t, err)
	assert.Equal(t, e, decoded)

	_, err = stored.Decode[*Entry]("index/t", []byte(strings.Replace(encoded, `"v":2`, `"v":99`, 1)))
	assert.ErrorContains(t, err, `"index/t" has format 99 and this Tailrace reads up to`)
}

func TestARoutedIndexNeedsTheThirdFormat(t *testing.T) {
	for _, p := range []PhysicalIndex{{Rule: config.Index{Routing: "tenant"}}, {WasRouted: true}} {
		assert.Contains(t, string(stored.Encode(&Entry{Live: p})), `{"v":3,`)
		assert.Contains(t, string(stored.Encode(&Entry{Retired: []PhysicalIndex{p}})), `{"v":3,`)
	}
}
