package verify

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/indexer/internal/lifecycle"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
)

// A fakeIndex is an Index with one physical index, which is never replaced.
type fakeIndex struct {
	Index
	live   *sink.Sink
	source fakeSource
	copied func()
}

func (*fakeIndex) Name() string                    { return "products" }
func (f *fakeIndex) Live() *sink.Sink              { return f.live }
func (f *fakeIndex) Source() lifecycle.Source      { return f.source }
func (*fakeIndex) Reconcile(context.Context) error { return nil }
func (f *fakeIndex) OnCopied(notify func())        { f.copied = notify }

type fakeSource struct {
	lifecycle.Source
	report change.Report
}

func (f fakeSource) Verify(context.Context, string, change.Verification) (change.Report, error) {
	return f.report, nil
}

func TestDriftStandsUntilTheIndexIsCopied(t *testing.T) {
	client := enginetest.Client(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"products-1": {}}`) })
	live := &sink.Sink{Name: "products-1", Layout: new(document.Layout)}
	index := &fakeIndex{live: live, source: fakeSource{report: change.Report{Remaining: 2}}}
	v := New(Options{Client: client, Logger: zap.NewNop()}, index)
	_, err := v.Verify(t.Context(), change.Verification{})
	require.NoError(t, err)
	found := v.Status(nil).Drift
	assert.Equal(t, 2, found.Documents)
	assert.False(t, found.At.IsZero())

	index.copied()
	assert.Equal(t, Drift{At: found.At}, v.Status(nil).Drift)
}
