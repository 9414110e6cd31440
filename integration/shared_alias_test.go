package integration

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func TestTwoServersShareAnAlias(t *testing.T) {
	t.Parallel()
	const rows = 300
	east, eastIndex := counters(t, servers.MySQL(t), rows)
	west, westIndex := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{}), rows)
	search := east.Search
	all := search.NewIndexName(t)
	requireHolders := func(alias string, want ...string) {
		t.Helper()
		require.ElementsMatch(t, want, strings.Fields(east.RealIndex(alias)), alias)
	}
	listForEast := func(aliases ...string) { east.Set("indexes."+eastIndex+".aliases", aliases) }
	listForEast(all, all+"_east")
	west.Set("indexes."+westIndex+".aliases", []string{all})
	east.Set("source.copy_rate", rows) // so that a replacement is unfinished for a while
	front := east.ProxyTarget()
	startEqual(east)
	startEqual(west)
	requireHolders(all, east.RealIndex(eastIndex), west.RealIndex(westIndex))

	stopSearches := countThroughout(t, east, all, harness.MatchAll, 2*rows, 2*rows)
	// As after a crash, the aliases have moved and the stored state does not say so. They must not return to the old index.
	front.Inject(func(r *proxy.Request) proxy.Fault { return proxy.Fault{LoseReply: r.URL.Path == "/_aliases"} })
	for p, index := range map[*harness.Pipeline]string{east: eastIndex, west: westIndex} {
		first := p.RealIndex(index)
		p.Database.Exec(t, "UPDATE t SET n = n + 1")
		p.Do("reindex", index)
		require.NotEqual(t, first, p.RealIndex(index))
		requireHolders(all, east.RealIndex(eastIndex), west.RealIndex(westIndex))
	}
	require.Equal(t, 1, front.Faults())
	front.Inject(nil)
	west.Do("reindex", westIndex, "--rollback")
	west.Do("reindex", westIndex, "--prune")

	// Tailrace removes only what it has added, also after a reindex and without its data directory.
	live := east.RealIndex(eastIndex)
	search.Do(t, http.MethodPut, "/"+live+"/_alias/"+all+"_mine", "")
	listForEast(all, all+"_east", all+"_mine", all+"_new")
	planned, _ := planOf(t, east)
	require.Equal(t, "settings: it gets the alias "+all+"_new", planned.Indexes[0].Action+": "+planned.Indexes[0].Reason)
	reload(east)
	east.Wait()
	requireHolders(all+"_new", live)
	east.Kill()
	require.NoError(t, os.RemoveAll(east.DataDir()))
	listForEast(all)
	startEqual(east)
	requireHolders(all + "_east")
	requireHolders(all + "_new")
	requireHolders(all+"_mine", live)
	requireHolders(eastIndex, live)
	stopSearches()

	search.Do(t, http.MethodDelete, "/"+live+"/_alias/"+all, "")
	east.Eventually("the alias is back", func() bool { return slices.Contains(strings.Fields(east.RealIndex(all)), live) })

	// A name that is taken is reported, and the index is still written.
	taken := all + "_taken"
	search.Do(t, http.MethodPut, "/"+taken, "")
	listForEast(all, taken, westIndex)
	planned, _ = planOf(t, east)
	require.True(t, planned.Indexes[0].Problem)
	east.Stop()
	east.Start()
	harness.Mentions(t, east.AwaitState("stalled").Text, "because an index has that name", "keeps that name for the index")
	harness.Mentions(t, runCheck(t, east).only(t, "problem").Text, "because an index has that name")
	east.Database.Exec(t, "DELETE FROM t WHERE id = 1")
	east.Eventually("the delete is searchable", func() bool { return east.Count(all, harness.MatchAll) == 2*rows-1 })
	requireHolders(westIndex, west.RealIndex(westIndex))
	west.RequireEqual()

	fresh, index := counters(t, servers.MySQL(t), 1)
	fresh.Set("indexes."+index+".aliases", []string{taken})
	fresh.Refused("cannot have the alias", "because an index has that name")
}
