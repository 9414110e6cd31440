package write

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/stored"
	"tailrace/queue"
)

func TestARemoteWriterRaisesTheCeilingItselfIfNoSourceAnswers(t *testing.T) {
	t.Parallel()
	log, err := queue.Open(queue.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer log.Close()
	var put atomic.Value
	client := enginetest.Client(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			body, _ := io.ReadAll(r.Body)
			put.Store(string(body))
		}
		fmt.Fprint(w, `{"i":{"mappings":{"_meta":{"tailrace":{"v":1}}}}}`)
	})
	w := &writer{pool: &Pool{options: Options{Remote: true, Meta: meta.NewStore(client)}}, log: log, index: catalog.PhysicalIndex{Name: "i"}}

	ceiling, err := w.raiseCeiling(t.Context(), 7)
	require.NoError(t, err)
	assert.Greater(t, ceiling, uint64(7))
	assert.Contains(t, put.Load(), fmt.Sprintf(`"ceiling":%d`, ceiling))
	requests, err := stored.Load[catalog.CeilingRequest](t.Context(), log, catalog.CeilingPrefix)
	require.NoError(t, err)
	assert.Equal(t, map[string]catalog.CeilingRequest{"i/7": {Index: "i", Version: 7}}, requests, "a source that comes back finds the request")
}
