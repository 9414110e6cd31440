package sink

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/pace"
	"tailrace/queue"
)

func TestReplicasAreAwaitedWhileTheyMayCome(t *testing.T) {
	unplaced, filling, started := engine.Health{Nodes: 2, Unassigned: 1}, engine.Health{Nodes: 2, Initializing: 1}, engine.Health{Nodes: 2}
	for name, c := range map[string]struct {
		bySecond []engine.Health // the last one lasts
		want     time.Duration
	}{
		"one node":              {[]engine.Health{{Nodes: 1, Unassigned: 1}}, 0},
		"placed after a moment": {[]engine.Health{unplaced, filling, filling, started}, 3 * time.Second},
		"slow to fill":          {[]engine.Health{filling, filling, filling, filling, filling, filling, filling, unplaced, filling, started}, 9 * time.Second},
		"never placed":          {[]engine.Health{unplaced}, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := awaitReplicas(t.Context(), func() (engine.Health, error) {
				return c.bySecond[min(int(time.Since(began)/time.Second), len(c.bySecond)-1)], nil
			})
			if took := time.Since(began); err != nil || took != c.want {
				t.Errorf("%s: waited %v, want %v (%v)", name, took, c.want, err)
			}
		})
	}
}

// ownedIndex has one physical index, "i", which Tailrace has created.
type ownedIndex struct{ Index }

func (ownedIndex) Entry() *catalog.Entry {
	return &catalog.Entry{Live: catalog.PhysicalIndex{Name: "i", Owned: true}}
}

func TestSettingsAreRestoredAlthoughAWriterOverwroteTheMeta(t *testing.T) {
	// This engine never keeps a change of _meta, as if a writer raised the ceiling at the same moment each time.
	settings := `{"index.number_of_replicas":"2","index.refresh_interval":"5s"}`
	before := settings
	client := enginetest.Client(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/_settings") {
			body, _ := io.ReadAll(r.Body)
			settings = strings.ReplaceAll(string(body), ":0", `:"0"`)
		}
		fmt.Fprintf(w, `{"i":{"mappings":{"_meta":{"tailrace":{"v":1}}},"settings":%s}}`, settings)
	})
	log, err := queue.Open(queue.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	s, err := New(Options{Log: log, Client: client, Meta: meta.NewStore(client), Requests: make(pace.Slots, 1)}, ownedIndex{}, ownedIndex{}.Entry().Live)
	require.NoError(t, err)

	for range 2 { // a copy that starts again must not take the settings of the load for the index's own
		require.NoError(t, s.Expect(t.Context(), largeLoadRows, 0))
		require.JSONEq(t, `{"index.number_of_replicas":"0","index.refresh_interval":"-1"}`, settings)
	}
	require.NoError(t, s.EndLoad(t.Context()))
	assert.JSONEq(t, before, settings)
	left, err := log.State(t.Context(), catalog.RestoreKey("i"))
	require.NoError(t, err)
	assert.Empty(t, left)
}
