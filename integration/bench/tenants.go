//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"tailrace/integration/servers"
)

// shardsPerTenant is how many tables of orders each database has, and how many of items.
const shardsPerTenant = 5

// tenantCost is what one number of databases costs. The times are seconds until tailrace wait succeeds.
type tenantCost struct{ firstStart, restart, peakMiB, idlePercent float64 }

// tenants has a flat index and a joined one over a pattern of databases.
func (b *bench) tenants() {
	const few, many = 100, 1000
	fmt.Printf("\nDatabases of %d tables under two rules\n", 2*shardsPerTenant)
	shared := must(b.source.CreateDatabase(servers.UniqueName("bench")))
	defer drop(shared)
	must(b.source.Root.Exec(fmt.Sprintf("GRANT SELECT ON `%s\\_%%`.* TO '%s'@'%%'", shared.Name, shared.User)))
	defer func() {
		for number := range many {
			must(b.source.Root.Exec(fmt.Sprintf("DROP DATABASE IF EXISTS %s_%d", shared.Name, number)))
		}
	}()
	// With its default caches, MySQL holds the smaller number of tables open and not the larger.
	defer setGlobal(b.source, "table_definition_cache", 4*many*shardsPerTenant)()
	defer setGlobal(b.source, "table_open_cache", 8*many*shardsPerTenant)()
	b.createTenants(shared, 0, few)
	small := b.measureTenants(shared, few)
	b.createTenants(shared, few, many)
	large := b.measureTenants(shared, many)
	atMost("first start, against a tenth of the tables", large.firstStart, small.firstStart, many/few)
	atMost("restart, against a tenth of the tables", large.restart, small.restart, many/few)
	atMost("memory, against a tenth of the tables", large.peakMiB, small.peakMiB, many/few)
	atMost("peak memory in MB", large.peakMiB*(1<<20), 1e6, 200)
	atMost("percent of a core while idle", large.idlePercent, 1, 5)
}

func (b *bench) createTenants(shared *servers.Database, from, to int) {
	log.Printf("making %d databases", to-from)
	// A file and a sync for each table would take longer than what is measured.
	defer setGlobal(b.source, "innodb_file_per_table", 0)()
	defer setGlobal(b.source, "sync_binlog", 0)()
	defer setGlobal(b.source, "innodb_flush_log_at_trx_commit", 0)()
	const shard = `CREATE TABLE @.orders_# (id INT PRIMARY KEY, customer VARCHAR(40), total DECIMAL(10, 2), placed_at DATETIME, note TEXT);
		CREATE TABLE @.items_# (id INT PRIMARY KEY, order_id INT, sku VARCHAR(40), quantity INT, price DECIMAL(10, 2), KEY (order_id));
		INSERT INTO @.orders_# VALUES (1, 'a', 10, NOW(), NULL), (2, 'b', 20, NOW(), 'gift');
		INSERT INTO @.items_# VALUES (1, 1, 'boot', 1, 4), (2, 1, 'sock', 2, 3), (3, 2, 'hat', 1, 20)`
	for number := from; number < to; number++ {
		name := fmt.Sprintf("%s_%d", shared.Name, number)
		must(shared.DB.Exec("CREATE DATABASE " + name))
		for n := range shardsPerTenant {
			must(shared.DB.Exec(strings.NewReplacer("@", name, "#", fmt.Sprint(n)).Replace(shard)))
		}
	}
}

func (b *bench) measureTenants(shared *servers.Database, count int) (cost tenantCost) {
	defer b.deleteIndexes(shared.Name)
	dir := must(os.MkdirTemp(b.dir, ""))
	args := b.configure(dir, shared, b.search.URL, strings.ReplaceAll(`indexes:
  @_items: {table: @_*.items_*, origin: {database: tenant}}
  @_orders:
    table: @_*.orders_*
    origin: {database: tenant}
    embed: {items: {table: items_*, join: items.order_id = @_orders.id, many: true}}
`, "@", shared.Name))
	start := func() (*process, float64) {
		started := time.Now()
		p := launch(dir, args)
		b.awaitSearchable(p)
		return p, time.Since(started).Seconds()
	}
	first, took := start()
	first.stop()
	cost.firstStart = took
	b.requireDocuments(shared.Name+"_orders", count*shardsPerTenant*2)
	b.requireDocuments(shared.Name+"_items", count*shardsPerTenant*3)

	p, took := start()
	defer p.stop()
	cost.restart = took
	// Tailrace looks for unlogged DDL at least once a minute, so this covers a look.
	const watched = 70 * time.Second
	cpu, mysqlCPU, until := p.cpu(), b.mysqlCPU(), time.Now().Add(watched)
	mysqlBefore := mysqlCPU()
	p.until(func() bool { return time.Now().After(until) })
	percent := func(microseconds float64) float64 { return 100 * microseconds / float64(watched.Microseconds()) }
	cost.idlePercent, cost.peakMiB = percent(p.cpu()-cpu), max(first.peakMiB, p.peakMiB)
	fmt.Printf("%5d databases: first start %.1f s, restart %.1f s, %.0f MiB at most; idle, %.1f%% of a core, and %.1f%% in MySQL\n",
		count, cost.firstStart, cost.restart, cost.peakMiB, cost.idlePercent, percent(mysqlCPU()-mysqlBefore))
	return cost
}

func (b *bench) requireDocuments(index string, want int) {
	var reply struct{ Count int }
	check(json.Unmarshal(must(b.search.Call(http.MethodGet, "/"+index+"/_count", "")), &reply))
	if reply.Count != want {
		panic(fmt.Sprintf("%s has %d documents, want %d", index, reply.Count, want))
	}
}
