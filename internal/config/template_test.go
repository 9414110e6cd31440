package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/schema"
)

func TestATemplateGivesEachDatabaseItsRule(t *testing.T) {
	t.Parallel()
	template := parse(t, sourceLine+targetLine+`indexes: {p_{database}: {table: shop_*.p, aliases: [all, {database}_p],
  where: "id IN (SELECT id FROM shop_*.q)", embed: {own: {table: b}, shared: {table: common.c}}}}`).Indexes[0]
	rule := template.For("shop_A")
	assert.Equal(t, "p_shop_a", rule.Name)
	assert.Equal(t, []string{"all", "shop_a_p"}, rule.Aliases)
	assert.Equal(t, "id IN (SELECT id FROM `shop_A=*`.q)", rule.Where)
	assert.Equal(t, []string{"shop_A=*", "common"}, []string{rule.Embeds[0].Database, rule.Embeds[1].Database})
	assert.Equal(t, "shop_*", template.Embeds[0].Database)
	root := schema.Name{Database: rule.Database, Table: rule.Table}
	assert.True(t, root.MatchesDatabase("shop_A"))
	assert.False(t, root.MatchesDatabase("shop_A2"))

	for rule, want := range map[string]string{
		"p_{database}: {table: p}":                      "needs a pattern of databases",
		"p: {table: shop_*.p, aliases: [x_{database}]}": "only if the name of its index",
	} {
		_, err := Parse("t.yaml", []byte(sourceLine+targetLine+"indexes: {"+rule+"}"), env())
		require.ErrorContains(t, err, want)
	}
}
