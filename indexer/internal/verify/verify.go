// Package verify compares a live index with MySQL: all of it when asked, and samples of it all the time.
package verify

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ingest"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/lifecycle"
	"tailrace/indexer/internal/sink"
	"tailrace/indexer/internal/spotcheck"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
)

// Options are what a Verifier works with.
type Options struct {
	Client    *engine.Client
	Pipelines *ingest.Inspector
	SpotCheck config.SpotCheck
	Logger    *zap.Logger
}

// An Index is what a Verifier needs of a lifecycle.Index.
type Index interface {
	Name() string
	Entry() *catalog.Entry
	Live() *sink.Sink
	Source() lifecycle.Source
	Reconcile(ctx context.Context) error
	OnCopied(notify func())
}

// A Verifier compares one index with MySQL, and remembers what it last found.
type Verifier struct {
	options Options
	index   Index
	logger  *zap.Logger
	drift   atomic.Pointer[foundDrift]
	spot    *spotcheck.Check
}

// Drift is what the last full comparison found and left.
type Drift struct {
	Documents int
	At        time.Time
}

// foundDrift adds the database that the comparison was limited to, if it was.
type foundDrift struct {
	Drift
	database string
}

// New makes the Verifier of an index. Call it before the index is attached to its source.
func New(options Options, index Index) *Verifier {
	v := &Verifier{options: options, index: index, logger: options.Logger.With(zap.String("index", index.Name()))}
	v.spot = spotcheck.NewCheck(&sampler{verifier: v, after: -1}, options.SpotCheck.Repair)
	index.OnCopied(func() {
		v.clearDrift()
		v.spot.Cleared()
	})
	return v
}

// Inherit keeps what the index's earlier Verifier has found. Call it before the index is attached to its source.
func (v *Verifier) Inherit(earlier *Verifier) {
	v.drift.Store(earlier.drift.Load())
	v.spot.Inherit(earlier.spot)
}

// clearDrift forgets the documents that differed, and keeps the time of that comparison.
func (v *Verifier) clearDrift() {
	if was := v.drift.Load(); was != nil {
		v.drift.Store(&foundDrift{Drift: Drift{At: was.At}})
	}
}

// Verify compares the whole index with MySQL. If the alias moves meanwhile, it starts again on the new index.
func (v *Verifier) Verify(ctx context.Context, verification change.Verification) (change.Report, error) {
	if err := v.index.Reconcile(ctx); err != nil {
		return change.Report{}, err
	}
	if verification.Progress != nil {
		verification.Progress(0, 0)
	}
	for {
		live := v.index.Live()
		report, err := v.compare(ctx, live, verification)
		if v.index.Live() != live && ctx.Err() == nil {
			continue
		} else if err == nil {
			v.noteResult(verification.Database, report.Remaining)
		}
		return report, err
	}
}

// noteResult keeps what a comparison of one database has left, or one of all for "". The former cannot clear what was
// found elsewhere.
func (v *Verifier) noteResult(database string, remaining int) {
	if was := v.drift.Load(); database == "" || was == nil || was.Documents == 0 || was.database == database {
		v.drift.Store(&foundDrift{Drift{remaining, time.Now()}, database})
	}
	if database == "" && remaining == 0 {
		v.spot.Cleared()
	}
}

func (v *Verifier) compare(ctx context.Context, live *sink.Sink, verification change.Verification) (change.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { // a replaced index is no longer written to, so a comparison could wait on it for ever
		defer cancel()
		_ = pace.Poll(ctx, func() (bool, error) { return v.index.Live() != live, nil })
	})
	found, err := v.options.Client.Require(ctx, live.Name)
	if err != nil {
		return change.Report{}, err
	}
	report, err := v.index.Source().Verify(ctx, live.Name, verification)
	storage := live.StorageOf(found)
	report.HiddenFields, report.IngestPipeline = storage.Hides(), storage.Ingested
	if err == nil && !live.IsRouted() && verification.Database == "" {
		err = inspect.FindStrays(ctx, v.options.Client, live.Name, verification.Repair, &report)
	}
	if err == nil && report.Repaired > 0 {
		err = live.MakeSearchable(ctx)
	}
	return report, err
}
