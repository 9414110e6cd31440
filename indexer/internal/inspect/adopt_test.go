package inspect

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/internal/config"
)

func TestRequireAdoptable(t *testing.T) {
	routed := &engine.Index{Mappings: engine.Object{"_routing": engine.Object{"required": true}}}
	for name, c := range map[string]struct {
		index     *engine.Index
		documents int
		adopt     bool
		refusal   string
	}{
		"empty":            {new(engine.Index), 0, false, ""},
		"with documents":   {new(engine.Index), 3, false, "holds 3 documents"},
		"with adopt":       {new(engine.Index), 3, true, ""},
		"requires routing": {routed, 3, true, "requires a routing value"},
	} {
		client := enginetest.Client(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"count":%d}`, c.documents) })
		err := RequireAdoptable(t.Context(), client, config.Index{Name: "products"}, "products", c.index, c.adopt)
		if c.refusal == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.refusal, name)
		}
	}
}
