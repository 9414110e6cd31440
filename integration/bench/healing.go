//go:build linux

package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// inStockRule reads the column stock, but most changes to it leave the document as it is.
const inStockRule = `{id: [id], sql: "SELECT id, phase, sku, title, description, price, status, created_at, stock > 0 AS in_stock FROM products"}`

// healing counts the documents that are sent to the engine when few of them differ from MySQL, or none.
func (b *bench) healing() {
	private := *b // it purges the binlog, which must not happen to a server that others use
	private.source = startMySQL()
	defer private.source.Close()
	s, target := private.newShop(b.products, usualWords), b.newSink(true)
	defer target.Close()
	fmt.Printf("\nHealing, into the engine, %d documents\n", s.rows)

	// catchUp starts Tailrace, and stops it when all is searchable.
	catchUp := func(what string, c *contender) (seconds, written float64) {
		b.settle()
		log.Printf("healing: %s", what)
		before, started := target.passedItems.Load(), time.Now()
		p := launch(c.dir, c.command(what))
		defer p.stop()
		b.awaitSearchable(p)
		seconds, written = time.Since(started).Seconds(), float64(target.passedItems.Load()-before)
		fmt.Printf("%-44s %6.1f s %8.0f written\n", what, seconds, written)
		return seconds, written
	}
	heal := func(what string, c *contender, copySeconds float64) {
		seconds, written := catchUp(what, c)
		fmt.Printf("       %s: %.2f times the time of the first copy\n", what, seconds/copySeconds)
		atMost(what+", percent of the documents written", 100*written, float64(s.rows), 2)
	}

	flat := b.tailrace("flat", s, target, "")
	defer b.deleteIndexes(flat.index)
	copySeconds, _ := catchUp("the first copy", flat)
	for n, damage := range []struct {
		name  string
		cause func()
	}{
		{"a purged binlog", s.purgeBinlog},
		{"a lost data directory", func() { check(os.RemoveAll(filepath.Join(flat.dir, "tailrace-data"))) }},
	} {
		phase := n + 1
		must(s.DB.Exec("UPDATE products SET phase = ? WHERE id MOD 100 = ?", phase, phase))
		damage.cause()
		heal("1% changed and "+damage.name, flat, copySeconds)
		b.requireCount(flat.index, fmt.Sprint("phase:", phase), s.rows/100)
		b.requireCount(flat.index, "*", s.rows)
	}

	built := b.tailraceWith("built", inStockRule, s, target, "")
	defer b.deleteIndexes(built.index)
	copySeconds, _ = catchUp("the first copy of built documents", built)
	must(s.DB.Exec("UPDATE products SET stock = stock * 2"))
	heal("an UPDATE that changes no document", built, copySeconds)
	b.requireCount(built.index, "*", s.rows)
}

// purgeBinlog tries until it succeeds, because MySQL keeps a file until it notices that its last reader has gone.
func (s *shop) purgeBinlog() {
	for range 100 {
		must(s.DB.Exec("FLUSH BINARY LOGS"))
		newest := s.head().Name
		must(s.DB.Exec("PURGE BINARY LOGS TO '" + newest + "'"))
		var oldest string
		check(s.DB.QueryRow("SHOW BINARY LOGS").Scan(&oldest, new(any), new(any)))
		if oldest == newest {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	panic("MySQL did not purge its binlog")
}

// requireCount keeps an index that was not healed from passing as one that was healed with few writes.
func (b *bench) requireCount(index, query string, want int) {
	if got := number(must(b.search.Call(http.MethodGet, "/"+index+"/_count?q="+query, "")), `"count":`); got != want {
		panic(fmt.Sprintf("%d documents match %s, and %d should", got, query, want))
	}
}
