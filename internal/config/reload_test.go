package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDifferencesAreNamed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]struct{ all, restart string }{
		"# a comment\nx-mine: 1\n" + indexLine + targetLine + sourceLine:                {},
		minimal + "queue: {queues: 8}\nlisten: " + DefaultListen:                        {},
		minimal + "log: {level: debug}\nspot_check: false\nverify: {every: 1h}":         {all: "log.level spot_check verify"},
		sourceLine + targetLine + "indexes: {q: {table: p}}":                            {all: "indexes.p indexes.q"},
		sourceLine + targetLine + "indexes: {p: {table: p, adopt: true}}":               {all: "indexes.p"},
		sourceLine + targetLine + "indexes: {p: {table: p, aliases: [all]}}":            {all: "indexes.p"},
		"source: {url: 'mysql://u@db/shop', copy_rate: 5}\n" + targetLine + "tables: p": {all: "indexes.p prefix source.copy_rate tables"},
		minimal + "listen: ':1'\nqueue: {max_disk: 1GiB}\ntoken: t":                     {"listen queue.max_disk token", "listen queue.max_disk token"},
		"source: {url: 'mysql://u:new@db/shop'}\n" + targetLine + indexLine:             {"source.url", "source.url"},
	} {
		running, next := parse(t, minimal), parse(t, text)
		assert.Equal(t, want.all, strings.Join(Differences(running, next), " "), text)
		assert.Equal(t, want.restart, strings.Join(NeedRestart(running, next), " "), text)
	}
}

func TestLoadAgainReadsTheSameFileAndFlags(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file, token := filepath.Join(dir, "t.yaml"), filepath.Join(dir, "token")
	write(t, file, minimal+"token_file: token\n")
	write(t, token, "one")
	running, err := Load(commandLine(t, "--config", file, "--queues", "3"), env("TAILRACE_PREFIX=a_"))
	require.NoError(t, err)

	write(t, token, "two")
	write(t, file, sourceLine+targetLine+"token_file: token\nindexes: {p: {table: p}, q: {table: q}}")
	next, err := running.LoadAgain()
	require.NoError(t, err)
	assert.Equal(t, []string{"indexes.a_q"}, Differences(running, next))

	require.NoError(t, os.Remove(file))
	_, err = next.LoadAgain()
	require.ErrorAs(t, err, new(*Error))
}

func TestPipelineSurvivesItsJSON(t *testing.T) {
	t.Parallel()
	for _, text := range []string{sample(t), sourceLine + targetLine + "tables: [a, b]\nprefix: x_"} {
		whole := parse(t, text, "PW=pw", "KEY=k")
		encoded, err := json.Marshal(whole.Pipeline())
		require.NoError(t, err)
		var decoded Pipeline
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		assert.Empty(t, Differences(whole, whole.With(parse(t, minimal).Pipeline()).With(decoded)))
	}
}
