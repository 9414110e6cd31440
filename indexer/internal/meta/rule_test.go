package meta

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
)

func ruleWith(settings string) config.Index {
	rule := config.Index{Name: "p", Shape: config.Shape{Database: "shop", Table: "p"}}
	if settings != "" {
		rule.Settings = []byte(settings)
	}
	return rule
}

func TestCompareTellsDynamicSettingsFromStaticOnes(t *testing.T) {
	t.Parallel()
	const replicas, refresh = "index.number_of_replicas", "index.refresh_interval"
	index := &engine.Index{Settings: engine.Object{replicas: "2", refresh: "5s"}}
	for _, c := range []struct {
		made, now string
		outdated  bool
		changed   []string
	}{
		{`{"number_of_replicas":2}`, `{"number_of_replicas":2}`, false, nil},
		{``, `{"max_result_window":50000}`, false, []string{"index.max_result_window"}},
		{`{"number_of_replicas":2,"refresh_interval":"5s"}`, `{"number_of_replicas":0}`, false, []string{replicas, refresh}},
		{`{"number_of_replicas":"2"}`, ``, false, []string{replicas}},
		{`{"index":{"number_of_shards":3,"refresh_interval":"5s"}}`, `{"index":{"number_of_shards":3}}`, false, []string{refresh}},
		{`{"number_of_shards":3}`, `{"number_of_replicas":2,"number_of_shards":4}`, true, nil},
		{``, `{"analysis":{"analyzer":{"a":{"type":"simple"}}}}`, true, nil},
		{``, `{"default_pipeline":"enrich"}`, true, nil},
	} {
		var current Meta
		current.SetRule(ruleWith(c.made))
		for release, m := range map[string]Meta{"this release": current, "the last release": {IndexRule: catalog.IndexHash(ruleWith(c.made))}} {
			outdated, changed := m.Compare(ruleWith(c.now), index)
			assert.Equal(t, c.outdated, outdated, "%s: %+v", release, c)
			assert.ElementsMatch(t, c.changed, changed, "%s: %+v", release, c)
		}
	}

	made := ruleWith(`{"number_of_replicas":1}`)
	loading := Meta{IndexRule: catalog.IndexHash(made), Restore: map[string]string{replicas: "1", refresh: ""}}
	outdated, _ := loading.Compare(ruleWith(`{"number_of_replicas":3}`), index)
	assert.False(t, outdated, "a first load hides the index's own settings")
}

func TestNoteSettingsDoesNotMakeAnOutdatedIndexCurrent(t *testing.T) {
	t.Parallel()
	configured, tuned := ruleWith(`{"number_of_shards":2}`), ruleWith(`{"number_of_replicas":0,"number_of_shards":2}`)
	for made, want := range map[string]bool{`{"number_of_shards":2}`: false, `{"number_of_shards":1}`: true} {
		m := Meta{IndexRule: catalog.IndexHash(ruleWith(made))}
		m.NoteSettings(tuned, catalog.IndexHash(configured))
		outdated, changed := m.Compare(tuned, &engine.Index{})
		assert.Equal(t, want, outdated, made)
		assert.Empty(t, changed)
	}
}
