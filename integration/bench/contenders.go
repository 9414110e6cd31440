//go:build linux

package main

import (
	"embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"tailrace/integration/servers"
)

//go:embed peers
var peerSources embed.FS

// A contender is a program that keeps one index equal to the shop, and resumes where it was stopped.
type contender struct {
	name, index, dir string
	copies           bool
	isTailrace       bool
	command          func(phase string) []string // nil for the engine alone
	bulks            bulkShape                   // of the engine alone
}

// engineAlone costs nothing beside the engine.
func (b *bench) engineAlone(name string, bulks bulkShape) *contender {
	c := b.newContender(name, true)
	c.bulks = bulks
	return c
}

func (b *bench) newContender(name string, copies bool) *contender {
	return &contender{name: name, index: servers.UniqueName("bench"), dir: must(os.MkdirTemp(b.dir, "")), copies: copies}
}

// tailrace indexes the table of products. It has the default settings, but for those in more.
func (b *bench) tailrace(name string, s *shop, target *sink, more string) *contender {
	return b.tailraceWith(name, "{table: products}", s, target, more)
}

func (b *bench) tailraceWith(name, rule string, s *shop, target *sink, more string) *contender {
	c := b.newContender(name, true)
	c.isTailrace = true
	if !target.passBulks { // the index stays empty, and spot checks would set out to repair it
		more += "\nspot_check: false"
	}
	run := b.configure(c.dir, s.Database, target.URL, fmt.Sprintf("indexes: {%s: %s}\n%s", c.index, rule, more))
	c.command = func(string) []string { return run }
	return c
}

// configure writes tailrace.yaml in dir, and gives the command that runs it there.
func (b *bench) configure(dir string, database *servers.Database, target, more string) []string {
	config := fmt.Sprintf("source: {url: %q}\ntarget: {url: %q}\nlisten: %s\n%s\n", database.URL(), target, must(servers.FreeAddr()), more)
	check(os.WriteFile(filepath.Join(dir, "tailrace.yaml"), []byte(config), 0o600))
	return []string{b.binary, "run"}
}

func (b *bench) peersOf(s *shop, target string) (all []*contender) {
	host, port, err := net.SplitHostPort(s.Server.Addr)
	check(err)
	add := func(name, class string, copies bool, rest func(c *contender, phase string) []string, artifacts ...string) {
		if !slices.Contains(b.peers, name) {
			return
		}
		c, java := b.newContender(name, copies), b.compile(name, []string{class, "BulkWriter"}, artifacts...)
		c.command = func(phase string) []string {
			return slices.Concat(java, []string{"-Xmx512m", class, host, port, s.User, s.Password, s.Name, target, c.index}, rest(c, phase))
		}
		all = append(all, c)
	}
	add("debezium", "DebeziumPeer", true, func(c *contender, _ string) []string { return []string{c.dir} },
		"io.debezium:debezium-embedded:3.7.1.Final", "io.debezium:debezium-connector-mysql:3.7.1.Final", "org.slf4j:slf4j-simple:1.7.36")
	add("canal", "CanalPeer", false, func(_ *contender, phase string) []string {
		from := s.backlogStart
		if phase == "latency" {
			from = s.head()
		}
		return []string{from.Name, fmt.Sprint(from.Pos)}
	}, "com.alibaba.otter:canal.parse:1.1.7", "com.fasterxml.jackson.core:jackson-core:2.21.2")
	return all
}

const plainFlink, batchedFlink = "flink", "flink, mini-batch"

// flinks gives Flink in two settings, because neither is the faster in every phase.
func (b *bench) flinks(s *shop, target string) (all []*contender) {
	if !slices.Contains(b.peers, "flink") {
		return nil
	}
	artifacts := []string{"org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0"}
	for _, module := range []string{"clients", "connector-base", "table-api-java-bridge", "table-planner-loader", "table-runtime"} {
		artifacts = append(artifacts, "org.apache.flink:flink-"+module+":1.20.3")
	}
	artifacts = append(artifacts, "com.mysql:mysql-connector-j:8.0.33", "com.fasterxml.jackson.core:jackson-core:2.21.2", "org.slf4j:slf4j-simple:1.7.36")
	java := b.compile("flink", []string{"FlinkPeer", "RenamedStatement", "BulkWriter"}, artifacts...)
	host, port, err := net.SplitHostPort(s.Server.Addr)
	check(err)
	heapMB := 512 + s.rows/50 // its state takes up to 20 KB for each product
	for _, name := range []string{plainFlink, batchedFlink} {
		c := b.newContender(name, true)
		c.command = func(string) []string {
			return slices.Concat(java, []string{
				fmt.Sprintf("-Xmx%dm", heapMB), "-Djava.io.tmpdir=" + c.dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
				"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
				"FlinkPeer", host, port, s.User, s.Password, s.Name, target, c.index, fmt.Sprint(name == batchedFlink),
			})
		}
		all = append(all, c)
	}
	return all
}

// compile builds a peer's classes, and gives the start of a command that runs one.
func (b *bench) compile(name string, classes []string, artifacts ...string) []string {
	bin, libraries, err := servers.JavaLibraries("peer-"+name, artifacts...)
	check(err)
	dir := must(os.MkdirTemp(b.dir, ""))
	check(os.CopyFS(dir, peerSources))
	javac := exec.Command(filepath.Join(bin, "javac"), "-nowarn", "-proc:none", "-cp", libraries, "-d", dir)
	for _, class := range classes {
		javac.Args = append(javac.Args, filepath.Join(dir, "peers", class+".java"))
	}
	output(javac)
	return []string{filepath.Join(bin, "java"), "-XX:+UseParallelGC", "-Dfile.encoding=UTF-8", "-cp", dir + ":" + libraries}
}

func output(cmd *exec.Cmd) string {
	printed, err := cmd.CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd.Args[0], err, printed[max(0, len(printed)-3000):]))
	}
	return string(printed)
}
