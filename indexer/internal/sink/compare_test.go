package sink

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

// fixedIndex is an Index whose entry never changes.
type fixedIndex struct {
	Index
	entry *catalog.Entry
}

func (f fixedIndex) Entry() *catalog.Entry { return f.entry }

func TestCompareNamesEachKindOfDifference(t *testing.T) {
	client := enginetest.Client(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/i-1" {
			fmt.Fprint(w, `{"i-1":{}}`)
			return
		}
		fmt.Fprint(w, `{"docs":[{"found":true,"_source":{"n": 1}},{"found":true,"_source":{"n":0}},{"found":false},{"found":true,"_source":{}}]}`)
	})
	entry := &catalog.Entry{Live: catalog.PhysicalIndex{Name: "i-1", Rule: config.Index{Name: "i", Shape: config.Shape{Database: "shop", Table: "products"}}}}
	s, err := New(Options{Client: client}, fixedIndex{entry: entry}, entry.Live)
	require.NoError(t, err)
	row := []byte(`{"n":1}`)
	differences, err := s.Compare(t.Context(), []change.Row{{Key: "same", JSON: row}, {Key: "stale", JSON: row}, {Key: "missing", JSON: row}, {Key: "extra"}})
	require.NoError(t, err)
	kinds := map[string]string{}
	for _, each := range differences {
		kinds[each.Key] = each.Kind
	}
	assert.Equal(t, map[string]string{"stale": change.Stale, "missing": change.Missing, "extra": change.Extra}, kinds)

	entry.Live.Name = "i-2"
	_, err = s.Compare(t.Context(), nil)
	require.ErrorIs(t, err, change.ErrSuperseded)
}
