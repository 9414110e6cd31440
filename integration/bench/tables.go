//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"tailrace/integration/servers"
)

// idle has an index for each of 200 tables.
func (b *bench) idle() {
	b.withTables(200, false, func(p *process, _ time.Duration) {
		time.Sleep(15 * time.Second) // what the copies left is still being tidied
		const watched = 30 * time.Second
		cpu, bytes := p.cpu(), diskUse(filepath.Join(p.Dir, "tailrace-data"))
		time.Sleep(watched)
		fmt.Printf("\nIdle with 200 tables: %.0f MiB of memory; the data directory grew by %d bytes in %v\n",
			p.memoryMiB(), diskUse(filepath.Join(p.Dir, "tailrace-data"))-bytes, watched)
		atMost("percent of a core", 100*(p.cpu()-cpu), float64(watched.Microseconds()), 3)
	})
}

// tables has one index for a pattern, so that the engine's cost for each index does not hide Tailrace's for each table.
func (b *bench) tables() {
	fmt.Println("\nTables of 100 rows in one pattern, from the start until all are searchable")
	for _, count := range []int{200, 2000} {
		b.withTables(count, true, func(p *process, took time.Duration) {
			fmt.Printf("%5d tables: %.1f s, %.1f s of CPU, %.0f MiB of memory\n", count, took.Seconds(), p.cpu()/1e6, p.peakMiB)
		})
	}
}

// withTables calls measure once Tailrace has copied that many tables, with the time that it took.
func (b *bench) withTables(count int, asPattern bool, measure func(*process, time.Duration)) {
	log.Printf("making %d tables", count)
	database := must(b.source.CreateDatabase(servers.UniqueName("bench")))
	defer drop(database)
	defer b.deleteIndexes(database.Name)
	// A file and a sync for each table would take longer than what is measured.
	restoreFiles, restoreSync := setGlobal(b.source, "innodb_file_per_table", 0), setGlobal(b.source, "sync_binlog", 0)
	rules := "indexes:\n"
	for n := range count {
		must(database.DB.Exec(fmt.Sprintf(`CREATE TABLE t_%[1]d (id INT PRIMARY KEY, name VARCHAR(40));
			INSERT INTO t_%[1]d WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 100) SELECT i, 'name' FROM s`, n)))
		rules += fmt.Sprintf("  %[1]s_%[2]d: {table: t_%[2]d}\n", database.Name, n)
	}
	restoreFiles()
	restoreSync()
	if asPattern {
		rules = fmt.Sprintf("indexes: {%s: {table: t_*}}", database.Name)
	}
	dir, started := must(os.MkdirTemp(b.dir, "")), time.Now()
	p := launch(dir, b.configure(dir, database, b.search.URL, rules))
	defer p.stop()
	b.awaitSearchable(p)
	measure(p, time.Since(started))
}

// awaitSearchable runs tailrace wait for the process.
func (b *bench) awaitSearchable(p *process) {
	wait := exec.Command(b.binary, "wait", "--timeout", "10m")
	wait.Dir = p.Dir
	var printed []byte
	var err error
	ended := make(chan struct{})
	go func() {
		printed, err = wait.CombinedOutput()
		close(ended)
	}()
	p.await(ended)
	if err != nil {
		panic(fmt.Sprintf("tailrace wait: %v\n%s", err, printed))
	}
}

func (b *bench) deleteIndexes(prefix string) {
	names := strings.Fields(string(must(b.search.Call(http.MethodGet, "/_cat/indices/"+prefix+"*?h=index&format=txt", ""))))
	for some := range slices.Chunk(names, 30) {
		must(b.search.Call(http.MethodDelete, "/"+strings.Join(some, ","), ""))
	}
}

func diskUse(dir string) (bytes int64) {
	check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var info syscall.Stat_t
		if err == nil && syscall.Lstat(path, &info) == nil {
			bytes += info.Blocks * 512
		}
		return err
	}))
	return bytes
}
