package config

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPrintedRuleReadsBackAsItself(t *testing.T) {
	t.Parallel()
	awkward := parse(t, sourceLine+targetLine+`indexes:
  a: {table: "other.`+"`a.b`"+`", where: "n = '$${x}' AND m = '😀'", fields: {name: "1", "null": "'a: b'"}, adopt: true}
  b: {id: [id], sql: "SELECT id\nFROM t", settings: {max: 18446744073709551615, text: "7", list: [{a: null}]}}
  d: {table: "shop_*.t", origin: {database: tenant}, routing: tenant, aliases: [all], embed: {e: {table: e, join: e.id = t.e_id}}}
  c: {table: c, embed: {name: {table: d, many: true, limit: 3, embed: {table: {table: e}}}}}`)
	for _, rule := range append(parse(t, sample(t), "PW=pw", "KEY=k").Indexes, awkward.Indexes...) {
		text, err := rule.YAML()
		require.NoError(t, err)
		file := sourceLine + targetLine + "indexes:\n  " + rule.Name + ":\n    " + strings.ReplaceAll(text, "\n", "\n    ")
		again := parse(t, file).Indexes[0]
		want, err := json.Marshal(rule)
		require.NoError(t, err)
		got, err := json.Marshal(again)
		require.NoError(t, err)
		assert.Equal(t, string(want), string(got), text)
		assert.Equal(t, rule.Adopt, again.Adopt, text)
		assert.Equal(t, rule.Aliases, again.Aliases, text)
	}
}
