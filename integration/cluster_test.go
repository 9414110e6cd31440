package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// A clustered pipeline reads a table of counters from two members, through one address. The test writes to the first.
type clustered struct {
	*harness.Pipeline
	t             *testing.T
	first, second *servers.MySQLServer
	source        *proxy.TCP
	target        *proxy.Search
	// index is made from row images, and built by query.
	index, built string
	round        int
}

func newClustered(t *testing.T, first, second *servers.MySQLServer) *clustered {
	t.Helper()
	p, index := counters(t, first, 200)
	withoutSpotChecks(p)
	p.Database.Exec(t, "CREATE TABLE u (id INT PRIMARY KEY, n INT); INSERT INTO u VALUES (1, 0); CREATE TABLE gate (id INT PRIMARY KEY, n INT); INSERT INTO gate VALUES (1, 0)")
	built := p.Search.NewIndexName(t)
	p.Set("indexes."+built, map[string]any{"sql": "SELECT u.id, u.n + 0 AS n FROM u", "id": []string{"id"}})
	return &clustered{Pipeline: p, t: t, first: first, second: second, source: p.ProxySource(), target: p.ProxyTarget(), index: index, built: built}
}

// change changes a few rows of both indexes.
func (c *clustered) change() {
	c.t.Helper()
	c.round++
	c.Database.Exec(c.t, "UPDATE t SET n = n + 1 WHERE id BETWEEN 100 AND 102; UPDATE u SET n = n + 1")
}

func (c *clustered) requireEqual() {
	c.t.Helper()
	c.RequireEqual()
	require.Equal(c.t, 1, c.Count(c.built, fmt.Sprintf(`{"term": {"n": %d}}`, c.round)), "the built document")
	c.RequireForward(c.target, c.index)
	c.RequireForward(c.target, c.built)
}

// step runs an event and a change, and reports whether they had every table read again.
func (c *clustered) step(name string, event func()) (recopied bool) {
	c.t.Helper()
	c.t.Log(name)
	count := func() int {
		return strings.Count(c.WholeLog(), "copying every table again") + strings.Count(c.WholeLog(), "comparing every index")
	}
	before, writes := count(), len(c.target.Writes(c.index))
	event()
	c.change()
	c.requireEqual()
	require.Less(c.t, len(c.target.Writes(c.index))-writes, 30, "%s: documents written", name)
	return count() > before
}

func (c *clustered) stepWithoutCopy(name string, event func()) {
	c.t.Helper()
	require.False(c.t, c.step(name, event), "%s: every table was read again", name)
}

// switchWhileRunningAndStopped ends on the first member.
func (c *clustered) switchWhileRunningAndStopped() {
	c.stepWithoutCopy("a switch", func() { c.source.Retarget(c.second.Addr) })
	c.stepWithoutCopy("a switch while Tailrace is stopped", func() {
		c.Stop()
		c.change()
		c.source.Retarget(c.first.Addr)
		c.Start()
	})
}

// balance ends on the first member.
func (c *clustered) balance() {
	c.stepWithoutCopy("an address that leads to each member in turn", func() {
		c.source.Balance(c.first.Addr, c.second.Addr)
		c.source.Cut()
	})
	c.stepWithoutCopy("back to one member", func() { c.source.Retarget(c.first.Addr) })
}

// blockSecond keeps the second member from applying anything, while SELECT there still works.
func (c *clustered) blockSecond(statement string) (release func()) {
	c.t.Helper()
	blocker := c.second.Open(c.Database.Name) // its one idle connection holds the lock until it is closed
	c.t.Cleanup(func() { _ = blocker.Close() })
	_, err := blocker.Exec(statement)
	harness.Must(c.t, err)
	c.Database.Exec(c.t, "UPDATE gate SET n = n + 1")
	return func() { harness.Must(c.t, blocker.Close()) }
}

// lateMember follows the second member while that is blocked, and ends on the first.
func (c *clustered) lateMember(block func() (release func())) {
	c.stepWithoutCopy("to the second member", func() { c.source.Retarget(c.second.Addr) })
	c.stepWithoutCopy("a member that is late", func() {
		defer block()()
		c.change()
		requireLagOfBlockedCommit(c.t, c.Pipeline)
	})
	c.stepWithoutCopy("to the first member", func() { c.source.Retarget(c.first.Addr) })
}

// switchToLateMember ends on the second member.
func (c *clustered) switchToLateMember(block func() (release func())) {
	c.stepWithoutCopy("a switch to a member that lacks what is searchable", func() {
		defer block()()
		c.change()
		c.requireEqual()
		c.source.Retarget(c.second.Addr)
		for range 4 { // for longer than a replica is given to catch up
			c.WaitFails()
		}
		require.NotEqual(c.t, "ok", c.Status().State)
	})
}

// buildOnLateMember has an indexer run its queries on the second member, while the stream follows the first.
func (c *clustered) buildOnLateMember(block func() (release func())) {
	c.Stop()
	c.source.Retarget(c.first.Addr)
	c.Start("--role", "source")
	c.Env = []string{"TAILRACE_SOURCE=" + c.Database.URLAt(c.second.Addr)}
	indexer := c.StartIndexer()
	c.Env = nil
	c.requireEqual()
	c.stepWithoutCopy("queries on a member that is behind the stream", func() {
		defer block()()
		c.change()
		c.WaitFails()
	})
	indexer.Stop()
	c.Stop()
	c.Start()
}

// loseDataDirectory leaves only the index to tell who owns it.
func (c *clustered) loseDataDirectory(member *servers.MySQLServer) {
	c.step("a lost data directory and a switch at once", func() {
		c.Stop()
		harness.Must(c.t, os.RemoveAll(c.DataDir()))
		c.source.Retarget(member.Addr)
		c.Start()
	})
}

// onlyWith skips a test unless the tests' source is of one flavor. It also skips MySQL 5.7, which lacks the options and
// statements that start a group here.
func onlyWith(t *testing.T, flavor servers.Flavor) {
	t.Helper()
	server := servers.MySQL(t)
	if server.Flavor != flavor || !server.AtLeast(8, 0) {
		t.Skipf("this cluster is not made of %s", server.Version)
	}
}

func TestGroupReplication(t *testing.T) {
	t.Parallel()
	onlyWith(t, servers.FlavorMySQL)
	first, second := servers.PrivateMySQL(t, servers.GroupOptions()), servers.PrivateMySQL(t, servers.GroupOptions())
	servers.StartGroup(t, first, second)
	c := newClustered(t, first, second)
	second.AwaitReplica(t, first)
	block := func() func() { return c.blockSecond("LOCK TABLES gate READ") }

	// Without the grant a secondary is refused, and a primary only has a warning.
	c.source.Retarget(second.Addr)
	c.Refused("Group Replication", "performance_schema")
	c.source.Retarget(first.Addr)
	grants := runCheck(t, c.Pipeline).only(t, "warning").Fix
	c.Start()
	c.change()
	c.requireEqual()
	first.Exec(t, grants)
	c.requireEqual()

	c.switchWhileRunningAndStopped()
	c.balance()
	c.lateMember(block)
	c.buildOnLateMember(block)
	c.switchToLateMember(block)
	c.stepWithoutCopy("a member leaves, and only new connections reach another", func() {
		second.Exec(t, "STOP GROUP_REPLICATION")
		requireUnfit(t, c.Pipeline, "is OFFLINE", "START GROUP_REPLICATION")
		c.source.Balance(first.Addr)
	})
	c.stepWithoutCopy("the member joins again", func() {
		c.source.Retarget(second.Addr)
		requireUnfit(t, c.Pipeline, "is OFFLINE")
		second.Exec(t, "START GROUP_REPLICATION USER = 'root'")
	})
	c.stepWithoutCopy("both members take writes", func() {
		first.Exec(t, "SELECT group_replication_switch_to_multi_primary_mode()")
		second.Exec(t, "UPDATE "+c.Database.Name+".t SET n = n + 1 WHERE id = 150")
		first.AwaitReplica(t, second)
	})
	c.loseDataDirectory(first)

	second.Kill()
	c.Eventually("the lost quorum is noticed", func() bool { return strings.Contains(c.Status().Text, "cannot reach a majority") })
	c.WaitFails()
	first.Kill() // it could not drop the database
}

func onOneNode(t *testing.T, node *servers.MySQLServer, statements string) {
	t.Helper()
	node.Exec(t, "SET wsrep_on = OFF; "+statements+"; SET wsrep_on = ON")
}

func TestGalera(t *testing.T) {
	t.Parallel()
	onlyWith(t, servers.FlavorMariaDB)
	nodes := servers.StartGalera(t, 2, "--wsrep-gtid-mode=ON", "--wsrep-gtid-domain-id=7")
	first, second := nodes[0], nodes[1]
	c := newClustered(t, first, second)
	// Galera's applier breaks most locks. It waits for this one, and with wsrep_on off the node stays Synced.
	block := func() func() { return c.blockSecond("SET wsrep_on = OFF; FLUSH TABLES gate FOR EXPORT") }
	// The nodes get other files of the same names, and local transactions.
	onOneNode(t, first, "FLUSH BINARY LOGS; CREATE DATABASE local_1")
	onOneNode(t, second, "CREATE DATABASE local_2; DROP DATABASE local_2")
	c.Start()
	c.requireEqual()

	c.switchWhileRunningAndStopped()
	c.balance()
	c.lateMember(block)
	c.buildOnLateMember(block)
	c.switchToLateMember(block)
	for _, state := range []struct{ enter, leave, words string }{
		{"wsrep_desync = ON", "wsrep_desync = OFF", "Donor/Desynced"},
		{"wsrep_provider_options = 'gmcast.isolate=1'", "wsrep_provider_options = 'gmcast.isolate=0'", "cut off from the primary component"},
	} {
		c.stepWithoutCopy(state.enter, func() {
			second.Exec(t, "SET GLOBAL "+state.enter)
			c.change()
			requireUnfit(t, c.Pipeline, state.words, "Synced")
			second.Exec(t, "SET GLOBAL "+state.leave)
		})
	}
	stateTransfer := func() {
		second.Stop()
		second.LoseGaleraState(t)
		c.change()
		second.Start(t)
	}
	require.True(t, c.step("a state transfer", stateTransfer), "the node's binlog lacks a change")
	c.loseDataDirectory(first)
}

func TestGaleraWithoutSharedGTIDs(t *testing.T) {
	t.Parallel()
	onlyWith(t, servers.FlavorMariaDB)
	nodes := servers.StartGalera(t, 2, "--gtid-domain-id=0")
	c := newClustered(t, nodes[0], nodes[1])
	harness.Mentions(t, fmt.Sprint(runCheck(t, c.Pipeline)), "wsrep_gtid_mode = ON")
	onOneNode(t, c.first, "CREATE DATABASE local_1") // its numbers are now one ahead
	c.Start()
	c.requireEqual()
	require.True(t, c.step("a switch to a node on which the same GTID is a later transaction", func() {
		c.Stop()
		c.Database.Exec(t, "DELETE FROM t WHERE id = 1")
		c.source.Retarget(c.second.Addr)
		c.Start()
	}))
	c.stepWithoutCopy("a new connection to the same node", c.source.Cut)

	c.Stop()
	c.second.RestartWith(t, "--log-slave-updates=OFF")
	requireRefused(t, c.Pipeline, "a Galera node with log_slave_updates OFF")
}

func TestMariaDBThatIsSilentWhileItSkips(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{Source: "mariadb-10.11"}), 10)
	source := p.ProxySource()
	source.HoldNextDump()
	p.Start()
	p.Eventually("the binlog is asked for", func() bool { return source.Dumps() == 1 })
	const longerThanTheLimit = 13 * time.Second
	time.Sleep(longerThanTheLimit)
	source.Up()
	p.RequireEqual()
	require.Equal(t, 1, source.Dumps(), "Tailrace hung up on a server that was working for it")

	source.SilenceDumps()
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
	require.Equal(t, 2, source.Dumps())
}
