package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer/internal/engine"
)

func TestEachNameHasAFormOutsideTheBuiltInTemplates(t *testing.T) {
	t.Parallel()
	builtIn := []string{"logs-*-*", "metrics-*-*", "synthetics-*-*", "traces-apm*"}
	for name, form := range map[string]int{"products": 0, "shop_logs": 0, "logs": 1, "metrics-app": 2, "logs-shop_7": 2, "logs-app-prod": 3, "traces-apm": 3} {
		names := NewIndexNames(name)
		for _, refused := range names[:form] {
			assert.True(t, engine.MatchesAny(builtIn, refused), refused)
		}
		chosen := names[form]
		assert.False(t, engine.MatchesAny(builtIn, chosen) || engine.MatchesAny(builtIn, WriteAlias(chosen)), chosen)
		assert.True(t, IsIndexNameOf(name, chosen) && engine.MatchesAny([]string{NamePattern(name, chosen)}, chosen), chosen)
		assert.False(t, IsIndexNameOf("tailrace-"+name, chosen), chosen)
		assert.Len(t, NamesAfter(name, chosen), len(names)-form-1)
	}
	assert.Negative(t, CompareAges("tailrace-logs-20260301.120000000", "logs-20260301-120000001"))
}
