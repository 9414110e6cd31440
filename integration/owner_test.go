package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// stagingOf returns a pipeline with production's configuration, but for a source of its own with ten rows.
func stagingOf(t *testing.T, production *harness.Pipeline, database *servers.Database) *harness.Pipeline {
	t.Helper()
	harness.CreateCounters(t, database, "t", 10)
	database.Exec(t, "UPDATE t SET note = 'staging'")
	staging := production.Twin()
	staging.Set("source.url", database.URL())
	staging.ReadFrom(database)
	return staging
}

func awaitRefusal(p *harness.Pipeline, owner *servers.Database) {
	p.Eventually("the status names the other source", func() bool {
		status := p.Status()
		return status.State == "stalled" && strings.Contains(status.Text, owner.Server.Addr) && strings.Contains(status.Text, "--take-over")
	})
}

func TestAnotherSourceCannotOverwriteAnIndex(t *testing.T) {
	t.Parallel()
	for name, other := range map[string]func(*testing.T, *servers.Database) *servers.Database{
		"server": func(t *testing.T, like *servers.Database) *servers.Database {
			database, err := servers.PrivateMySQL(t, servers.MySQLOptions{}).CreateDatabase(like.Name)
			require.NoError(t, err)
			return database
		},
		"database": func(t *testing.T, like *servers.Database) *servers.Database { return like.Server.NewDatabase(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			production, index := counters(t, servers.MySQL(t), 1000)
			withoutSpotChecks(production)
			startEqual(production)
			live := production.RealIndex(index)
			staging := stagingOf(t, production, other(t, production.Database))
			staging.Set("indexes."+index+".adopt", true)
			own := staging.AddIndex("{table: t}")

			checked := staging.Standalone("check")
			require.Equal(t, 1, checked.Code, checked.Output())
			harness.Mentions(t, checked.Output(), production.Database.Server.Addr, production.Database.Name, "--take-over")
			for round := range 2 { // its stored state gives it no claim after a restart
				staging.Start()
				awaitRefusal(staging, production.Database)
				changeCounters(t, staging.Database, round+1)
				staging.WaitFails()
				for _, command := range [][]string{{"resync"}, {"reindex"}, {"reindex", "--prune"}, {"verify", "--repair"}} {
					require.ErrorContains(t, staging.Try(append(command, index)...), "--take-over")
				}
				staging.Eventually("its other index goes on", func() bool { return staging.Count(own+"*", `{"term": {"id": -1}}`) == 1 })
				staging.Stop()
			}
			production.RequireEqual()
			require.Equal(t, live, strings.TrimSpace(string(production.Search.Do(t, http.MethodGet, "/_cat/indices/"+index+"-*?h=index&format=txt", ""))))

			staging.Start()
			staging.Do("resync", index, "--take-over")
			changeCounters(t, production.Database, 3)
			awaitRefusal(production, staging.Database)
			production.WaitFails()
			staging.Do("reindex", index)
			require.ErrorContains(t, production.Try("reindex", index, "--prune"), "--take-over")
			staging.RequireEqual()

			// It is handed back while the loser is stopped with changes in its queue.
			staging.Do("pause", "pull")
			changeCounters(t, staging.Database, 4)
			staging.WaitFails()
			staging.Stop()
			production.Do("resync", index, "--take-over")
			staging.Start()
			awaitRefusal(staging, production.Database)
			production.RequireEqual()
		})
	}
}

func TestAPrefixKeepsStagingApart(t *testing.T) {
	t.Parallel()
	production, index := counters(t, servers.MySQL(t), 100)
	startEqual(production)
	staging := stagingOf(t, production, production.Database.Server.NewDatabase(t))
	staging.Start("--prefix", index+"_staging_")
	staging.Wait()
	require.Equal(t, 10, staging.Count(index+"_staging_"+index, harness.MatchAll))
	production.RequireEqual()
}

func TestAnIndexStaysWithItsSourceThroughChanges(t *testing.T) {
	t.Parallel()
	primary, replica := servers.PrivateMySQL(t, servers.MySQLOptions{GTID: true}), servers.PrivateMySQL(t, servers.MySQLOptions{GTID: true})
	replica.ReplicateFrom(t, primary)
	p, _ := counters(t, primary, 100)
	withoutSpotChecks(p)
	startEqual(p)
	p.Stop()

	// A lost data directory and a new address at once.
	p = p.Twin()
	front := p.ProxySource()
	changeCounters(t, p.Database, 1)
	startEqual(p)

	// After a failover the index is the new server's, so a data directory may be lost there too.
	replica.AwaitReplica(t, primary)
	replica.Promote(t)
	front.Retarget(replica.Addr)
	promoted := *p.Database
	promoted.Server, promoted.DB = replica, replica.Open(promoted.Name)
	p.UseDatabase(&promoted)
	changeCounters(t, &promoted, 2)
	p.RequireEqual()
	p.Stop()
	changeCounters(t, &promoted, 3)
	startEqual(p.Twin())
}

func TestAnIndexWithoutAnOwnerGoesToASourceThatHasItsRows(t *testing.T) {
	t.Parallel()
	production, index := counters(t, servers.MySQL(t), 1000)
	startEqual(production)
	production.Stop()
	ceiling := time.Now().Add(2 * time.Hour).UnixMicro()
	production.Search.Do(t, http.MethodPut, "/"+index+"/_mapping", fmt.Sprintf(`{"_meta": {"tailrace": {"v": 1, "ceiling": %d, "owned": true}}}`, ceiling))

	staging := stagingOf(t, production, production.Database.Server.NewDatabase(t))
	harness.Mentions(t, staging.Standalone("check").Output(), "earlier release", "--take-over")
	staging.Start()
	staging.Eventually("the status says why it waits", func() bool { return strings.Contains(staging.Status().Text, "earlier release") })
	require.Equal(t, 1000, production.Count(index, `{"match": {"note": "row"}}`))

	changeCounters(t, production.Database, 1)
	startEqual(production.Twin())
	awaitRefusal(staging, production.Database)
}
