package integration

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// unindexed is a mapping under which long text costs the engine little.
const unindexed = "{type: keyword, index: false, doc_values: false}"

func TestLargeCopyUnderWrites(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{}), harness.Size(50_000, 1_000_000))
	stopChurn := harness.Churn(t, p.Database, "t", harness.Random(t))
	p.Start()
	p.Wait()
	stopChurn()
	p.RequireEqual()
}

func TestRowOverTheLimitIsParkedByName(t *testing.T) {
	t.Parallel()
	database := servers.PrivateMySQL(t, servers.MySQLOptions{}).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, body LONGTEXT)")
	insert := func(id string, mebibytes int) {
		database.Exec(t, "REPLACE INTO t VALUES (?, REPEAT('x', ?))", id, mebibytes<<20)
	}
	p := harness.New(t, database)
	index := p.AddIndex("{table: t, mapping: {body: " + unindexed + "}}")
	insert("copied", 97)
	p.Start()
	p.RequireEqual("copied")
	insert("streamed", 97)
	insert("allowed", harness.Size(8, 64))
	p.RequireEqual("copied", "streamed")
	for _, parked := range p.Parked() {
		harness.Mentions(t, parked.Index+" "+parked.Reason, index, "96 MiB|96MiB")
	}
	insert("copied", 0)
	database.Exec(t, "DELETE FROM t WHERE id = 'streamed'")
	p.RequireEqual()
}

// blobs returns a pipeline, and a function that sends about 70 MiB through it.
func blobs(t *testing.T) (p *harness.Pipeline, flood func()) {
	t.Helper()
	database := servers.PrivateMySQL(t, servers.MySQLOptions{}).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, body BLOB); INSERT INTO t SELECT i, '' FROM "+harness.Sequence(2000))
	p = harness.New(t, database)
	p.AddIndex("{table: t}")
	return p, func() {
		for range 25 {
			database.Exec(t, "UPDATE t SET body = RANDOM_BYTES(1024)")
		}
	}
}

func TestReaderWaitsAtTheDiskCap(t *testing.T) {
	t.Parallel()
	const diskCap = 32 << 20
	p, flood := blobs(t)
	p.Set("queue.max_disk", "32MiB")
	front := p.ProxyTarget()
	startEqual(p)
	front.Inject(proxy.Outage)
	flood()
	var peak int64
	grew := time.Now()
	p.Eventually("the log stops growing", func() bool {
		if used := diskUse(p.DataDir()); used > peak {
			peak, grew = used, time.Now()
		}
		return peak > diskCap/2 && time.Since(grew) > 3*time.Second
	})
	// The allowance is for what the cap does not cover: the state, and the monitor's history.
	if peak > diskCap+diskCap/4 {
		t.Errorf("the data directory took %d MiB under a cap of 32", peak>>20)
	}
	if status := p.AwaitState("stalled"); status.Bottleneck == nil || *status.Bottleneck != "index" {
		t.Errorf("the bottleneck is not the stage that caused it: %s", status.Text)
	}
	p.Kill()
	p.Start()
	front.Inject(nil)
	p.RequireEqual()
}

// diskUse counts allocated blocks, as du does. Files may come and go meanwhile.
func diskUse(dir string) (bytes int64) {
	const blockSize = 512
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var info syscall.Stat_t
		if syscall.Lstat(path, &info) == nil {
			bytes += info.Blocks * blockSize
		}
		return nil
	})
	return bytes
}
