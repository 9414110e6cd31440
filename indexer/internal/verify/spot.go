package verify

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/ingest"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/sink"
	"tailrace/indexer/internal/spotcheck"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

const (
	spotReason = "a spot check found documents that differ from MySQL"
	// The walks through an index and through its tables aim to come round in samplesPerLap samples. They skip over at most
	// maxStride keys for each one that is checked, which bounds what MySQL reads.
	samplesPerLap, maxStride = 8, 40
)

// RunSpotChecks checks every index in turn, until the context ends.
func RunSpotChecks(ctx context.Context, verifiers []*Verifier, settings config.SpotCheck) {
	checks := make([]*spotcheck.Check, len(verifiers))
	for i, v := range verifiers {
		checks[i] = v.spot
	}
	// An outage shows in the status by itself, and there the time of the last spot check shows that they have stopped.
	spotcheck.Run(ctx, checks, settings.Rate, func(position int, err error) {
		verifiers[position].logger.Debug("a spot check failed", zap.Error(err))
	})
}

// A sampler is an index as its spot checks see it. Only their goroutine uses its fields.
type sampler struct {
	verifier *Verifier
	// after is where the walk through the index goes on from, in the engine's own order of documents.
	after int64
	// storage and effect are as the last sample with a difference found them.
	storage drift.Storage
	effect  ingest.Effect
}

func (s *sampler) Ready() bool {
	e := s.verifier.index.Entry()
	live := e.Live
	jobs, held := s.verifier.index.Source().Jobs(live.Name)
	if e.Next != nil { // the live index is not copied again if its mapping cannot hold the table, so its replacement counts too
		replacing, heldBack := s.verifier.index.Source().Jobs(e.Next.Name)
		held += heldBack
		jobs = append(jobs, slices.DeleteFunc(replacing, func(job change.Job) bool { return !job.Stale })...)
	}
	// Cascades may follow each other without a break. A proof waits for those that are under way.
	busy := slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Kind != "cascade" })
	return live.Identity != "" && live.BlockReason() == "" && !busy && held == 0
}

func (s *sampler) Sample(ctx context.Context, documents int, keys []string) (change.Report, error) {
	live := s.verifier.index.Live()
	documents = max(2, documents-len(keys))
	picks := documents * 2 / 5
	walk, err := s.verifier.options.Client.Walk(ctx, live.Name, s.after, max(1, picks)*maxStride/2, samplesPerLap)
	if err != nil {
		return change.Report{}, err
	}
	s.after = walk.Next
	keys, routed := slices.Clone(keys), false
	for _, each := range change.Spread(walk.Documents, max(1, picks)) {
		if key, known := change.KeyOf(each.ID); known {
			keys = append(keys, key)
		}
		routed = routed || each.Routing != "" && walk.Shards > 1
	}
	rows := documents - picks
	stride := min(max(walk.Total/(rows*samplesPerLap)+1, 1), maxStride)
	report, err := s.compare(ctx, live, change.Sample{Keys: keys, Rows: rows, Stride: stride})
	if err == nil && routed && !live.IsRouted() { // another program has written these, and a request by id may not find them
		err = inspect.FindStrays(ctx, s.verifier.options.Client, live.Name, false, &report)
	}
	if err != nil || !slices.ContainsFunc(report.Examples, func(d change.Difference) bool { return !d.InFlight }) {
		return report, err
	}
	found, err := s.verifier.options.Client.Require(ctx, live.Name)
	if err != nil {
		return report, err
	}
	s.storage = live.StorageOf(found)
	s.effect, err = s.verifier.options.Pipelines.Effect(ctx, live.Name, found, live.IsRouted())
	return report, err
}

func (s *sampler) Rewrite(ctx context.Context, keys []string) ([]change.Difference, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	report, err := s.compare(ctx, s.verifier.index.Live(), change.Sample{Keys: keys, Rewrite: true})
	return report.Examples, err
}

func (s *sampler) compare(ctx context.Context, live *sink.Sink, sample change.Sample) (change.Report, error) {
	report, err := s.verifier.index.Source().Verify(ctx, live.Name, change.Verification{Sample: &sample})
	if err != nil || len(report.Examples) == 0 {
		return report, err
	}
	ids := []string{catalog.OverflowID}
	for _, d := range report.Examples {
		ids = append(ids, d.ID)
	}
	listed, err := live.Parked.Find(ctx, ids...)
	_, overflowed := listed[catalog.OverflowID]
	// What was found in an index that has since been replaced or blocked says nothing.
	void := overflowed || s.verifier.index.Live() != live || !s.Ready()
	report.Examples = slices.DeleteFunc(report.Examples, func(d change.Difference) bool {
		_, isParked := listed[d.ID]
		return isParked || void
	})
	return report, err
}

func (s *sampler) MayAlter(field change.Field) bool {
	if s.storage.Synthetic {
		return true
	}
	if strings.HasPrefix(field.Path+".", document.OwnField+".") && s.storage.Ingested { // cascades miss a document without it
		return false
	}
	if s.verifier.options.SpotCheck.Repair { // the document has just been written again, which is evidence enough
		return s.storage.Ingested || field.Absent
	}
	return s.storage.Ingested && (s.effect.Unread || s.effect.Mentions(field.Path))
}

func (s *sampler) MayDrop() bool { return s.storage.Ingested && s.effect.Drops }

func (s *sampler) Repair(ctx context.Context) error {
	live := s.verifier.index.Live()
	s.verifier.logger.Warn(spotReason + "; comparing and repairing the whole index")
	// A comparison cannot see the fields that are left out of _source, so then all is written again.
	request := change.Request{Reason: spotReason, Stale: true, Compare: !s.storage.Hides(), Since: time.Now()}
	if err := s.verifier.index.Source().Resync(ctx, live.Name, request); err != nil {
		return err
	}
	s.verifier.clearDrift() // the repair covers what the last verify found
	if live.IsRouted() {
		return nil
	}
	return inspect.FindStrays(ctx, s.verifier.options.Client, live.Name, true, new(change.Report)) // the comparison looks only by id
}

func (s *sampler) Count(ctx context.Context) error {
	report, err := s.verifier.Verify(ctx, change.Verification{})
	if err == nil && report.Remaining > 0 {
		s.verifier.logger.Warn(spotReason+", and repair is off", zap.Int("missing", report.Missing), zap.Int("stale", report.Stale), zap.Int("extra", report.Extra))
	}
	return err
}
