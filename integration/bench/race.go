//go:build linux

package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

// A race takes contenders, one at a time, through the same changes of one shop.
type race struct {
	*bench
	shop         *shop
	sink         *sink
	contenders   []*contender
	ownsShop     bool
	awaitBacklog func()
}

func (b *bench) newRace(rows, words int, intoEngine bool) *race {
	s := b.newShop(rows, words)
	r := b.raceOn(sharedShop{s, s.writeBacklog}, intoEngine)
	r.ownsShop = true
	return r
}

func (b *bench) raceOn(s sharedShop, intoEngine bool) *race {
	return &race{bench: b, shop: s.shop, sink: b.newSink(intoEngine), awaitBacklog: s.awaitBacklog}
}

func (r *race) enter(contenders ...*contender) {
	for _, c := range contenders {
		r.createIndex(c)
	}
	r.contenders = append(r.contenders, contenders...)
}

func (r *race) createIndex(c *contender) {
	must(r.search.Call(http.MethodPut, "/"+c.index, productsMapping))
}

// retire deletes what a contender has stored, which also ends the engine's merges of it.
func (r *race) retire(c *contender) {
	must(r.search.Call(http.MethodDelete, "/"+c.index+"?ignore_unavailable=true", ""))
	check(os.RemoveAll(c.dir))
}

func (r *race) close() {
	for _, c := range r.contenders {
		r.retire(c)
	}
	r.sink.Close()
	if r.ownsShop {
		drop(r.shop.Database)
	}
}

func (r *race) copyAndDrain() (all results) {
	for _, c := range r.contenders {
		if c.copies {
			all = append(all, r.deliver(c, "copy", loaded))
		} else if r.sink.passBulks {
			r.feedEngine(c.index, loaded, smallBulks) // so that its updates replace documents too
		}
	}
	r.awaitBacklog()
	for _, c := range r.contenders {
		all = append(all, r.deliver(c, "drain", backlog))
		if r.sink.passBulks { // no latency is measured with the engine
			r.retire(c)
		}
	}
	return all
}

func (r *race) start(c *contender, phase string) *process {
	r.settle()
	log.Printf("%s: %s", phase, c.name)
	return launch(c.dir, c.command(phase))
}

// deliver does not count start-up, up to the first document.
func (r *race) deliver(c *contender, name string, phase int) result {
	if c.command == nil {
		log.Printf("%s: %s", name, c.name)
		return result{phase: name, who: c.name, rate: r.feedEngine(c.index, phase, c.bulks)}
	}
	t := r.sink.expect(phase, r.shop.rows)
	p := r.start(c, name)
	defer p.stop()
	if c.isTailrace {
		defer r.profile(p, c.name+" "+name)()
	}
	p.await(t.started)
	before := p.cpu()
	p.await(t.done)
	got := result{phase: name, who: c.name, rate: t.rate(), cpu: (p.cpu() - before) / float64(t.want-t.head), memory: p.peakMiB}
	if phase == loaded || c.name == "debezium" {
		time.Sleep(3 * time.Second) // lets it record that the copy has ended, and lets Debezium store its position
	}
	return got
}

// latencies times single-row commits, after as many to warm up.
func (r *race) latencies() (all results) {
	const commits = 3000
	for _, c := range r.contenders {
		p := r.start(c, "latency")
		var t *tally
		for range 2 {
			r.shop.phase++
			t = r.sink.expect(r.shop.phase, commits)
			r.shop.writePaced(commits)
			p.await(t.done)
		}
		p.stop()
		slices.Sort(t.delays)
		all = append(all, result{phase: "latency", who: c.name, p50: t.delays[commits/2], p99: t.delays[commits*99/100]})
	}
	return all
}

// A bulkShape is how requests that were rendered beforehand are sent.
type bulkShape struct{ senders, documents int }

var smallBulks, largeBulks = bulkShape{2, 2000}, bulkShape{4, 5000}

func (r *race) feedEngine(index string, phase int, shape bulkShape) (rate float64) {
	rows, batch := r.shop.rows, shape.documents
	bodies := make(chan []byte, rows/batch+1)
	for from := 0; from < rows; from += batch {
		var body []byte
		for i := from; i < min(from+batch, rows); i++ {
			id := 1 + i
			if phase == backlog { // updates and inserts in turn, as the shop commits them
				id = rows/2 + 1 + i/20*10 + i%10 + i/10%2*rows/2
			}
			body = fmt.Appendf(body, `{"index":{"_id":"%d","version":%d,"version_type":"external"}}`+"\n%s\n", id, phase+1, r.shop.row(asJSON, id, phase, 0))
		}
		bodies <- body
	}
	close(bodies)
	r.settle()
	t := r.sink.expect(phase, rows)
	var sending sync.WaitGroup
	for range shape.senders {
		sending.Go(func() {
			for body := range bodies {
				post(r.sink.URL+"/"+index+"/_bulk?filter_path=errors,items.*.status,items.*.error", body)
			}
		})
	}
	if sending.Wait(); t.count != t.want {
		panic("the engine rejected documents")
	}
	return t.rate()
}

// settle waits until the engine has finished the work that the last contender left.
func (b *bench) settle() {
	must(b.search.Call(http.MethodPost, "/_flush", ""))
	for range 600 {
		if stats := must(b.search.Call(http.MethodGet, "/_stats/merge?filter_path=_all.total.merges.current", "")); number(stats, `"current":`) <= 0 {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}
