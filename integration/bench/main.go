//go:build linux

// Bench measures a tailrace binary beside Debezium, Canal, Flink and RocketMQ's store, and prints each target's ratio.
// docs/performance.md has the method. Run it from the project's root, on an idle machine:
//
//	go run ./integration/bench -only pipeline,engine bin/tailrace
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tailrace/integration/servers"
)

// A bench is what the parts of one run share.
type bench struct {
	binary   string
	release  string // the commit of the last release
	peers    []string
	rows     int
	products int
	chart    string
	profiles string   // a directory, or empty
	chosen   []string // the parts to run
	dir      string   // for every file of the run
	source   *servers.MySQLServer
	search   *servers.SearchServer

	inParts time.Duration // spent in the parts that have ended
	failed  []string
}

// These parts share a shop of all the rows, and one of two fifths of them. Their order matters: nothing else may be
// written to the binlog before a drain, and Kafka should not be running while the engine is measured.
var (
	onLargeShop = []sharingPart{{"growth", (*bench).growth}, {"pipeline", (*bench).pipeline}, {"release", (*bench).againstRelease}}
	onSmallShop = []sharingPart{{"engine", (*bench).engine}, {"kafka", (*bench).kafka}, {"sizing", (*bench).sizing}}
)

var parts = []struct {
	name string
	run  func(*bench)
}{
	{"joins", (*bench).joins},
	{"joins-growth", (*bench).joinsGrowth},
	{"healing", (*bench).healing},
	{"wait", (*bench).wait},
	{"store", (*bench).store},
	{"idle", (*bench).idle},
	{"kafka-idle", (*bench).idleOnKafka},
	{"tables", (*bench).tables},
	{"tenants", (*bench).tenants},
	{"broker", (*bench).brokerGrowth},
}

func main() {
	var names []string
	for _, part := range slices.Concat(onLargeShop, onSmallShop) {
		names = append(names, part.name)
	}
	for _, part := range parts {
		names = append(names, part.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the parts to run")
	peers := flag.String("peers", "debezium,canal,flink", "the peers to race")
	rows := flag.Int("rows", 1_000_000, "rows to copy, and changes to drain: a multiple of 100,000")
	products := flag.Int("products", 100_000, "documents in the parts joins and healing: a multiple of 5,000")
	profiles := flag.String("profiles", "", "a directory for CPU profiles of Tailrace in each phase of a race, which perf records")
	release := flag.String("release", "", "the commit of the last release, for the part release")
	chart := flag.String("chart", "", "an SVG file to draw the pipeline's drain in")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	sizesFit := *rows > 0 && *rows%100_000 == 0 && *products > 0 && *products%5000 == 0
	if flag.NArg() != 1 || !sizesFit || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] BINARY")
		flag.PrintDefaults()
		os.Exit(2)
	}
	log.SetFlags(log.Ltime)
	b := &bench{
		binary: must(filepath.Abs(flag.Arg(0))), release: *release, peers: strings.Split(*peers, ","), rows: *rows, chart: *chart,
		products: *products, profiles: *profiles, chosen: chosen, dir: must(os.MkdirTemp("", "tailrace-bench-")),
	}
	b.run()
	if len(b.failed) > 0 {
		log.Fatalf("failed: %s", strings.Join(b.failed, "; "))
	}
}

func (b *bench) run() {
	started := time.Now()
	defer os.RemoveAll(b.dir)
	defer b.startServers()()
	fmt.Printf("%s %s, %s %s\n", b.source.Flavor, b.source.Version, b.search.Flavor, b.search.Version)
	b.share(b.rows, onLargeShop)
	b.share(b.rows*2/5, onSmallShop)
	for _, part := range parts {
		if slices.Contains(b.chosen, part.name) {
			b.runPart(part.name, func() { part.run(b) })
		}
	}
	fmt.Printf("time   in all: %v\n", time.Since(started).Round(time.Second))
}

// startServers uses those that the environment names, or else starts a pair with their files on disk.
func (b *bench) startServers() (stop func()) {
	check(os.Setenv("TAILRACE_TEST_LARGE", "1"))
	if addr := os.Getenv(servers.EnvMySQL); addr != "" {
		b.source = must(servers.ConnectMySQL(addr))
	} else {
		b.source = startMySQL()
	}
	if url := os.Getenv(servers.EnvSearch); url != "" {
		b.search = must(servers.ConnectSearch(url))
	} else {
		b.search = must(servers.StartSearch(servers.SearchOptions{Heap: "2g", Tuned: true}))
	}
	return func() {
		b.source.Close()
		b.search.Close()
	}
}

// startMySQL gives it a redo log that is large enough for loading not to wait for pages to be flushed.
func startMySQL() *servers.MySQLServer {
	return must(servers.StartMySQL(servers.MySQLOptions{Flags: []string{"--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G"}}))
}

// setGlobal changes a variable of MySQL until restore is called.
func setGlobal(server *servers.MySQLServer, name string, value int) (restore func()) {
	var old int
	check(server.Root.QueryRow("SELECT @@GLOBAL." + name).Scan(&old))
	set := func(to int) { must(server.Root.Exec(fmt.Sprintf("SET GLOBAL %s = %d", name, to))) }
	set(value)
	return func() { set(old) }
}

// A measurement that has gone wrong is worth nothing, so every error ends its part.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
