//go:build linux

package main

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// A sharedShop is one part's use of a shop that several parts share, since loading one takes longer than racing on it.
type sharedShop struct {
	*shop
	// awaitBacklog is for a part that has made its copies. The next part runs within this call, and the last one's call
	// writes the backlog. So the parts copy in their order, and drain in the opposite order.
	awaitBacklog func()
}

type sharingPart struct {
	name string
	run  func(*bench, sharedShop)
}

// share runs those of the parts that were chosen on one shop.
func (b *bench) share(rows int, parts []sharingPart) {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part sharingPart) bool { return !slices.Contains(b.chosen, part.name) })
	if len(parts) == 0 {
		return
	}
	b.runPart(fmt.Sprintf("loading %d rows", rows), func() {
		s := b.newShop(rows, usualWords)
		defer drop(s.Database)
		next := func() { b.runPart(fmt.Sprintf("writing a backlog of %d changes", rows), s.writeBacklog) }
		for _, part := range slices.Backward(parts) {
			rest := sync.OnceFunc(next)
			next = func() {
				b.runPart(part.name, func() { part.run(b, sharedShop{s, rest}) })
				rest() // in case the part failed before it got there
			}
		}
		next()
	})
}

// runPart prints how long the work took, without the parts that ran within it.
func (b *bench) runPart(name string, work func()) {
	started, before := time.Now(), b.inParts
	b.attempt(name, work)
	took := time.Since(started) - (b.inParts - before)
	b.inParts += took
	fmt.Printf("time   %s: %v\n", name, took.Round(time.Second))
}

// attempt reports a failure of the work, and lets the run go on.
func (b *bench) attempt(name string, work func()) {
	defer func() {
		if failure := recover(); failure != nil {
			b.failed = append(b.failed, name)
			fmt.Printf("FAILED %s: %v\n", name, failure)
		}
	}()
	work()
}
