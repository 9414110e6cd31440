//go:build linux

// Bench measures a tailrace binary beside Debezium, Canal and RocketMQ's store, and prints each target's ratio.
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

	"tailrace/integration/servers"
)

// A bench is what the parts of one run share.
type bench struct {
	binary  string
	release string // the commit of the last release
	peers   []string
	rows    int
	chart   string
	dir     string // for every file of the run
	source  *servers.MySQLServer
	search  *servers.SearchServer
}

var parts = []struct {
	name string
	run  func(*bench)
}{
	{"pipeline", (*bench).pipeline},
	{"release", (*bench).againstRelease},
	{"engine", (*bench).engine},
	{"store", (*bench).store},
	{"idle", (*bench).idle},
	{"growth", (*bench).growth},
	{"tables", (*bench).tables},
	{"broker", (*bench).brokerGrowth},
	{"kafka", (*bench).kafka},
	{"sizing", (*bench).sizing},
	{"embedded", (*bench).embedded},
}

func main() {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	only := flag.String("only", strings.Join(names, ","), "the parts to run")
	peers := flag.String("peers", "debezium,canal", "the peers to race")
	rows := flag.Int("rows", 1_000_000, "rows to copy, and changes to drain: a multiple of 100,000")
	release := flag.String("release", "", "the commit of the last release, for the part release")
	chart := flag.String("chart", "", "an SVG file to draw the pipeline's drain in")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	if flag.NArg() != 1 || *rows <= 0 || *rows%100_000 != 0 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] BINARY")
		flag.PrintDefaults()
		os.Exit(2)
	}
	log.SetFlags(log.Ltime)
	b := &bench{
		binary: must(filepath.Abs(flag.Arg(0))), release: *release, peers: strings.Split(*peers, ","), rows: *rows, chart: *chart,
		dir: must(os.MkdirTemp("", "tailrace-bench-")),
	}
	defer os.RemoveAll(b.dir)
	defer b.startServers()()
	fmt.Printf("%s %s, %s %s\n", b.source.Flavor, b.source.Version, b.search.Flavor, b.search.Version)
	for _, part := range parts {
		if slices.Contains(chosen, part.name) {
			part.run(b)
		}
	}
}

// startServers uses those that the environment names, or else starts a pair with their files on disk.
func (b *bench) startServers() (stop func()) {
	check(os.Setenv("TAILRACE_TEST_LARGE", "1"))
	if addr := os.Getenv(servers.EnvMySQL); addr != "" {
		b.source = must(servers.ConnectMySQL(addr))
	} else {
		b.source = must(servers.StartMySQL(servers.MySQLOptions{Flags: []string{"--innodb-buffer-pool-size=1G"}}))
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

// A measurement that has gone wrong is worth nothing, so every error ends the run.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
