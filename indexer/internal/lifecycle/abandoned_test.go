package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/ownership"
)

func TestAnIndexThatAnotherPipelineHasStampedKeepsItsAliases(t *testing.T) {
	t.Parallel()
	stamped := meta.Meta{Format: meta.Format, Aliases: []string{"all"}, Owner: &ownership.Stamp{Pipeline: "east"}}
	found := &engine.Index{Mappings: engine.Object{"_meta": engine.Object{meta.Key: stamped}}}
	assert.Equal(t, []string{"all"}, aliasesAddedBy("east", found))
	assert.Empty(t, aliasesAddedBy("west", found))
	assert.Empty(t, aliasesAddedBy("east", nil), "the index has been deleted")
}
