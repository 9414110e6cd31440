package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
)

func TestDecideRuleChange(t *testing.T) {
	old := config.Index{Name: "products", Shape: config.Shape{Database: "shop", Table: "products"}}
	narrower, resharded := old, old
	narrower.Columns = []string{"id"}
	resharded.Settings = []byte(`{"number_of_shards":2}`)
	tuned := old
	tuned.Settings = []byte(`{"refresh_interval":"5s"}`)
	routed, shared := old, old
	routed.Routing, shared.Aliases = "tenant", []string{"all"}
	aliased := catalog.PhysicalIndex{Name: "products-1", Rule: old}
	adopted := catalog.PhysicalIndex{Name: "products", Rule: old}
	for name, c := range map[string]struct {
		entry    catalog.Entry
		rule     config.Index
		outdated bool
		want     ruleAction
	}{
		"the same rule":                {catalog.Entry{Live: aliased}, old, false, keepLive},
		"other columns":                {catalog.Entry{Live: aliased}, narrower, false, copyInPlace},
		"other settings":               {catalog.Entry{Live: aliased}, resharded, false, buildReplacement},
		"a dynamic setting":            {catalog.Entry{Live: aliased}, tuned, false, keepLive},
		"made under another rule":      {catalog.Entry{Live: aliased}, old, true, buildReplacement},
		"other settings, and no alias": {catalog.Entry{Live: adopted}, resharded, false, recordRule},
		"routing":                      {catalog.Entry{Live: aliased}, routed, false, buildReplacement},
		"routing, and no alias":        {catalog.Entry{Live: adopted}, routed, false, copyInPlace},
		"further aliases":              {catalog.Entry{Live: aliased}, shared, false, keepLive},
		"being built already":          {catalog.Entry{Live: aliased, Next: &catalog.PhysicalIndex{Rule: resharded}}, resharded, false, keepReplacement},
		"changed back":                 {catalog.Entry{Live: aliased, Next: &catalog.PhysicalIndex{Rule: resharded}}, old, false, keepLive},
	} {
		assert.Equal(t, c.want, decideRuleChange(&c.entry, c.rule, c.outdated), name)
	}
}

func TestTakeSettings(t *testing.T) {
	t.Parallel()
	with := func(settings string) config.Index { return config.Index{Name: "p", Settings: []byte(settings)} }
	old, tuned := with(`{"number_of_replicas":1}`), with(`{"refresh_interval":"5s"}`)
	both := []string{"index.number_of_replicas", "index.refresh_interval"}

	reindexing := &catalog.Entry{Live: catalog.PhysicalIndex{Rule: old}, Next: &catalog.PhysicalIndex{Rule: old}}
	takeSettings(reindexing, tuned)
	want := &catalog.SettingsChange{Names: both, From: catalog.IndexHash(old)}
	assert.Equal(t, []any{want, want}, []any{reindexing.Live.Unsent, reindexing.Next.Unsent})
	takeSettings(reindexing, old)
	assert.Equal(t, want, reindexing.Live.Unsent, "a change that is taken back may have been sent just before a crash")

	resharding := &catalog.Entry{Live: catalog.PhysicalIndex{Rule: with(`{"number_of_shards":2}`)}, Next: &catalog.PhysicalIndex{Rule: old}}
	takeSettings(resharding, tuned)
	assert.Equal(t, catalog.PhysicalIndex{Rule: with(`{"number_of_shards":2}`)}, resharding.Live, "an outdated index keeps its rule")

	rolledBack := &catalog.Entry{Retired: []catalog.PhysicalIndex{{Rule: old}}}
	layout, err := document.NewLayout(tuned)
	require.NoError(t, err)
	beginRollback(rolledBack, layout, time.Now())
	assert.Equal(t, want, rolledBack.Next.Unsent)
}

func TestDecideRepair(t *testing.T) {
	known := &engine.Index{Settings: engine.Object{"index.uuid": "a"}}
	restored := &engine.Index{Settings: engine.Object{"index.uuid": "b"}}
	ours, other := map[string]*engine.Index{"p-1": known}, map[string]*engine.Index{"p-2": restored}
	prepared := catalog.PhysicalIndex{Name: "p-1", Owned: true, Identity: "a"}
	planned := catalog.PhysicalIndex{Name: "p-1", Owned: true}
	yielded := catalog.PhysicalIndex{Name: "p-1", Owned: true, Identity: "a", OwnedElsewhere: "another source"}
	next := &catalog.PhysicalIndex{Name: "p-2", Owned: true}
	for name, c := range map[string]struct {
		entry catalog.Entry
		seen  observation
		want  repairAction
	}{
		"as we left it":                  {catalog.Entry{Live: prepared}, observation{found: known, behind: ours}, checkExisting},
		"without its alias":              {catalog.Entry{Live: prepared}, observation{found: known}, checkExisting},
		"deleted":                        {catalog.Entry{Live: prepared}, observation{}, replaceDeleted},
		"restored":                       {catalog.Entry{Live: prepared}, observation{found: restored, behind: ours}, copyAgain},
		"the alias was moved by hand":    {catalog.Entry{Live: prepared}, observation{found: known, behind: other}, followName},
		"the alias moved before a crash": {catalog.Entry{Live: prepared, Next: next}, observation{found: known, behind: other}, checkExisting},
		"not created yet":                {catalog.Entry{Live: planned}, observation{}, leaveAlone},
		"the name was taken first":       {catalog.Entry{Live: planned}, observation{behind: other}, replaceDeleted},
		"its owner may create it again":  {catalog.Entry{Live: yielded}, observation{}, leaveAlone},
		"its owner has not":              {catalog.Entry{Live: yielded}, observation{unusedFor: ownerGoesFirst}, replaceDeleted},
	} {
		assert.Equal(t, c.want, decideRepair(&c.entry, &c.entry.Live, c.seen), name)
	}
	building := &catalog.Entry{Live: prepared, Next: next}
	assert.Equal(t, leaveAlone, decideRepair(building, next, observation{behind: ours}), "a replacement is created beside the live index")
}
