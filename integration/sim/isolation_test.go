package sim

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/binlog"
	"tailrace/lagmon/report"
)

const (
	withKind  = "{table: items, embed: {kind: {table: kinds, join: kinds.id = items.kind_id, value: stamp}}}"
	withParts = "{table: items, embed: {parts: {table: parts, join: parts.item_id = items.id, many: true, value: stamp}}}"
)

var scripts = map[string]script{
	"failing expression": {rule: `{table: items, fields: {f: "weight * 9223372036854775807"}}`, play: poison("weight = 2")},
	"rejected document":  {rule: "{table: items, mapping: {amount: {type: integer}}}", play: poison("amount = 'many'")},
	"recurring truncate": {rule: withKind, play: keepReloadingKinds, copyRate: itemCount / 4},
	"restored dump":      {rule: "{table: items}", play: restoreDump},
	"dropped column":     {rule: "{table: items, columns: [id, stamp, weight]}", play: dropColumn},
	"locked table":       {rule: withKind, play: lockKinds},
	"slow query":         {rule: withParts, play: limitQueryTime},
	"stopped lookups":    {rule: withKind, play: deleteWorkGroups},
}

// TestIsolated plays each script under a few seeds.
func TestIsolated(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= *scriptSeeds; seed++ {
				result := inBubble(t, func() Result { return script.run(seed, *trace) })
				if result.Failure != nil {
					t.Fatalf("%s\nseed %d: %v", result.Timeline(), seed, result.Failure)
				}
			}
		})
	}
}

// stampItems changes every item, and requires all but the parked ones to arrive in time.
func (st *stage) stampItems(stamp int, parked ...string) {
	st.commit(fmt.Sprint("UPDATE items SET stamp = ", stamp))
	st.within(isolatedWithin, fmt.Sprintf("all items but %v have stamp %d", parked, stamp), func() bool {
		return st.count("items", "stamp", stamp) == itemCount-len(parked) && slices.Equal(st.parked(), parked)
	})
}

func poison(assignment string) func(*stage) {
	return func(st *stage) {
		st.commit("UPDATE items SET " + assignment + " WHERE id IN (17, 18, 90)")
		st.stampItems(1, "17", "18", "90")
		st.stampItems(2, "17", "18", "90")
		st.commit("UPDATE items SET weight = 0, amount = '1'")
		st.stampItems(3)
	}
}

// keepReloadingKinds leaves out the kind of the last item. Only a copy that reaches the end of the table can show that.
func keepReloadingKinds(st *stage) {
	stop := st.every(time.Second, func(int) {
		st.commit("TRUNCATE kinds")
		st.commit("INSERT INTO kinds VALUES (1, 0)")
	})
	st.within(time.Minute, "the last item loses its kind", func() bool {
		return strings.Contains(string(st.engine.Searchable("items")[fmt.Sprint(itemCount)]), `"kind":null`)
	})
	stop()
}

func restoreDump(st *stage) {
	stop := st.every(100*time.Millisecond, func(int) {
		st.require("searchers see every item during the restore", len(st.engine.Searchable("items")) == itemCount)
	})
	st.commit("DROP TABLE items")
	time.Sleep(time.Second)
	st.commit(createItems)
	for first := 1; first < itemCount; first += itemCount / 4 {
		time.Sleep(time.Second)
		st.commit(insertItems(first, first+itemCount/4-1))
	}
	st.wait()
	stop()
	st.require("the items are those of the dump", st.count("items", "kind_id", 1) == itemCount)
}

func dropColumn(st *stage) {
	st.commit("ALTER TABLE items DROP COLUMN weight")
	st.commit("UPDATE items SET stamp = 1")
	time.Sleep(10 * time.Second)
	var status report.Status
	st.get("/v1/status", &status)
	st.require("status names the column", strings.Contains(status.Diagnosis, "weight"))
	st.commit("ALTER TABLE items ADD COLUMN weight INT DEFAULT 7")
	st.wait()
	st.require("the items have the new column", st.count("items", "weight", 7) == itemCount)
}

// deleteWorkGroups stops the consumer that looks up the items of a kind.
func deleteWorkGroups(st *stage) {
	var queues []report.Queue
	st.get("/v1/queues?index=items", &queues)
	if len(queues) == 0 {
		st.require("items has queues", false)
		return
	}
	group := binlog.WorkGroup(strings.TrimSuffix(queues[0].Topic, ".work"))
	_, err := st.machine.call(context.Background(), http.MethodDelete, "/v1/queue/groups?force=true&group="+url.QueryEscape(group), "")
	st.events.fail(err)
	time.Sleep(5 * time.Second) // for the copy that makes up for the group, which would bring the next change too
	st.commit("UPDATE kinds SET stamp = 1")
	st.within(isolatedWithin, "a change of the kinds reaches the items", func() bool { return st.count("items", "kind", 1) == itemCount })
}

// lockKinds outlasts Tailrace's lock_wait_timeout, so that its retries are checked too.
func lockKinds(st *stage) {
	unlock := st.mysql.LockTable("kinds")
	stopChanging := st.every(400*time.Millisecond, func(turn int) {
		st.commit(fmt.Sprintf("UPDATE items SET stamp = %d WHERE id %% 20 = %d", -turn, turn%20))
	})
	stopWatching := st.every(100*time.Millisecond, func(int) {
		st.require("an ALTER of items would not wait for Tailrace", st.mysql.MetadataLockAge("items") < 500*time.Millisecond)
	})
	time.Sleep(12 * time.Second)
	st.require("the lock holds up the items", st.count("items", "stamp", 0) == itemCount)
	stopWatching()
	stopChanging()
	unlock()
	st.wait()
	st.stampItems(1)
}

func limitQueryTime(st *stage) {
	st.mysql.SlowDown("parts", 20*time.Millisecond, 200*time.Millisecond)
	st.commit("UPDATE items SET stamp = 1")
	st.within(time.Minute, "smaller batches get past the limit", func() bool { return st.count("items", "stamp", 1) == itemCount })
}
