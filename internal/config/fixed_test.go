package config

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const withSecrets = `
source: {url: "mysql://u:${PW}@db/shop"}
target: {url: ["https://u:hunter2@a", "https://u:hunter2@b"]}
token: hunter2
seal_secret: hunter2-hunter2-hunter2-hunter2
alerts: {webhook: "https://chat/hunter2"}
queue: {name: a, max_disk: 1073741824, clusters: [{brokers: ["k:1"], sasl: {user: "$${u}", password: hunter2}}]}
indexes: {p: {table: p}}
`

func TestFixedSettingsAreComparedWithoutSecrets(t *testing.T) {
	t.Parallel()
	const password = "PW=a@hunter2:/"
	sent, err := json.Marshal(parse(t, withSecrets, password).Fixed())
	require.NoError(t, err)
	assert.NotContains(t, string(sent), "hunter2")
	var received Fixed
	require.NoError(t, json.Unmarshal(sent, &received))

	for _, c := range []struct {
		from, to string
		want     []string
	}{
		{"table: p", "table: q", nil},
		{"name: a", "name: a, flush: async", nil},
		{"name: a", "name: b", []string{"queue.name"}},
		{"@db/", "@other/", []string{"source.url"}},
		{"@b", "@c", []string{"target.url"}},
		{"k:1", "k:2", []string{"queue.clusters"}},
		{"token: hunter2", "listen: ':1'", []string{"listen", "token"}},
	} {
		next := parse(t, strings.Replace(withSecrets, c.from, c.to, 1), password)
		keys, err := received.NeedRestart(next)
		require.NoError(t, err)
		assert.ElementsMatch(t, c.want, keys, c.to)
		assert.ElementsMatch(t, NeedRestart(parse(t, withSecrets, password), next), keys, "a reload names the same")
	}
}
