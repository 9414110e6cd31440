//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var listenLine = regexp.MustCompile(`(?m)^listen: (.*)$`)

// wait times a call of /v1/wait after a write: alone, and among 100 such calls a second.
func (b *bench) wait() {
	s, target := b.newShop(1000, usualWords), b.newSink(true)
	defer drop(s.Database)
	defer target.Close()
	var refreshes atomic.Int64
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/_refresh") {
			refreshes.Add(1)
		}
		target.ServeHTTP(w, r)
	}))
	defer counter.Close()
	c := b.newContender("tailrace", true)
	defer b.deleteIndexes(c.index)
	p := launch(c.dir, b.configure(c.dir, s.Database, counter.URL, fmt.Sprintf("indexes: {%s: {table: products}}", c.index)))
	defer p.stop()
	b.awaitSearchable(p)
	listen := listenLine.FindSubmatch(must(os.ReadFile(filepath.Join(c.dir, "tailrace.yaml"))))[1]
	url := fmt.Sprintf("http://%s/v1/wait?index=%s", listen, c.index)

	s.timeWaits(url, 1000, 10*time.Millisecond) // the engine compiles its code while it runs
	// Lone calls are far enough apart for none to be held back by the limit on refreshes.
	alone := s.timeWaits(url, 50, 200*time.Millisecond)
	before, started := refreshes.Load(), time.Now()
	crowded := s.timeWaits(url, 1000, 10*time.Millisecond)
	perSecond := float64(refreshes.Load()-before) / time.Since(started).Seconds()
	b.requireCount(c.index, fmt.Sprint("phase:", paced), 2050)

	row := func(who string, took []float64) result {
		return result{phase: "latency", who: who, p50: took[len(took)/2], p99: took[len(took)*99/100]}
	}
	all := results{row("a lone call", alone), row("100 calls a second", crowded)}
	all.print("Waiting for a write, into the engine")
	atMost("median wait at 100 calls a second, against a lone call", all[1].p50, all[0].p50, 5)
	atMost("refreshes a second at 100 calls a second", perSecond, 1, 20)
}

// timeWaits starts a write and its wait at each tick, however long earlier ones take. It gives the waits' milliseconds, sorted.
func (s *shop) timeWaits(url string, count int, every time.Duration) []float64 {
	took, failures := make([]float64, count), make([]any, count)
	tick := time.NewTicker(every)
	defer tick.Stop()
	atOnce := make(chan struct{}, 100)
	var calls sync.WaitGroup
	for i := range count {
		<-tick.C
		s.nextID++
		insert := s.insert(s.nextID, 1, paced, 0)
		atOnce <- struct{}{}
		calls.Go(func() {
			defer func() { failures[i] = recover(); <-atOnce }()
			must(s.DB.Exec(insert))
			began := time.Now()
			if status, reply := post(url, nil); status != http.StatusOK {
				panic(string(reply))
			}
			took[i] = float64(time.Since(began).Microseconds()) / 1000
		})
	}
	calls.Wait()
	if at := slices.IndexFunc(failures, func(failure any) bool { return failure != nil }); at >= 0 {
		panic(failures[at])
	}
	slices.Sort(took)
	return took
}
