package check

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// keylessCatalog has one table, which has no key.
type keylessCatalog struct{}

var keyless = schema.Name{Database: "shop", Table: "log"}

func (keylessCatalog) List(context.Context, string) ([]schema.Name, error) {
	return []schema.Name{keyless}, nil
}

func (keylessCatalog) Server() schema.Server { return schema.Server{} }

func (keylessCatalog) RequireDatabase(context.Context, string) error { return nil }

func (keylessCatalog) Describe(context.Context, schema.Name) ([]*schema.Table, error) {
	return []*schema.Table{{Name: keyless}}, nil
}

func TestCheckWarnsOfATableThatGetsNoIndex(t *testing.T) {
	rules, found := checkDiscovery(t.Context(), &config.Config{Discover: &config.Discover{}}, keylessCatalog{})
	assert.Empty(t, rules)
	require.Len(t, found, 1)
	assert.Equal(t, finding.Warning, found[0].Level)
	assert.Contains(t, found[0].Fix, "ALTER TABLE `shop`.`log` ADD COLUMN")
}

func TestPreviewSuggestsTheNearestIndex(t *testing.T) {
	_, err := Preview(t.Context(), &config.Config{Indexes: []config.Index{{Name: "products"}}}, "prodcts", "1")
	assert.ErrorContains(t, err, "products")
}
