//go:build linux

package main

import (
	"fmt"
	"log"
	"syscall"
	"time"
)

// joins races joined documents, with bulk requests acknowledged at once.
func (b *bench) joins() {
	r := b.newJoinRace(b.products)
	defer r.close()
	r.enter(b.tailraceWith("embed", embedRule, r.shop, r.sink, ""), b.tailraceWith("sql", sqlRule, r.shop, r.sink, ""))
	r.enter(b.flinks(r.shop, r.sink.URL)...)
	var all results
	for _, c := range r.contenders {
		b.attempt("joins, "+c.name, func() { r.run(c, true, &all) })
	}
	all.print(fmt.Sprintf("Joined documents, bulk requests acknowledged at once, %d products", b.products))

	for _, target := range []struct {
		phase string
		ratio float64
	}{{"copy", 10}, {"children", 2.5}, {"fan-out", 1}} {
		embed, flink := all.of(target.phase, "embed").rate, max(all.of(target.phase, plainFlink).rate, all.of(target.phase, batchedFlink).rate)
		atLeast("joined "+target.phase+", to the faster Flink's rate", embed, flink, target.ratio)
		atLeast("joined "+target.phase+", sql to embed", all.of(target.phase, "sql").rate, embed, 0.5)
	}
	if ours := all.of("latency", "embed"); ours.p99 > 0 {
		atMost("joined latency, to the better Flink's p99", ours.p99, least(all.of("latency", plainFlink).p99, all.of("latency", batchedFlink).p99), 1)
		atMost("joined memory, to the smaller Flink's", all.peakMemory("embed"), least(all.peakMemory(plainFlink), all.peakMemory(batchedFlink)), 1.0/20)
	}
}

// joinsGrowth has ten times the products in its second race. Memory counts as flat if it grows by half at most.
func (b *bench) joinsGrowth() {
	var all results
	measure := func(products int) (name string) {
		name = fmt.Sprint(products, " products")
		r := b.newJoinRace(products)
		defer r.close()
		r.enter(b.tailraceWith(name, embedRule, r.shop, r.sink, ""))
		r.run(r.contenders[0], false, &all)
		return name
	}
	few, many := measure(b.products/5), measure(b.products*2)
	all.print("Growth of joined documents, with embed")
	for _, phase := range []string{"copy", "children", "fan-out"} {
		atMost("joined "+phase+", time for ten times the products", 10/all.of(phase, many).rate, 1/all.of(phase, few).rate, 10)
	}
	atMost("joined memory for ten times the products", all.peakMemory(many), all.peakMemory(few), 1.5)
}

// A joinRace is a race on a catalog. A contender stays alive through all phases, because Flink cannot resume.
type joinRace struct {
	*race
	catalog  *catalog
	mysqlCPU func() float64
}

func (b *bench) newJoinRace(products int) *joinRace {
	c := b.newCatalog(products)
	return &joinRace{race: &race{bench: b, shop: c.shop, sink: b.newSink(false), ownsShop: true}, catalog: c, mysqlCPU: b.mysqlCPU()}
}

// run adds a result as each phase ends, so those are kept if the contender fails later.
func (r *joinRace) run(c *contender, withLatency bool, all *results) {
	// MySQL must not hang up on a contender that is suspended.
	defer setGlobal(r.source, "net_write_timeout", 3600)()
	var p *process
	started := make(chan struct{})
	meter := func() usage {
		<-started
		return usage{at: time.Now(), own: p.cpu(), mysql: r.mysqlCPU()}
	}
	expect := func(mark string, want int) *scoreboard {
		board := &scoreboard{mark: mark, want: want, meter: meter, scores: make([]score, r.shop.rows+1)}
		r.sink.observe(board.add)
		return board
	}
	// measure calls begin, which starts the phase's work and says when the clock starts.
	measure := func(phase string, board *scoreboard, begin func() usage) result {
		log.Printf("%s: %s", phase, c.name)
		if c.isTailrace {
			defer r.profile(p, c.name+" "+phase)()
		}
		p.peakMiB = 0
		start := begin()
		p.until(board.isFinished)
		got := board.result(start)
		got.phase, got.who, got.memory = phase, c.name, p.peakMiB
		return got
	}

	board, idle := expect("", r.shop.rows), r.catalog.rowsRead()
	p = launch(c.dir, c.command("copy"))
	close(started)
	defer p.stop()
	*all = append(*all, measure("copy", board, func() usage {
		// The first document would be too late a start, since Flink reads far ahead of what it writes.
		p.until(func() bool { return r.catalog.rowsRead() > idle+100 })
		return meter()
	}))

	label := r.catalog.newMark("variant")
	check(p.Process.Signal(syscall.SIGSTOP))
	r.catalog.relabelVariants(label)
	*all = append(*all, measure("children", expect(label, r.shop.rows), func() usage {
		defer func() { check(p.Process.Signal(syscall.SIGCONT)) }()
		return meter()
	}))

	name := r.catalog.newMark("brand")
	*all = append(*all, measure("fan-out", expect(name, r.shop.rows/2), func() usage {
		start := meter()
		must(r.shop.DB.Exec("UPDATE brands SET name = ? WHERE id = 1", name))
		return start
	}))

	if withLatency {
		// A short warm-up is enough, because the children have run the same code.
		commits, stamp := min(2000, r.shop.rows/10), r.catalog.newMark("variant")
		warmUp := commits / 4
		board = expect(stamp, warmUp+commits)
		got := measure("latency", board, func() usage {
			start := meter()
			r.catalog.stampVariants(stamp, board.want)
			return start
		})
		got.rate = 0
		got.p50, got.p99 = board.percentiles(warmUp + 1)
		*all = append(*all, got)
	}
}
