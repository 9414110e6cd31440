package lifecycle

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

func namesOf(indexes []catalog.PhysicalIndex) (names []string) {
	for _, p := range indexes {
		names = append(names, p.Name)
	}
	return names
}

func TestAliasMove(t *testing.T) {
	withAliases := func(names ...string) *engine.Index {
		index := &engine.Index{Aliases: map[string]json.RawMessage{}}
		for _, name := range names {
			index.Aliases[name] = json.RawMessage(`{}`)
		}
		return index
	}
	filtered := withAliases("p", catalog.WriteAlias("p-1"))
	filtered.Aliases["sale"] = json.RawMessage(`{"routing":"7"}`)
	for name, c := range map[string]struct {
		live     string
		behind   map[string]*engine.Index
		actions  string
		replaces bool
		retired  string
	}{
		"other aliases follow, but not the write alias": {"p-1", map[string]*engine.Index{"p-1": filtered}, `[
			{"add":{"index":"p-2","alias":"p"}}, {"remove":{"index":"p-1","alias":"p"}},
			{"add":{"index":"p-2","alias":"sale","routing":"7"}}, {"remove":{"index":"p-1","alias":"sale"}}]`, true, "p-1"},
		"an index has the name itself": {"p", map[string]*engine.Index{"p": withAliases("sale")}, `[
			{"remove_index":{"index":"p"}}, {"add":{"index":"p-2","alias":"p"}}, {"add":{"index":"p-2","alias":"sale"}}]`, true, "p-2-previous"},
		"the name stands for both": {"p-1", map[string]*engine.Index{"p-1": withAliases("p"), "p-2": withAliases("p")}, `[
			{"add":{"index":"p-2","alias":"p"}}, {"remove":{"index":"p-1","alias":"p"}}]`, true, "p-1"},
		"the name is free":     {"p-1", nil, `[{"add":{"index":"p-2","alias":"p"}}]`, false, "p-1"},
		"moved before a crash": {"p-1", map[string]*engine.Index{"p-2": withAliases("p")}, `null`, false, "p-1"},
	} {
		t.Run(name, func(t *testing.T) {
			e := &catalog.Entry{Live: catalog.PhysicalIndex{Name: c.live}, Next: &catalog.PhysicalIndex{Name: "p-2"}}
			move := planAliasMove(e, "p", c.behind)
			actions, err := json.Marshal(move.actions)
			require.NoError(t, err)
			assert.JSONEq(t, c.actions, string(actions))
			assert.Equal(t, c.replaces, move.replacesDocuments)

			promoteNext(e, "p", move)
			assert.Equal(t, []string{"p-2"}, namesOf(e.Active()))
			assert.Equal(t, []string{c.retired}, namesOf(e.Retired))
			assert.Equal(t, []string{c.live}, namesOf(e.Dropped))
		})
	}
}

func TestDecideRollback(t *testing.T) {
	retired := []catalog.PhysicalIndex{{Name: "p-1"}}
	needed := &catalog.PhysicalIndex{First: change.Request{Reason: "its rule has changed", Stale: true}}
	for name, c := range map[string]struct {
		entry   catalog.Entry
		want    rollbackAction
		refusal string
	}{
		"after a reindex":             {entry: catalog.Entry{Retired: retired}, want: restorePrevious},
		"during a reindex":            {entry: catalog.Entry{Retired: retired, Next: &catalog.PhysicalIndex{}}, want: abandonReindex},
		"during a rollback":           {entry: catalog.Entry{Next: &catalog.PhysicalIndex{Pinned: true}}, want: continueRollback},
		"during a needed replacement": {entry: catalog.Entry{Retired: retired, Next: needed}, refusal: "because its rule has changed"},
		"without a previous index":    {refusal: "no previous index of p"},
		"of another source's index":   {entry: catalog.Entry{Live: catalog.PhysicalIndex{OwnedElsewhere: "theirs"}, Retired: retired}, refusal: "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			action, err := decideRollback(&c.entry, "p")
			if c.refusal != "" {
				require.ErrorIs(t, err, ErrRefused)
				assert.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, action)
		})
	}
}

func TestRollbackPreparesTheNewestRetiredIndexAgain(t *testing.T) {
	layout, err := document.NewLayout(config.Index{Name: "p", Shape: config.Shape{Database: "shop", Table: "products"}})
	require.NoError(t, err)
	e := &catalog.Entry{Live: catalog.PhysicalIndex{Name: "p-3"}, Retired: []catalog.PhysicalIndex{{Name: "p-1"}, {Name: "p-2", Identity: "a"}}}
	beginRollback(e, layout, time.Now())
	assert.Equal(t, []string{"p-3", "p-2"}, namesOf(e.Active()))
	assert.Equal(t, []string{"p-1"}, namesOf(e.Retired))
	assert.Empty(t, e.Next.Identity)
	assert.True(t, e.Next.First.AllowDeletes, "rows that were deleted since it was retired must leave it")

	e.AbandonNext("it has failed")
	assert.Equal(t, []string{"p-1", "p-2"}, namesOf(e.Retired), "a rollback that is given up keeps its index")
}

func TestAJobIsToldOfTheCopyThatItsOwnIndexNeeds(t *testing.T) {
	x, p := &Index{}, &catalog.PhysicalIndex{Name: "p-1"} // without a source, so a call of it would panic
	job, request := callingJob{sink: "p-1"}, change.Request{Reason: "restored", Overwritten: true}

	var needed *change.JobNeededError
	require.ErrorAs(t, x.recopy(t.Context(), job, p, request), &needed)
	assert.Equal(t, change.Request{Reason: "restored", Overwritten: true, Stale: true}, needed.Request)

	job.scheduled = append(job.scheduled, needed.Request)
	require.NoError(t, x.recopy(t.Context(), job, p, request))
	require.ErrorAs(t, x.recopy(t.Context(), job, p, change.Request{Reason: "another cause"}), &needed)
}
