package fakesearch_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tailrace/integration/sim/fakesearch"
)

// do sends a request that must succeed, and gives the reply.
func do(t testing.TB, engine *fakesearch.Engine, request, body string) string {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	status, reply := send(t, engine, method, path, body)
	if status != 200 {
		t.Fatalf("%s: status %d: %s", request, status, reply)
	}
	return string(reply)
}

func requireSearchable(t *testing.T, engine *fakesearch.Engine, name string, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(engine.Searchable(name))); !slices.Equal(got, want) {
		t.Fatalf("a search of %s finds %q, want %q", name, got, want)
	}
}

func requireContains(t *testing.T, reply, want string) {
	t.Helper()
	if !strings.Contains(reply, want) {
		t.Fatalf("%s lacks %s", reply, want)
	}
}

func TestPeriodicRefreshShowsOnlyEarlierWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := fakesearch.New(fakesearch.Options{})
		do(t, engine, "PUT /i", `{"aliases": {"name": {}}}`)
		do(t, engine, "POST /i/_bulk", put("a", 1, `{}`))
		time.Sleep(999 * time.Millisecond)
		requireSearchable(t, engine, "name")
		time.Sleep(2500 * time.Millisecond)
		do(t, engine, "POST /i/_bulk", put("b", 1, `{}`))
		requireSearchable(t, engine, "name", "a")
		time.Sleep(501 * time.Millisecond)
		requireSearchable(t, engine, "name", "a", "b")

		do(t, engine, "PUT /i/_settings", `{"index.refresh_interval": "-1"}`)
		do(t, engine, "POST /i/_bulk", remove("a", 2))
		time.Sleep(time.Hour)
		requireSearchable(t, engine, "name", "a", "b")
		requireContains(t, do(t, engine, "GET /i/_stats/refresh", ""), `"external_total":3`)
		do(t, engine, "POST /i/_refresh", "")
		requireSearchable(t, engine, "name", "b")
		requireContains(t, do(t, engine, "GET /i/_stats/refresh", ""), `"external_total":4`)
	})
}

func TestOptionOverridesHowLongDeletesAreRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := fakesearch.New(fakesearch.Options{GCDeletes: time.Second})
		do(t, engine, "PUT /i", `{"settings": {"index.gc_deletes": "1h"}}`)
		do(t, engine, "POST /i/_bulk", remove("a", 2))
		time.Sleep(time.Second)
		requireContains(t, do(t, engine, "POST /i/_bulk", put("a", 1, `{}`)), `"status":409`)
		time.Sleep(time.Millisecond)
		requireContains(t, do(t, engine, "POST /i/_bulk", put("a", 1, `{}`)), `"status":201`)
	})
}

func TestEachRestartShowsAsANewRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := fakesearch.New(fakesearch.Options{})
		do(t, engine, "POST /i/_bulk", put("a", 1, `{}`))
		definition, files := do(t, engine, "GET /i", ""), engine.Snapshot()
		seen := []string{do(t, engine, "GET /i/_recovery", "")}
		requireNewRecovery := func() {
			t.Helper()
			recovery := do(t, engine, "GET /i/_recovery", "")
			if slices.Contains(seen, recovery) || !strings.Contains(recovery, "EXISTING_STORE") {
				t.Fatalf("the recovery is %s, after %q", recovery, seen)
			}
			seen = append(seen, recovery)
		}
		for range 2 { // a snapshot can be restored again
			do(t, engine, "POST /i/_bulk", remove("a", 2)+put("b", 1, `{"added":1}`))
			do(t, engine, "PUT /other", `{}`)
			engine.Restart()
			requireNewRecovery()
			requireSearchable(t, engine, "i", "b")

			engine.Restore(files)
			requireNewRecovery()
			requireSearchable(t, engine, "i", "a")
			if got := do(t, engine, "GET /i", ""); got != definition || engine.Resolve("other") != nil {
				t.Fatalf("the restored index is %s, want %s; the other is %q", got, definition, engine.Resolve("other"))
			}
		}
	})
}

func TestIndexMadeAnewHasAnotherUUID(t *testing.T) {
	engine := fakesearch.New(fakesearch.Options{})
	do(t, engine, "PUT /i", `{"aliases": {"name": {}}}`)
	const uuid = "GET /i?filter_path=*.settings.index.uuid"
	first := do(t, engine, uuid, "")
	if engine.Searchable("name") == nil || !slices.Equal(engine.Resolve("name"), []string{"i"}) {
		t.Fatal("the alias does not lead to the index")
	}
	engine.DeleteIndex("name")
	if engine.Searchable("name") != nil {
		t.Fatal("the deleted index can be searched")
	}
	do(t, engine, "PUT /i", "")
	if second := do(t, engine, uuid, ""); second == first {
		t.Fatalf("both indexes have %s", first)
	}
}

func TestHooksSeeThePhysicalIndex(t *testing.T) {
	var applied []string
	engine := fakesearch.New(fakesearch.Options{
		RejectItem: func(index, id string) int { return map[string]int{"i/busy": 429}[index+"/"+id] },
		OnWrite: func(index, id string, version int64, source []byte) {
			applied = append(applied, fmt.Sprintf("%s/%s@%d %s", index, id, version, source))
		},
	})
	do(t, engine, "PUT /i", `{"aliases": {"name": {}}}`)
	reply := do(t, engine, "POST /name/_bulk", put("a", 2, `{}`)+put("busy", 2, `{}`)+put("a", 1, `{}`)+remove("a", 3))
	requireContains(t, reply, `"status":429,"error":{"type":"es_rejected_execution_exception"`)
	if want := []string{"i/a@2 {}", "i/a@3 "}; !slices.Equal(applied, want) {
		t.Fatalf("applied %q, want %q", applied, want)
	}
}

func TestUnsupportedRequestsAreRefusedAndListed(t *testing.T) {
	for _, each := range []struct{ method, path, body, want string }{
		{"POST", "/i/_close", "", "this endpoint"},
		{"POST", "/i/_count?q=x", "", "the parameter q"},
		{"POST", "/i/_search", `{"query": {"range": {}}}`, "the query range"},
		{"POST", "/i/_search", `{"from": 1}`, "the option from of a search"},
		{"POST", "/i/_bulk", `{"update":{"_id":"a"}}` + "\n{}\n", "the bulk action update"},
		{"PUT", "/i/_settings", `{"default_pipeline": "p"}`, "the setting index.default_pipeline"},
	} {
		engine := fakesearch.New(fakesearch.Options{})
		do(t, engine, "PUT /i", "")
		status, _ := send(t, engine, each.method, each.path, each.body)
		if want := []string{each.method + " " + each.path + ": " + each.want}; status != 400 || !slices.Equal(engine.Unsupported(), want) {
			t.Errorf("status %d and %q, want 400 and %q", status, engine.Unsupported(), want)
		}
	}
}
