package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestLargeTransactionInBoundedMemory(t *testing.T) {
	t.Parallel()
	const memoryLimit, rowSize = 200_000_000, 8 << 10
	database := servers.PrivateMySQL(t, servers.MySQLOptions{}).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
	p := harness.New(t, database)
	p.AddIndex("{table: t, mapping: {body: " + unindexed + "}}")
	startEqual(p)
	peak := p.WatchMemory()
	rows := harness.Size(256<<20, 2<<30) / rowSize
	database.Exec(t, fmt.Sprintf("INSERT INTO t SELECT i, REPEAT(SHA2(i, 256), %d) FROM %s ORDER BY i", rowSize/64, harness.Sequence(rows)))
	p.RequireEqual()
	if database.Server.IsMySQL8() {
		// One compressed event now holds all those rows.
		database.Exec(t, "SET binlog_transaction_compression = ON; DELETE FROM t WHERE id > 1")
		p.RequireEqual()
	}
	most := peak()
	t.Logf("at most %d MB of anonymous memory for %d MiB of rows", most/1_000_000, rows*rowSize>>20)
	if most == 0 || most > memoryLimit && !harness.Racing() {
		t.Errorf("want under %d MB", memoryLimit/1_000_000)
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	p, flood := blobs(t)
	p.Set("queue.max_disk", "128MiB")
	disk := harness.SmallDisk(t, 192<<20)
	p.Set("data_dir", filepath.Join(disk, "data"))
	startEqual(p)

	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 192<<20), 0o644); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	flood()
	// Tailrace may make room by deleting what is consumed. If it stalls, it must say why.
	p.Eventually("the full disk is reported or overcome", func() bool {
		text := strings.ToLower(p.Log() + p.Status().Text)
		return strings.Contains(text, "no space") || strings.Contains(text, "is full") || p.Try("wait", "--timeout", "1s") == nil
	})
	harness.Must(t, os.Remove(filler))
	p.RequireEqual()
}
