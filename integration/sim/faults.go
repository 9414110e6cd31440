package sim

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"tailrace/integration/sim/fakemysql"
	"tailrace/integration/sim/fakesearch"
	"tailrace/internal/disk/simdisk"
)

// faultKinds are the faults that a scenario may have, and the operator's commands, which race with the rest just as well.
var faultKinds = map[string]func(*faultInjector){
	"kill":                func(f *faultInjector) { f.crash((*simdisk.Disk).Kill) },
	"kill during a bulk":  (*faultInjector).killDuringBulk,
	"kill after a delete": (*faultInjector).killAfterDelete,
	"restart":             (*faultInjector).restart,
	"power cut":           (*faultInjector).cutPower,
	"restored disk":       (*faultInjector).restoreDisk,
	"lost disk":           (*faultInjector).loseDisk,
	"cut connections":     func(f *faultInjector) { f.mysql.CutConnections() },
	"MySQL down":          func(f *faultInjector) { f.forAWhile(f.mysql.SetDown) },
	"rotated binlog":      func(f *faultInjector) { f.mysql.RotateBinlog() },
	"purged binlog":       (*faultInjector).purgeUnreadBinlog,
	"engine down":         func(f *faultInjector) { f.forAWhile(f.weather.down.Store) },
	"lost replies":        func(f *faultInjector) { f.forAWhile(f.weather.losesReplies.Store) },
	"engine overloaded":   func(f *faultInjector) { f.forAWhile(f.weather.overloaded.Store) },
	"engine restart":      (*faultInjector).restartEngine,
	"restored engine":     (*faultInjector).restoreEngine,
	"deleted index":       (*faultInjector).deleteIndex,
	"blocked index":       (*faultInjector).blockIndex,
	"another writer":      (*faultInjector).writeWithHigherVersion,
	"resync":              func(f *faultInjector) { f.command("resync") },
	"reindex":             func(f *faultInjector) { f.command("reindex") },
	"verify":              func(f *faultInjector) { f.command("verify") },
}

// A faultInjector makes one fault after another. Those that last for a while overlap with the next.
type faultInjector struct {
	machine *machine
	mysql   *fakemysql.Server
	engine  *fakesearch.Engine
	weather *engineWeather
	judge   *judge
	events  *timeline
	random  *rand.Rand

	commandCtx context.Context
	lasting    sync.WaitGroup
	blocked    []string // the physical indexes that have had a write block
}

// inject returns with the process running and every fault ended.
func (f *faultInjector) inject(kinds []string, duration time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), duration+healWithin)
	defer cancel()
	f.commandCtx = ctx
	for end := time.Now().Add(duration); len(kinds) > 0 && !f.events.failed(); {
		f.pause(700 * time.Millisecond)
		if time.Now().After(end) {
			break
		}
		kind := pick(f.random, kinds...)
		f.events.note(kind, "")
		faultKinds[kind](f)
	}
	f.lasting.Wait()
}

// pause sleeps for up to longest, and often for far less.
func (f *faultInjector) pause(longest time.Duration) {
	time.Sleep(between(f.random, 1, pick(f.random, longest/20, longest, longest)))
}

func (f *faultInjector) forAWhile(set func(on bool)) { f.forUpTo(gcDeletes*3/2, set) }

func (f *faultInjector) forUpTo(longest time.Duration, set func(on bool)) {
	set(true)
	length := between(f.random, time.Millisecond, longest)
	f.lasting.Go(func() {
		time.Sleep(length)
		set(false)
	})
}

// crash keeps the process down for up to twice as long as the engine remembers a delete.
func (f *faultInjector) crash(leftOver func(*simdisk.Disk) *simdisk.Disk) {
	f.machine.crash(leftOver)
	f.pause(2 * gcDeletes)
	f.machine.start()
}

// awaitBulk returns when the engine has applied a bulk request with that action and has not replied yet, or after a second.
func (f *faultInjector) awaitBulk(action string) {
	applied := make(chan struct{})
	signal := sync.OnceFunc(func() { close(applied) })
	f.weather.afterBulk.Store(new(func(body []byte) {
		if bytes.Contains(body, []byte(`{"`+action+`":`)) {
			signal()
		}
	}))
	defer f.weather.afterBulk.Store(nil)
	select {
	case <-applied:
	case <-time.After(time.Second):
	}
}

// killDuringBulk leaves the engine with writes that the process does not know to have arrived.
func (f *faultInjector) killDuringBulk() {
	f.awaitBulk("index")
	f.crash((*simdisk.Disk).Kill)
}

// killAfterDelete stays down until the engine has forgotten the delete. The next process takes few messages at a time,
// so that it does not see the delete beside an older write of the same key.
func (f *faultInjector) killAfterDelete() {
	f.awaitBulk("delete")
	f.machine.crash((*simdisk.Disk).Kill)
	time.Sleep(gcDeletes + longestDelay)
	f.machine.scenario.ConsumerRate = 3
	f.machine.start()
}

func (f *faultInjector) restart() {
	f.machine.stop()
	f.pause(2 * gcDeletes)
	f.machine.start()
}

func (f *faultInjector) cutPower() {
	if !f.machine.scenario.SyncFlush {
		f.judge.excuse(replaysOldChanges)
		f.judge.expectFirstCopy()
	}
	f.crash((*simdisk.Disk).CutPower)
}

func (f *faultInjector) restoreDisk() {
	backup := f.machine.snapshot((*simdisk.Disk).Kill)
	f.pause(time.Second)
	f.judge.excuse(replaysOldChanges)
	f.judge.expectFirstCopy()
	f.crash(func(*simdisk.Disk) *simdisk.Disk { return backup.Kill() })
}

func (f *faultInjector) loseDisk() {
	f.judge.expectFirstCopy()
	f.crash(func(*simdisk.Disk) *simdisk.Disk { return simdisk.New(f.random.Uint64()) })
}

func (f *faultInjector) purgeUnreadBinlog() {
	if f.random.IntN(2) == 0 {
		f.mysql.SetDown(true)
		defer f.mysql.SetDown(false)
	} else {
		f.machine.crash((*simdisk.Disk).Kill)
		defer f.machine.start()
	}
	f.pause(time.Second)
	f.mysql.PurgeBinlogs()
}

func (f *faultInjector) restartEngine() {
	f.weather.restarts.Add(1)
	f.engine.Restart()
}

func (f *faultInjector) restoreEngine() {
	backup := f.engine.Snapshot()
	f.pause(time.Second)
	f.judge.excuse(losesDocuments)
	f.weather.restarts.Add(1)
	f.engine.Restore(backup)
	for _, physical := range f.blocked { // nothing else would lift a block that the backup has brought back
		f.events.fail(blockWrites(f.engine, physical, false))
	}
}

func (f *faultInjector) deleteIndex() {
	f.judge.excuse(losesDocuments)
	for _, physical := range f.engine.Resolve(pick(f.random, f.machine.scenario.Indexes...)) {
		f.engine.DeleteIndex(physical)
	}
}

// blockIndex lasts long enough at times for Tailrace to go on with the other indexes of the table.
func (f *faultInjector) blockIndex() {
	for _, physical := range f.engine.Resolve(pick(f.random, f.machine.scenario.Indexes...)) {
		f.blocked = append(f.blocked, physical)
		f.forUpTo(5*time.Second, func(on bool) { f.events.fail(blockWrites(f.engine, physical, on)) })
	}
}

// writeWithHigherVersion chooses a document that stays in its index. If a copy had to remove it, no write would meet the
// higher version, and only a spot check could find the document.
func (f *faultInjector) writeWithHigherVersion() {
	if index := pick(f.random, f.machine.scenario.Indexes...); index != "in_stock" {
		f.judge.excuseOtherWriter()
		f.events.fail(raiseVersion(f.engine, index, permanentID))
	}
}

// command runs one of the operator's commands. Another fault may make it fail, which is no broken promise.
func (f *faultInjector) command(name string) {
	request := fmt.Sprintf(`{"index": %q}`, pick(f.random, f.machine.scenario.Indexes...))
	f.lasting.Go(func() {
		_, err := f.machine.call(f.commandCtx, http.MethodPost, "/v1/"+name, request)
		f.events.note("command ends", "%s %s: %v", name, request, err)
		if f.commandCtx.Err() != nil {
			f.events.fail(fmt.Errorf("%s has not ended %v after the last fault", name, healWithin))
		}
	})
}
