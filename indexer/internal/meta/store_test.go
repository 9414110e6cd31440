package meta

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/engine/enginetest"
)

// storeOf gives a Store for one index, "i", which starts with this _meta. puts has the body of each change.
func storeOf(t *testing.T, initial string) (store *Store, puts *[]string) {
	t.Helper()
	mappings, puts := `{"_meta":`+initial+`}`, new([]string)
	return NewStore(enginetest.Client(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			body, _ := io.ReadAll(r.Body)
			mappings, *puts = string(body), append(*puts, string(body))
		}
		fmt.Fprintf(w, `{"i":{"mappings":%s}}`, mappings)
	})), puts
}

func TestTheCeilingRisesInWholeStepsAndKeepsOtherMeta(t *testing.T) {
	store, puts := storeOf(t, `{"team":"search"}`)
	for _, version := range []uint64{1, ceilingStep} {
		ceiling, err := store.RaiseCeiling(t.Context(), "i", version)
		require.NoError(t, err)
		assert.Equal(t, 2*ceilingStep, ceiling)
	}
	require.Len(t, *puts, 1)
	assert.Contains(t, (*puts)[0], `"team":"search"`)
}

func TestAnotherPipelinesStampKeepsWritersOut(t *testing.T) {
	store, _ := storeOf(t, `{"tailrace":{"v":1,"owner":{"pipeline":"theirs"}}}`)
	require.NoError(t, store.RequireStamp(t.Context(), "i", "theirs"))
	require.ErrorContains(t, store.RequireStamp(t.Context(), "i", "ours"), "another Tailrace")
}

func TestANewerFormatIsNotOverwritten(t *testing.T) {
	store, puts := storeOf(t, `{"tailrace":{"v":2}}`)
	_, err := store.RaiseCeiling(t.Context(), "i", 1)
	require.ErrorIs(t, err, ErrNewerFormat)
	assert.Empty(t, *puts)
}

func TestACeilingThatAnotherProcessOverwroteIsRaisedAgain(t *testing.T) {
	store, puts := storeOf(t, `{"tailrace":{"v":1}}`)
	raised, err := store.RaiseCeiling(t.Context(), "i", 1)
	require.NoError(t, err)
	// The source had read the _meta before that, and now stores its own change.
	_, err = NewStore(store.client).Edit(t.Context(), "i", func(m *Meta, _ *engine.Index) bool {
		m.Ceiling, m.Restore = 0, map[string]string{"index.number_of_replicas": "2"}
		return true
	})
	require.NoError(t, err)

	require.NoError(t, store.RequireStamp(t.Context(), "i", "ours"))
	last := (*puts)[len(*puts)-1]
	assert.Contains(t, last, fmt.Sprintf(`"ceiling":%d`, raised))
	assert.Contains(t, last, `"index.number_of_replicas":"2"`)
}
