package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func checkOffline(t *testing.T, path string) (status int, output string) {
	t.Helper()
	status, stdout, stderr := runWithProbe(t, nil, "check", "--offline", "--config", path)
	return status, stdout + stderr
}

func TestOfflineCheckPassesTheExamples(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../docs/examples/*/tailrace.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, "../../integration/demo/tailrace.yaml") {
		status, output := checkOffline(t, path)
		assert.Equal(t, exitOK, status, output)
		assert.Contains(t, output, "Problems: 0. Warnings: 0.", path)
	}
}

func TestOfflineCheckNeedsNoSecretAndFindsMistakes(t *testing.T) {
	t.Parallel()
	const file = `source: {url: "${NO_SUCH_URL}", password_file: absent, copy_rate: "${NO_SUCH_RATE}", tls: {ca: absent, cert: absent, key: absent}}
target: {url: "https://u:${NO_SUCH_PASSWORD}@search.invalid"}
token_file: absent
seal_secret: ${NO_SUCH_SEAL}
alerts: {webhook: "${NO_SUCH_HOOK}"}
prefix: ${NO_SUCH_PREFIX}
indexes:
  rated:
    id: [id]
    sql: SELECT id, title FROM products
  products:
    table: ${NO_SUCH_DATABASE}.products
    where: price > 0
    fields: {cheap: price < 10}
    embed:
      stars: {table: reviews, join: reviews.product_id = products.id, aggregate: AVG(stars)}
      last:
        table: reviews
        order: at DESC
        embed: {by: {table: users, where: active = 1}}
`
	for _, c := range []struct {
		from, to string
		status   int
		words    string
	}{
		{"", "", exitOK, "Problems: 0. Warnings: 0."},
		{"price > 0", "tenant = ${NO_SUCH_TENANT}", exitOK, "Problems: 0. Warnings: 0."},
		{"price > 0", "price ${NO_SUCH_OPERATOR} 0", exitOK, "Problems: 0. Warnings: 1."},
		{"https://u", "htps://u", exitUsage, "t.yaml:2: target.url must start with"},
		{"where: price", "were: price", exitUsage, `t.yaml:13: unknown key "were"`},
		{"title FROM", "title FORM", exitFailure, "t.yaml:10: sql cannot be used"},
		{"SELECT id, title", "DELETE", exitFailure, "it is not a SELECT"},
		{"price > 0", "price >", exitFailure, "t.yaml:13: the where"},
		{"price > 0", "sold < NOW()", exitFailure, "NOW"},
		{"price < 10", "price < < 10", exitFailure, `t.yaml:14: the field "cheap"`},
		{"= products.id", "= AND", exitFailure, "t.yaml:16: the join"},
		{"AVG(stars)", "stars", exitFailure, "no aggregate function"},
		{"at DESC", "at DOWN", exitFailure, "t.yaml:19: the order"},
		{"active = 1", "active IS", exitFailure, `t.yaml:20: the where of "by"`},
	} {
		path := filepath.Join(t.TempDir(), "t.yaml")
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(file, c.from, c.to, 1)), 0o600))
		status, output := checkOffline(t, path)
		assert.Equal(t, c.status, status, output)
		assert.Contains(t, output, c.words)
	}
}
