package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// saysItCopies holds the words of which one must be in the log when the stream cannot go on.
const saysItCopies = "again|recopy"

func TestCutConnections(t *testing.T) {
	t.Parallel()
	eachPosition(t, servers.MySQLOptions{}, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		random := harness.Random(t)
		p, index := counters(t, servers.PrivateMySQL(t, options), 10000)
		p.Set("source.copy_rate", 5000)
		source, target := p.ProxySource(), p.ProxyTarget()
		stopChurn := harness.Churn(t, p.Database, "t", random)
		p.Start()
		for cut := range 8 {
			faults := source.Faults()
			source.CutAfter(1 + random.IntN(30000))
			p.Eventually("a connection is cut", func() bool { return source.Faults() > faults })
			if cut%4 == 3 {
				p.Wait()
				source.Cut()
			}
		}
		stopChurn()
		p.RequireEqual()
		p.RequireForward(target, index)
		requireNoRecopy(t, p, target, index, source.Cut)
	})
}

func TestSilentConnectionIsNotReportedAsHealthy(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	source := p.ProxySource()
	startEqual(p)
	source.Silence()
	changeCounters(t, p.Database, 1)
	if status := p.AwaitState("unknown", "behind", "stalled"); status.State == "unknown" && status.LagSeconds != nil {
		t.Errorf("an unknown lag is a number: %s", status.Text)
	}
	p.RequireEqual()
}

func TestMySQLRestart(t *testing.T) {
	t.Parallel()
	eachPosition(t, servers.MySQLOptions{}, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		server := servers.PrivateMySQL(t, options)
		p, index := counters(t, server, 500)
		front := p.ProxyTarget()
		startEqual(p)
		requireNoRecopy(t, p, front, index, func() {
			server.Stop()
			p.WaitFails()
			server.Start(t)
		})
	})
}

func TestWritesWithoutABinlogWhileTailraceIsStopped(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{})
	p, index := counters(t, server, 200)
	withoutSpotChecks(p)
	front := p.ProxyTarget()
	startEqual(p)
	requireNoRecopy(t, p, front, index, func() {
		p.Stop()
		server.RestartWith(t, "--skip-log-bin")
		p.Database.Exec(t, "UPDATE t SET n = 7 WHERE id = 1; DELETE FROM t WHERE id = 2")
		server.RestartWith(t)
		p.Start()
	})
	harness.Mentions(t, p.Log(), "MySQL was restarted")

	p.Stop()
	startEqual(p)
	if strings.Contains(p.Log(), "MySQL was restarted") {
		t.Error("one restart has cost a second comparison")
	}
}

func TestFailoverToAReplica(t *testing.T) {
	t.Parallel()
	options := servers.MySQLOptions{GTID: true}
	first, second, third := servers.PrivateMySQL(t, options), servers.PrivateMySQL(t, options), servers.PrivateMySQL(t, options)
	second.ReplicateFrom(t, first)
	third.ReplicateFrom(t, second)
	// The replica's files will have lower numbers than the primary's.
	first.Exec(t, "FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	p, index := counters(t, first, 500)
	source, target := p.ProxySource(), p.ProxyTarget()
	repoint := func(server *servers.MySQLServer) {
		promoted := *p.Database
		promoted.Server, promoted.DB = server, server.Open(promoted.Name)
		t.Cleanup(func() { _ = promoted.DB.Close() })
		source.Retarget(server.Addr)
		p.UseDatabase(&promoted)
	}
	startEqual(p)
	changeCounters(t, p.Database, 1)
	p.RequireEqual()

	second.AwaitReplica(t, first)
	second.Promote(t)
	requireNoRecopy(t, p, target, index, func() { repoint(second) })

	// The next replica never receives these changes, which are already searchable.
	third.AwaitReplica(t, second)
	third.Promote(t)
	changeCounters(t, p.Database, 2)
	p.RequireEqual()
	repoint(third)
	for range 5 {
		p.Database.Exec(t, "UPDATE t SET n = n + 1 WHERE id = 100")
	}
	p.RequireEqual()
	harness.Mentions(t, p.Log(), saysItCopies)
}

func TestDifferentServerBehindTheAddress(t *testing.T) {
	t.Parallel()
	eachPosition(t, servers.MySQLOptions{}, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		p, _ := counters(t, servers.PrivateMySQL(t, options), 100)
		source := p.ProxySource()
		startEqual(p)
		// The same statements make the old position a valid one here, where the rows differ.
		other, err := servers.PrivateMySQL(t, options).CreateDatabase(p.Database.Name)
		harness.Must(t, err)
		defer other.DB.Close()
		harness.CreateCounters(t, other, "t", 100)
		other.Exec(t, "SET sql_log_bin = 0; UPDATE t SET note = 'elsewhere'; DELETE FROM t WHERE id > 90; SET sql_log_bin = 1")
		other.Exec(t, "INSERT INTO t VALUES (200, 0, 'later')")
		source.Retarget(other.Server.Addr)
		p.UseDatabase(other)
		p.RequireEqual()
		harness.Mentions(t, p.Log(), saysItCopies)
	})
}

func TestLostBinlog(t *testing.T) {
	t.Parallel()
	eachPosition(t, servers.MySQLOptions{}, func(t *testing.T, options servers.MySQLOptions) {
		t.Helper()
		server := servers.PrivateMySQL(t, options)
		p, index := counters(t, server, 100)
		front := p.ProxyTarget()
		harness.Binary(t)
		server.ResetBinlog(t) // so that the next one may follow within the second, and make a file that looks the same
		startEqual(p)
		for round, lose := range []func(testing.TB){server.ResetBinlog, server.PurgeBinlogs} {
			p.Stop()
			changeCounters(t, p.Database, round+1)
			lose(t)
			// After a reset, these take the new log past the old position.
			for range 30 {
				p.Database.Exec(t, "UPDATE t SET n = n + 1 WHERE id > 90")
			}
			startEqual(p)
			harness.Mentions(t, p.Log(), saysItCopies)
		}
		server.ResetBinlog(t)
		changeCounters(t, p.Database, 3)
		p.RequireEqual()
		p.RequireForward(front, index)
	})
}

func TestLostOrDamagedDataDirectory(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(path string, content []byte, random *rand.Rand) error{
		"lost":      func(path string, _ []byte, _ *rand.Rand) error { return os.Remove(path) },
		"emptied":   func(path string, _ []byte, _ *rand.Rand) error { return os.Truncate(path, 0) },
		"cut short": func(path string, head []byte, _ *rand.Rand) error { return os.Truncate(path, int64(len(head)/2)) },
		"scrambled": scramble,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := harness.Random(t)
			p, index := counters(t, servers.MySQL(t), 500)
			p.Set("queue.max_disk", "256MiB")
			front := p.ProxyTarget()
			startEqual(p)
			changeCounters(t, p.Database, 1)
			p.Wait()
			p.Stop()
			harness.Must(t, filepath.WalkDir(p.DataDir(), func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				content, err := os.ReadFile(path)
				if err != nil {
					return err
				}
				// Preallocated files end in zeros, where harm would change nothing.
				return harm(path, bytes.TrimRight(content, "\x00"), random)
			}))
			changeCounters(t, p.Database, 2)
			startEqual(p)
			p.RequireForward(front, index)
		})
	}
}

// scramble inverts one byte among those written.
func scramble(path string, written []byte, random *rand.Rand) error {
	if len(written) == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	at := random.IntN(len(written))
	_, err = file.WriteAt([]byte{^written[at]}, int64(at))
	return errors.Join(err, file.Close())
}

func TestMassRemovalIsHeld(t *testing.T) {
	t.Parallel()
	const rows, kept = 1500, 10
	server := servers.PrivateMySQL(t, servers.MySQLOptions{})
	p, index := counters(t, server, rows)
	startEqual(p)
	p.Stop()
	p.Database.Exec(t, "DELETE FROM t WHERE id > ?", kept)
	server.PurgeBinlogs(t)
	for range 2 { // a restart must not end the hold
		p.Start()
		harness.Mentions(t, p.AwaitState("degraded").Text, "--allow-deletes")
		p.WaitFails()
		if count := p.Count(index, harness.MatchAll); count != rows {
			t.Fatalf("%d documents are left, want all %d", count, rows)
		}
		p.Stop()
	}
	p.Start()
	p.Database.Exec(t, "UPDATE t SET n = 77 WHERE id = 1")
	p.Eventually("a live change passes the hold", func() bool { return p.Count(index, `{"term": {"n": 77}}`) == 1 })
	if p.Try("resync", index) == nil {
		t.Error("resync succeeded without --allow-deletes")
	}
	p.Do("resync", index, "--allow-deletes")
	p.RequireEqual()
}

func TestCopyKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	const tables, rows, rate, connections = 5, 2000, 2000, 2
	database := servers.MySQL(t).NewDatabase(t)
	p := harness.New(t, database)
	for i := range tables {
		harness.CreateCounters(t, database, fmt.Sprint("t", i), rows)
		p.AddIndex(fmt.Sprintf("{table: t%d}", i))
	}
	p.Set("source.copy_rate", rate)
	p.Set("source.max_connections", connections)
	source := p.ProxySource()
	harness.Binary(t)
	started := time.Now()
	p.Start()
	p.Wait()
	// A loaded machine can only make this longer. One second's rows may come at once.
	if took, least := time.Since(started), (tables*rows/rate-1)*time.Second; took < least {
		t.Errorf("the copy took %v, which is faster than copy_rate allows", took)
	}
	p.RequireEqual()
	// The stream and the sampling of the binlog's head have a connection each.
	if peak := source.PeakConnections(); peak > connections+2 {
		t.Errorf("%d connections were open at once, with max_connections: %d", peak, connections)
	}
}
