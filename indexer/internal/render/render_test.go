package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

func TestRowsOfAFlatRuleNeedNoQuery(t *testing.T) {
	layout, err := document.NewLayout(config.Index{Name: "i", Shape: config.Shape{Database: "shop", Table: "products", Exclude: []string{"cost"}}})
	require.NoError(t, err)
	rows := []change.Row{{Key: "1", JSON: []byte(`{"id":1,"cost":3,"sold":1}`)}, {Key: "2"}}
	var got []document.Built
	err = New(nil, nil, "i-1", layout).RenderRows(t.Context(), layout, rows, document.Forms{Booleans: []string{"sold"}}, func(keys []string, built []document.Built) error {
		assert.Equal(t, []string{"1", "2"}, keys)
		got = built
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []document.Built{{Document: []byte(`{"id":1,"sold":true}`)}, {}}, got)
}
