package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// eachFlavor runs a test on MySQL and on MariaDB, whose replicas have other defaults and need other grants.
func eachFlavor(t *testing.T, test func(t *testing.T, options servers.MySQLOptions)) {
	t.Helper()
	mysql := "mysql-8.4"
	if servers.MySQL(t).IsMySQL57() { // its replicas take other statements
		mysql = "mysql-5.7"
	}
	for _, source := range []string{mysql, "mariadb-10.11"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			test(t, servers.MySQLOptions{Source: source, GTID: true})
		})
	}
}

// A replicated pipeline reads a table of counters from a replica. It is compared with the primary, which is p.Database.
type replicated struct {
	*harness.Pipeline
	t                *testing.T
	primary, replica *servers.MySQLServer
}

func newReplicated(t *testing.T, primary, replica *servers.MySQLServer) *replicated {
	t.Helper()
	p, _ := counters(t, primary, 20)
	withoutSpotChecks(p)
	p.Set("source.url", p.Database.URLAt(replica.Addr))
	replica.AwaitReplica(t, primary)
	return &replicated{Pipeline: p, t: t, primary: primary, replica: replica}
}

// requireEqualOnceApplied does not rely on Tailrace to know the replica's delay.
func (r *replicated) requireEqualOnceApplied() {
	r.t.Helper()
	r.replica.AwaitReplica(r.t, r.primary)
	r.RequireEqual()
}

// promote makes the replica the server that the test writes to and compares with.
func (r *replicated) promote() {
	promoted := *r.Database
	promoted.Server, promoted.DB = r.replica, r.replica.Open(promoted.Name)
	r.t.Cleanup(func() { _ = promoted.DB.Close() })
	r.UseDatabase(&promoted)
}

// settingsAreRead is the age from which Tailrace reads the server's variables again before it lets wait succeed.
const settingsAreRead = time.Second

// requireUnfit checks that a running Tailrace gives a cause and a fix, and that wait fails.
func requireUnfit(t *testing.T, p *harness.Pipeline, cause string, words ...string) {
	t.Helper()
	p.WaitFails()
	var status harness.Status
	p.Eventually("the status says "+cause, func() bool {
		status = p.Status()
		return strings.Contains(status.Text, cause)
	})
	if status.State == "ok" {
		t.Fatalf("the state is ok: %s", status.Text)
	}
	harness.Mentions(t, status.Text, words...)
}

// requireRefused checks that check and run both refuse, in the same words.
func requireRefused(t *testing.T, p *harness.Pipeline, words ...string) {
	t.Helper()
	harness.Mentions(t, fmt.Sprint(runCheck(t, p).only(t, "problem")), words...)
	p.Refused(words...)
}

func TestReplicaThatDoesNotLogWhatItApplies(t *testing.T) {
	t.Parallel()
	eachFlavor(t, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		const logging, unlogged = "--log-slave-updates=ON", "--log-slave-updates=OFF"
		primary, replica := servers.PrivateMySQL(t, options), servers.PrivateMySQL(t, options)
		replica.ReplicateFrom(t, primary)
		r := newReplicated(t, primary, replica)
		startEqual(r.Pipeline)

		// Tailrace sees the setup fail, and is stopped before it is repaired.
		replica.RestartWith(t, unlogged)
		changeCounters(t, r.Database, 1)
		replica.AwaitReplica(t, primary)
		requireUnfit(t, r.Pipeline, "_updates OFF", "_updates = ON")
		r.Stop()
		replica.RestartWith(t, logging)
		startEqual(r.Pipeline)
		r.Stop()

		// Tailrace only ever refuses to start.
		replica.RestartWith(t, unlogged)
		changeCounters(t, r.Database, 2)
		replica.AwaitReplica(t, primary)
		requireRefused(t, r.Pipeline, "is a replica with log_", "_updates = ON")
		replica.RestartWith(t, logging)
		startEqual(r.Pipeline)
	})
}

func TestSetupThatChangesWhileConnected(t *testing.T) {
	t.Parallel()
	eachFlavor(t, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		primary := servers.PrivateMySQL(t, options)
		options.Flags = []string{"--log-slave-updates=OFF"}
		replica := servers.PrivateMySQL(t, options)
		written := primary.NewDatabase(t)
		harness.CreateCounters(t, written, "t", 20)
		replica.ReplicateFrom(t, primary)
		letSeeReplicaDelay(t, written)
		replica.AwaitReplica(t, primary)
		replica.Promote(t)
		p := harness.New(t, written)
		withoutSpotChecks(p)
		p.AddIndex("{table: t}")
		p.Set("source.url", written.URLAt(replica.Addr))
		startEqual(p)

		replica.ReplicateFrom(t, primary)
		changeCounters(t, written, 1)
		replica.AwaitReplica(t, primary)
		requireUnfit(t, p, "_updates OFF")
		replica.Promote(t)
		p.RequireEqual()

		replica.Exec(t, "SET GLOBAL binlog_format = 'STATEMENT'")
		time.Sleep(settingsAreRead)
		requireUnfit(t, p, "binlog_format is STATEMENT", "'ROW'")
		replica.Exec(t, "SET GLOBAL binlog_format = 'ROW'")
		p.RequireEqual()
	})
}

func TestReplicaThatIsStoppedLateOrPromoted(t *testing.T) {
	t.Parallel()
	eachFlavor(t, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		primary, replica := servers.PrivateMySQL(t, options), servers.PrivateMySQL(t, options)
		replica.ReplicateFrom(t, primary)
		for _, test := range []struct {
			name string
			run  func(*replicated)
		}{
			{"stopped", stoppedReplica}, {"filtered", filteredReplica}, {"diverted", divertedReplica}, {"delayed", delayedReplica}, {"blocked", blockedReplica},
			{"waited for by GTID", replicaWaitedForByGTID}, {"repaired by hand", repairedReplica}, {"promoted", promotedReplica},
		} {
			t.Run(test.name, func(t *testing.T) {
				t.Cleanup(func() {
					replica.Exec(t, "SET GLOBAL read_only = OFF")
					replica.FilterReplication(t, "")
					replica.DelayReplication(t, 0)
				})
				test.run(newReplicated(t, primary, replica))
			})
		}
	})
}

// stoppedReplica has only the three documented grants, with which MariaDB does not show its replication.
func stoppedReplica(r *replicated) {
	startEqual(r.Pipeline)
	for i, stop := range []string{"STOP REPLICA SQL_THREAD", "STOP REPLICA IO_THREAD", "STOP REPLICA", "SET GLOBAL read_only = ON; STOP REPLICA SQL_THREAD"} {
		r.replica.Exec(r.t, "START REPLICA")
		r.requireEqualOnceApplied()
		r.replica.Exec(r.t, stop)
		changeCounters(r.t, r.Database, i+1)
		requireUnfit(r.t, r.Pipeline, "is a replica whose", r.replica.Spell("START REPLICA"))
	}
	r.Stop()
	requireRefused(r.t, r.Pipeline, "SQL thread is stopped", r.replica.Spell("START REPLICA"))
	r.replica.Exec(r.t, "START REPLICA")
	r.Start()
	r.requireEqualOnceApplied()
}

func filteredReplica(r *replicated) {
	r.replica.FilterReplication(r.t, r.Database.Name+".other%")
	startEqual(r.Pipeline)
	r.replica.FilterReplication(r.t, r.Database.Name+".t%")
	time.Sleep(settingsAreRead)
	requireUnfit(r.t, r.Pipeline, "replicate_wild_ignore_table leaves out")
	r.Stop()
	requireRefused(r.t, r.Pipeline, "replicate_wild_ignore_table leaves out "+r.Database.Name+".t")
}

// divertedReplica applies the primary's changes to another database.
func divertedReplica(r *replicated) {
	startEqual(r.Pipeline)
	r.replica.RewriteReplication(r.t, r.Database.Name, "elsewhere")
	defer r.replica.RewriteReplication(r.t, "", "")
	time.Sleep(settingsAreRead)
	requireUnfit(r.t, r.Pipeline, "replicate_rewrite_db leaves out")
	r.Stop()
	requireRefused(r.t, r.Pipeline, "replicate_rewrite_db leaves out "+r.Database.Name+".t")
}

// repairedReplica gets writes of its own while it is stopped, and is still not the primary.
func repairedReplica(r *replicated) {
	letSeeReplicaDelay(r.t, r.Database)
	r.replica.AwaitReplica(r.t, r.primary)
	startEqual(r.Pipeline)
	onReplica := func(statements string) {
		r.replica.Exec(r.t, strings.ReplaceAll(statements, "{t}", r.Database.Name+".t"))
	}
	r.replica.Exec(r.t, "STOP REPLICA")
	onReplica("INSERT INTO {t} VALUES (99, 0, 'replica')")
	r.Database.Exec(r.t, "INSERT INTO t VALUES (99, 0, 'primary')")
	requireUnfit(r.t, r.Pipeline, "is a replica whose", r.replica.Spell("START REPLICA"))

	r.replica.Exec(r.t, "START REPLICA")
	r.Eventually("the duplicate key stops the replica", func() bool { return strings.Contains(r.Status().Text, "SQL thread is stopped") })
	r.replica.Exec(r.t, "STOP REPLICA")
	onReplica("UPDATE {t} SET n = 1 WHERE id = 99; UPDATE {t} SET n = 2 WHERE id = 99; DELETE FROM {t} WHERE id = 99")
	requireUnfit(r.t, r.Pipeline, "is a replica whose", r.replica.Spell("START REPLICA"))
	r.replica.Exec(r.t, "START REPLICA")
	r.requireEqualOnceApplied()
}

func delayedReplica(r *replicated) {
	letSeeReplicaDelay(r.t, r.Database)
	r.replica.AwaitReplica(r.t, r.primary)
	r.replica.DelayReplication(r.t, 3*time.Second)
	startEqual(r.Pipeline)
	changeCounters(r.t, r.Database, 1)
	r.RequireEqual()
}

func blockedReplica(r *replicated) {
	letSeeReplicaDelay(r.t, r.Database)
	r.replica.AwaitReplica(r.t, r.primary)
	startEqual(r.Pipeline)
	blocker := r.replica.Open(r.Database.Name) // its one idle connection holds the lock until it is closed
	defer blocker.Close()
	_, err := blocker.Exec("LOCK TABLES t READ")
	harness.Must(r.t, err)
	changeCounters(r.t, r.Database, 1)
	requireLagOfBlockedCommit(r.t, r.Pipeline)
	harness.Must(r.t, blocker.Close())
	r.RequireEqual()
}

// requireLagOfBlockedCommit follows a commit that the pipeline's server cannot apply. It checks that wait fails, and that
// the lag is no less than the commit's age.
func requireLagOfBlockedCommit(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	committed := time.Now()
	p.WaitFails()
	const samplingStep = 0.5 // seconds, with room for the transaction's way to the server
	atLeast := time.Since(committed).Seconds() - samplingStep
	if status := p.Status(); status.LagSeconds != nil && *status.LagSeconds < atLeast {
		t.Errorf("the lag is at least %.1f seconds: %s", atLeast, status.Text)
	}
}

// promotedReplica keeps its replication settings, so only its own writes tell that it is the primary now.
func promotedReplica(r *replicated) {
	startEqual(r.Pipeline)
	r.replica.Exec(r.t, "STOP REPLICA")
	requireUnfit(r.t, r.Pipeline, "is a replica whose", r.replica.Spell("RESET REPLICA ALL"))
	r.promote()
	changeCounters(r.t, r.Database, 1)
	r.RequireEqual()
	r.Stop()
	startEqual(r.Pipeline)
	harness.Mentions(r.t, r.AwaitState("ok").Text, "taken for the primary")
}
