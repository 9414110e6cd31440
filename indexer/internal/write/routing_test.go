package write

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

// threeShards holds the copies of one id. A routing value is a number, and leads to the shard of its remainder.
type threeShards struct {
	copies  [3]engine.Document
	actions []string
}

func shardOf(routing string) int {
	number, _ := strconv.Atoi(routing)
	return number % 3
}

func (s *threeShards) serve(w http.ResponseWriter, r *http.Request) {
	body := json.NewDecoder(r.Body)
	switch path.Base(r.URL.Path) {
	case "_search_shards":
		fmt.Fprintf(w, `{"shards": [[{"shard": %d}]]}`, shardOf(r.URL.Query().Get("routing")))
	case "_mget":
		_ = json.NewEncoder(w).Encode(engine.Object{"docs": s.copies})
	case "_bulk":
		var items []string
		for line := (map[string]json.RawMessage{}); body.Decode(&line) == nil; clear(line) {
			if s.apply("index", line["index"]) || s.apply("delete", line["delete"]) {
				items = append(items, `{"index":{"status":200}}`)
			}
		}
		fmt.Fprintf(w, `{"errors":false,"items":[%s]}`, strings.Join(items, ","))
	default:
		fmt.Fprint(w, `{"t": {"settings": {"index.number_of_shards": "3"}, "mappings": {"_meta": {"tailrace": {"ceiling": 100}}}}}`)
	}
}

func (s *threeShards) apply(kind string, encoded []byte) (isAction bool) {
	var action struct {
		Routing string
		Version uint64
		Type    string `json:"version_type"`
	}
	if json.Unmarshal(encoded, &action) != nil {
		return false
	}
	s.actions = append(s.actions, fmt.Sprintf("%s %s v%d%s", kind, action.Routing, action.Version, strings.TrimPrefix(action.Type, "external")))
	s.copies[shardOf(action.Routing)] = engine.Document{Found: kind == "index", Routing: action.Routing, Version: action.Version}
	return true
}

func TestARoutedWriteLeavesOneCopy(t *testing.T) {
	t.Parallel()
	type copies = map[string]uint64 // versions by routing value
	to := func(shop string) item { return item{op: change.Update, row: []byte(`{"shop":` + shop + `}`)} }
	for name, c := range map[string]struct {
		before           copies
		item             item // it has the version 5
		actions          string
		outdated, parked bool
	}{
		"new":                     {item: to("1"), actions: "index 1 v5"},
		"in place":                {before: copies{"1": 4}, item: to("1"), actions: "index 1 v5"},
		"to another shard":        {before: copies{"1": 4}, item: to("2"), actions: "index 2 v5, delete 1 v5_gte"},
		"within its shard":        {before: copies{"1": 4}, item: to(`"4"`), actions: "index 4 v5"},
		"an older write again":    {before: copies{"2": 6}, item: to("1"), outdated: true},
		"the same write again":    {before: copies{"1": 4, "2": 5}, item: to("2"), actions: "delete 1 v5_gte"},
		"built twice":             {before: copies{"1": 5, "2": 5}, item: to("2"), actions: "delete 1 v5_gte"},
		"another program's":       {before: copies{"2": 101}, item: to("1"), parked: true},
		"a delete":                {before: copies{"1": 3, "2": 4}, item: item{op: change.Delete}, actions: "delete 1 v5, delete 2 v5"},
		"a sweep after a write":   {before: copies{"1": 3, "2": 6}, item: item{op: change.Delete}, actions: "delete 1 v5_gte", outdated: true},
		"a delete after a crash":  {item: item{op: change.Delete, inherited: true}, actions: "delete 0 v5, delete 1 v5, delete 2 v5"},
		"NULL":                    {before: copies{"1": 4}, item: to("null"), parked: true},
		"a list":                  {item: to("[1]"), parked: true},
		"an object":               {item: to(`{"a":1}`), parked: true},
		"unreadable, with a twin": {before: copies{"1": 3, "2": 4}, item: item{op: change.Reject, rejection: "bad"}, actions: "delete 1 v4_gte", parked: true},
	} {
		shards := new(threeShards)
		for routing, version := range c.before {
			shards.copies[shardOf(routing)] = engine.Document{Found: true, Routing: routing, Version: version}
		}
		b := routedBatch(t, enginetest.Client(t, shards.serve))
		c.item.id, c.item.version = []byte("1"), 5
		b.items = append(b.items, c.item)
		require.NoError(t, b.writeAll(t.Context()), name)
		require.NoError(t, b.settleUnsent(t.Context()), name)
		assert.Equal(t, c.actions, strings.Join(shards.actions, ", "), name)
		assert.Equal(t, []bool{c.outdated, c.parked}, []bool{b.items[0].outdated, b.items[0].rejection != ""}, name)
		b.release()
	}
}

func routedBatch(t *testing.T, client *engine.Client) *batch {
	t.Helper()
	rule := config.Index{Name: "t", Shape: config.Shape{Database: "d", Table: "t"}, Routing: "shop"}
	layout, err := document.NewLayout(rule)
	require.NoError(t, err)
	w := &writer{
		pool: NewPool(Options{Client: client, Meta: meta.NewStore(client)}), index: catalog.PhysicalIndex{Name: "t", WriteTo: "t", Rule: rule},
		layout: layout, pacing: newPacing(), started: time.Now(),
	}
	b := newBatch(w, w.newWorker())
	b.layout = layout
	return b
}
