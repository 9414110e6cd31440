package discovery

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

func table(name string, hasKey bool) *schema.Table {
	t := &schema.Table{Name: schema.Name{Database: "shop", Table: name}, Columns: []schema.Column{{Name: "id"}}}
	if hasKey {
		t.Indexes = []schema.Index{{Name: "PRIMARY", Columns: []string{"id"}, Primary: true, Unique: true}}
	}
	return t
}

func discovering(tables ...string) *config.Config {
	settings := &config.Config{Discover: &config.Discover{Prefix: "shop_", Tables: tables}}
	settings.Source.Database = "shop"
	return settings
}

type fakeCatalog []*schema.Table

func (c fakeCatalog) List(context.Context, string) (names []schema.Name, err error) {
	for _, table := range c {
		names = append(names, table.Name)
	}
	return names, nil
}

func (fakeCatalog) Server() schema.Server { return schema.Server{} }

func (c fakeCatalog) Describe(_ context.Context, name schema.Name) ([]*schema.Table, error) {
	return slices.DeleteFunc(slices.Clone(c), func(table *schema.Table) bool { return !name.Matches(table.Name) }), nil
}

func (fakeCatalog) RequireDatabase(context.Context, string) error { return nil }

func TestRulesAtStart(t *testing.T) {
	db := fakeCatalog{table("Orders", true), table("orders", true), table("log", false)}
	settings := discovering()
	dropped := ruleFor(settings, schema.Name{Database: "shop", Table: "dropped"})
	stored := func() ([]config.Index, error) { return []config.Index{dropped, {Name: "from_a_file"}}, nil }

	rules, err := RulesAtStart(t.Context(), settings, db, stored, zap.NewNop())
	require.NoError(t, err)
	require.Len(t, rules, 2)
	assert.Equal(t, "shop_orders", rules[0].Name)
	assert.Equal(t, "Orders", rules[0].Table)
	assert.Equal(t, dropped, rules[1], "the index of a dropped table must still be emptied")

	_, err = RulesAtStart(t.Context(), discovering("Orders", "orders"), db, stored, zap.NewNop())
	assert.ErrorContains(t, err, "another table has the same name in lower case")
}

func TestATableThatGainsAKeyNeedsAnIndex(t *testing.T) {
	db := fakeCatalog{table("log", false)}
	watcher := NewWatcher(discovering(), db, nil)
	require.NoError(t, watcher.RequireNoNewTable(t.Context()))
	db[0] = table("log", true)
	assert.ErrorIs(t, watcher.RequireNoNewTable(t.Context()), errNewTable)
}

func TestAwaitNewTable(t *testing.T) {
	for name, c := range map[string]struct {
		added *schema.Table
		want  error
	}{
		"a new table":       {table("new", true), nil},
		"one without a key": {table("new", false), context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				db := fakeCatalog{table("old", true), c.added}
				watcher := NewWatcher(discovering(), db, []config.Index{ruleFor(discovering(), db[0].Name)})
				assert.Equal(t, c.want, watcher.Await(ctx))
			})
		})
	}
}
