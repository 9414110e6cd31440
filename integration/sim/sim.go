// Package sim runs a whole Tailrace process against a MySQL, a search engine and a disk that are in memory, on the fake
// clock of testing/synctest. One seed decides the configuration, the application's statements, every delay and every
// fault. docs/simulator.md says how to run it, and how to read a failure.
package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"tailrace/integration/sim/fakemysql"
	"tailrace/integration/sim/fakesearch"
)

const (
	// gcDeletes is far below the engine's real minute, so that a short downtime outlasts it. It is still longer than any
	// request can be in flight, as Forward requires.
	gcDeletes = time.Second
	// quietStart is about how long the first copy takes without stalls. Sleeping through it costs less than a wait's polls.
	quietStart = 120 * time.Millisecond
	// healWithin is how long Tailrace may take to catch up once the writes and the faults have ended.
	healWithin = 2 * time.Minute
)

// A Result is the outcome of one run.
type Result struct {
	// Failure is the first broken promise, or nil.
	Failure error
	// Counts says how often each kind of statement, fault and check took place.
	Counts map[string]int
	// Timeline returns all that happened, with Tailrace's log.
	Timeline func() string
}

// Run simulates one seed. It must be called inside a synctest bubble. With trace, the timeline has every request too.
func Run(seed uint64, trace bool) Result {
	s := newScenario(seed)
	events := newTimeline(trace)
	events.note("scenario", "%+v", s)
	delays := &delays{seed: seed}
	mysql := s.newMySQL(delays, events)
	defer mysql.Close()

	judge := newJudge(s.Indexes, events)
	weather := new(engineWeather)
	engine := fakesearch.New(fakesearch.Options{
		GCDeletes: gcDeletes, OnWrite: judge.written,
		RejectItem: func(_, id string) int { return weather.itemStatus(delays, id) },
	})
	machine := newMachine(s, &network{mysql: mysql, engine: engine, weather: weather, delays: delays, events: events}, events)
	defer machine.shutDown()

	app := &application{scenario: s, mysql: mysql, judge: judge, events: events, random: s.random("application")}
	faults := &faultInjector{machine: machine, mysql: mysql, engine: engine, weather: weather, judge: judge, events: events, random: s.random("faults")}
	watcher := &observer{machine: machine, engine: engine, judge: judge, events: events}

	app.setUp()
	machine.start()
	if s.AwaitsFirstCopy {
		time.Sleep(quietStart)
		watcher.requireHealed()
	}
	delays.stallPercent.Store(int64(s.StallPercent))
	watching, stopWatching := context.WithCancel(context.Background())
	var watchers, actors sync.WaitGroup
	watchers.Go(func() { watcher.keepReadingStatus(watching, s.random("status")) })
	watchers.Go(func() { watcher.keepWaiting(watching, s.random("wait"), s.Waits) })
	actors.Go(func() { app.work(s.Duration) })
	actors.Go(func() { faults.inject(s.Faults, s.Duration) })
	actors.Wait()

	time.Sleep(time.Until(mysql.AllVisibleAt()) + time.Millisecond)
	watcher.requireHealed()
	stopWatching()
	watchers.Wait()
	return events.result(unsupported(mysql, engine))
}

func (s scenario) newMySQL(delays *delays, events *timeline) *fakemysql.Server {
	return fakemysql.New(fakemysql.Options{
		Database: "shop", GTIDs: s.GTIDs, FullMetadata: s.FullMetadata, MinimalImage: s.MinimalImage,
		Delay: func(what string) time.Duration {
			events.trace("mysql", what)
			return delays.of(what)
		},
	})
}

// unsupported returns an error if either fake got a request that it does not know.
func unsupported(mysql *fakemysql.Server, engine *fakesearch.Engine) error {
	if unknown := slices.Concat(mysql.Unsupported(), engine.Unsupported()); len(unknown) > 0 {
		return fmt.Errorf("a fake does not understand this, so teach it: %s", unknown[0])
	}
	return nil
}

// between returns a duration from low up to high.
func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

var errNotRunning = errors.New("the process is not running")
