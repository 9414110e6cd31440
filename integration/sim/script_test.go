package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"tailrace/integration/sim/fakemysql"
	"tailrace/integration/sim/fakesearch"
	"tailrace/internal/pace"
)

// isolatedWithin is the longest that a fault may delay a document that does not depend on it.
const isolatedWithin = 2 * time.Second

// A script is a fixed sequence of faults and checks on the index items. It runs beside a probe of two healthy indexes.
type script struct {
	// rule is that of items. The tables are those of scriptTables.
	rule string
	// copyRate, unless it is 0, makes a copy take seconds.
	copyRate int
	play     func(*stage)
}

const itemCount = 200

// scriptTables has an item for each id up to itemCount, and one part for each item. All items but the last are of kind 1.
func scriptTables() []string {
	return []string{
		"CREATE TABLE kinds (id INT PRIMARY KEY, stamp INT)",
		"INSERT INTO kinds VALUES (1, 0), (2, 0)",
		createItems,
		insertItems(1, itemCount),
		fmt.Sprint("UPDATE items SET kind_id = 2 WHERE id = ", itemCount),
		"CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, stamp INT, KEY (item_id))",
		"INSERT INTO parts VALUES " + tuples("(%[1]d, %[1]d, 0)", 1, itemCount),
		"CREATE TABLE flat (id INT PRIMARY KEY, stamp INT)",
		"CREATE TABLE built (id INT PRIMARY KEY)",
		"CREATE TABLE built_child (id INT PRIMARY KEY, stamp INT)",
		"INSERT INTO flat VALUES (1, 0)",
		"INSERT INTO built VALUES (1)",
		"INSERT INTO built_child VALUES (1, 0)",
	}
}

const createItems = "CREATE TABLE items (id INT PRIMARY KEY, stamp INT, kind_id INT, weight INT, amount VARCHAR(9), KEY (kind_id))"

func insertItems(first, last int) string {
	return "INSERT INTO items VALUES " + tuples("(%d, 0, 1, 0, '1')", first, last)
}

func tuples(format string, first, last int) string {
	var all []string
	for id := first; id <= last; id++ {
		all = append(all, fmt.Sprintf(format, id))
	}
	return strings.Join(all, ", ")
}

// A stage is what a script acts on.
type stage struct {
	mysql   *fakemysql.Server
	engine  *fakesearch.Engine
	machine *machine
	events  *timeline
}

// run must be called inside a synctest bubble. The seed decides the delays, and the settings that the script leaves open.
func (script script) run(seed uint64, trace bool) Result {
	s := newScenario(seed)
	s.Indexes, s.Faults, s.Connections, s.ConsumerRate, s.CopyRate = nil, nil, 4, 0, script.copyRate
	s.Queues = 4 // so that one index can have a batch for each connection and each bulk request
	s.OtherRules = []string{
		"items: " + script.rule,
		"flat: {table: flat}",
		"built: {table: built, embed: {stamp: {table: built_child, join: built_child.id = built.id, value: stamp}}}",
	}
	events, delays := newTimeline(trace), &delays{seed: seed}
	events.note("scenario", "%+v", s)
	mysql := s.newMySQL(delays, events)
	defer mysql.Close()
	engine := fakesearch.New(fakesearch.Options{GCDeletes: time.Minute})
	machine := newMachine(s, &network{mysql: mysql, engine: engine, weather: new(engineWeather), delays: delays, events: events}, events)
	defer machine.shutDown()

	st := &stage{mysql: mysql, engine: engine, machine: machine, events: events}
	for _, statement := range scriptTables() {
		st.commit(statement)
	}
	machine.start()
	st.wait()
	stopProbing := st.probe()
	script.play(st)
	stopProbing()
	st.wait()
	st.require("nothing is parked in the end", len(st.parked()) == 0)
	return events.result(unsupported(mysql, engine))
}

func (st *stage) commit(statements ...string) {
	st.events.note("transaction", "%.200s", strings.Join(statements, "; "))
	st.events.fail(st.mysql.Commit(0, statements...))
}

// every runs an action at once and then after each pause, until stop.
func (st *stage) every(pause time.Duration, action func(turn int)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for turn := 1; ctx.Err() == nil; turn++ {
			action(turn)
			_ = pace.Sleep(ctx, pause) // the loop's condition sees the error too
		}
	})
	return func() { cancel(); running.Wait() }
}

// probe changes the healthy indexes again and again, and requires each change to be searchable in time.
func (st *stage) probe() (stop func()) {
	return st.every(300*time.Millisecond, func(stamp int) {
		st.commit(fmt.Sprint("UPDATE flat SET stamp = ", stamp), fmt.Sprint("UPDATE built_child SET stamp = ", stamp))
		st.within(isolatedWithin, "a change of the healthy indexes is searchable", func() bool {
			return st.count("flat", "stamp", stamp) == 1 && st.count("built", "stamp", stamp) == 1
		})
	})
}

func (st *stage) require(what string, holds bool) {
	if !holds {
		st.events.fail(fmt.Errorf("Isolated is broken: it is not so that %s", what))
	}
}

// within returns as soon as the condition holds, and fails the run if that takes too long.
func (st *stage) within(limit time.Duration, what string, condition func() bool) {
	for deadline := time.Now().Add(limit); !st.events.failed() && !condition(); time.Sleep(100 * time.Millisecond) {
		st.require(fmt.Sprintf("%s within %v", what, limit), time.Now().Before(deadline))
	}
}

func (st *stage) wait() {
	st.within(healWithin, "wait succeeds", func() bool {
		_, err := st.machine.call(context.Background(), http.MethodPost, "/v1/wait?timeout=10s", "")
		return err == nil
	})
}

// count gives the number of searchable documents in which a field has that value.
func (st *stage) count(index, field string, value any) (count int) {
	for _, source := range st.engine.Searchable(index) {
		var document map[string]any
		st.events.fail(json.Unmarshal(source, &document))
		if fmt.Sprint(document[field]) == fmt.Sprint(value) {
			count++
		}
	}
	return count
}

// get reads a route's reply.
func (st *stage) get(route string, into any) {
	body, err := st.machine.call(context.Background(), http.MethodGet, route, "")
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	st.events.fail(err)
}

// parked gives the ids of the parked documents, in order.
func (st *stage) parked() []string {
	var entries []struct{ ID, Reason string }
	st.get("/v1/parked", &entries)
	reasons := map[string]string{}
	for _, entry := range entries {
		st.require("a parked document has a reason", entry.Reason != "")
		reasons[entry.ID] = entry.Reason
	}
	return slices.Sorted(maps.Keys(reasons))
}
