package catalog

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/document"
	"tailrace/internal/config"
	"tailrace/internal/stored/storedtest"
)

// The expectations in this file are what release 51aad2c stores. Do not edit them to make a test pass: if one of
// these names or hashes changes, an upgrade copies the index again.

type releasedNames struct {
	topic, group string
	// The hashes of what decides a document, of what needs a new index, and of the whole rule.
	documentRule, indexRule, wholeRule string
}

// releasedNamesOf has an entry for each rule in testdata/released-rules.yaml.
var releasedNamesOf = map[string]releasedNames{
	"flat":           {"shop.products", "tailrace.index.flat-20261201-093000123.9af9bf9c", "d003dbc7", "7528d484", "e04ac14f"},
	"shaped":         {"shop.products", "tailrace.index.shaped-20261201-093000123.9af9bf9c", "43bfd22f", "6e81aeef", "17a8b473"},
	"excluded":       {"shop.products", "tailrace.index.excluded-20261201-093000123.9af9bf9c", "e6df0b38", "7528d484", "71c40a8a"},
	"by_id":          {"shop.products.by-sku-532fa0e6", "tailrace.index.by_id-20261201-093000123.d2412c64", "1cfdf0bf", "96d0615d", "529c5fd3"},
	"by_two":         {"shop.products.by-shop_id-sku-d79c47cb-8928daa0", "tailrace.index.by_two-20261201-093000123.f21c5782", "fa27f158", "ce1738cc", "d3acbea2"},
	"simple_where":   {"shop.products.where-26b03db7", "tailrace.index.simple_where-20261201-093000123.aa0009ca", "e0926c4d", "7528d484", "ab3f52cb"},
	"where_and_id":   {"shop.products.where-30244d04", "tailrace.index.where_and_id-20261201-093000123.6c74f7a1", "88dd9ac9", "96d0615d", "fb17a834"},
	"text_where":     {"shop.products.text_where-4768f850", "tailrace.index.text_where-20261201-093000123.3191d4bf", "c424347c", "7528d484", "11415366"},
	"fields":         {"shop.products.fields-55d7e876", "tailrace.index.fields-20261201-093000123.5fecdf24", "6895ff67", "7528d484", "216003de"},
	"pattern":        {"shop.orders__-b0a6e8f2", "tailrace.index.pattern-20261201-093000123.ec0f93de", "ad198b2f", "029c25a0", "3019a320"},
	"pattern_embed":  {"shop.orders__-b0a6e8f2.pattern_embed-19bcd6d8", "tailrace.index.pattern_embed-20261201-093000123.52728d8f", "07b62f13", "80240693", "d004a98f"},
	"other_database": {"my_shop-85e4b9f8.gr__e_2-39051d4e", "tailrace.index.other_database-20261201-093000123.29278815", "27d35439", "cba52484", "b36f8471"},
	"long_name":      {"shop.a_table_whose_name_has_all_of_the_sixty_four_characters_allowed_.by-first_part_of_a_long_key_name-second_part_of_a_long_key-af3531bb-c8886174", "tailrace.index.long_name-20261201-093000123.5da8650c", "b16b3c4d", "141b8082", "99c6801d"},
	"embed.v2":       {"shop.products.embed_v2-d0a67385-1b0295fc", "tailrace.index.embed_v2-20261201-093000123-e3593cb0.32f08128", "be90cd05", "7528d484", "6aee8cdf"},
	"nested":         {"shop.products.nested-51650254", "tailrace.index.nested-20261201-093000123.d590e8fb", "467a42b3", "7528d484", "915b2734"},
	"self_join":      {"shop.categories.self_join-56dc0ec9", "tailrace.index.self_join-20261201-093000123.154d625d", "77ca9fbc", "f508c025", "b2f55107"},
	"filtered_join":  {"shop.wp_posts.filtered_join-dbafa4a2", "tailrace.index.filtered_join-20261201-093000123.be52b8c5", "b2fbaa27", "2e55e858", "e6de89df"},
	"through":        {"shop.posts.through-a9e56929", "tailrace.index.through-20261201-093000123.7ef765cc", "d6a90f67", "b76e88d9", "6ac1dc3e"},
}

func TestRulesKeepTheirReleasedNames(t *testing.T) {
	const file = "testdata/released-rules.yaml"
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	settings, err := config.Parse(file, text, func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	require.Len(t, settings.Indexes, len(releasedNamesOf))
	for _, rule := range settings.Indexes {
		t.Run(rule.Name, func(t *testing.T) {
			layout, err := document.NewLayout(rule)
			require.NoError(t, err)
			index := PhysicalIndex{Name: rule.Name + "-20261201-093000123"}
			index.SetRule(layout)
			names := releasedNames{index.Topic, index.Group, DocumentHash(rule), IndexHash(rule), document.Fingerprint(rule)}
			assert.Equal(t, releasedNamesOf[rule.Name], names)
		})
	}
}

func TestReleasedIndexAndAliasNames(t *testing.T) {
	assert.Regexp(t, `^products-20\d{6}-\d{9}$`, NewIndexName("products"))
	assert.True(t, IsIndexNameOf("products", "products-20261201-093000123"))
	assert.Equal(t, "products-20261201-093000123-write", WriteAlias("products-20261201-093000123"))
	assert.Equal(t, []string{"_tailrace", "_tailrace.parents", "_tailrace.key"}, []string{document.OwnField, document.ParentsField, document.KeyField})
}

func TestReleasedStateKeys(t *testing.T) {
	assert.Equal(t, "index/", EntryPrefix)
	assert.Equal(t, "parked/products-1/", ParkedIn(nil, "products-1").Prefix)
	assert.Equal(t, "(and more)", OverflowID)
	assert.Equal(t, "shape/products-1/", SchemaRevisionKey("products-1"))
	assert.Equal(t, "suspect/", SuspectPrefix)
	assert.Equal(t, "trouble/", WriterErrorPrefix)
}

func TestReleasedStateValues(t *testing.T) {
	text, err := os.ReadFile("testdata/released-entry.json")
	require.NoError(t, err)
	index := storedtest.RoundTrip[Entry](t, string(text))
	// A start compares the stored rule with the configured one by these hashes.
	assert.Equal(t, releasedNamesOf["nested"].documentRule, DocumentHash(index.Live.Rule))
	assert.Equal(t, releasedNamesOf["nested"].indexRule, IndexHash(index.Live.Rule))

	storedtest.RoundTrip[Parked](t, `{"v":1,"value":{"key":"7","reason":"failed to parse field [price]","version":1798171200000001,"at":"2026-12-01T09:30:00.000000123+13:45"}}`)
	storedtest.RoundTrip[Suspects](t, `{"v":1,"value":{"topic":"shop.products","keys":["7","a%3Ab:2"]}}`)
}
