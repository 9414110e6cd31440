package copier

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// A healing copy leaves an equal document at its old version, so no older write may reach that document afterwards.
// planRanges has let the index apply every record from before the run's version. Each later record is from the stream,
// or is a row that was read later, so the last one for a key is right whether or not the copy sends that key too.

const (
	// maxComparedRows bounds a page that is compared, and so the documents that are read from the index at once.
	maxComparedRows = 1000
	// Once one in fallBackShare of an index's documents has differed, each page that mostly differs is followed by
	// uncomparedFactor times as many rows that are written without a comparison. The next page is compared again, so a
	// run of changed keys does not have the rest of the table written.
	fallBackShare    = 10
	uncomparedFactor = 8
)

// A healing is what the key ranges of one attempt at a healing copy share.
type healing struct {
	reader *backfill.Reader
	sink   *sinks.Sink
	index  change.Healer
	// untilFallBack counts down the documents that have to differ before any row is written without a comparison.
	untilFallBack atomic.Int64
}

// beginHealing returns nil for a copy that writes every row.
func (c *Copier) beginHealing(ctx context.Context, sink *sinks.Sink, run *jobs.Run) (*healing, error) {
	index, canHeal := sink.Index.(change.Healer)
	if !canHeal || !run.Heal || !run.Skips {
		return nil, nil
	}
	if run.Overwritten && run.Done == 0 { // a late write of the former owner would replace a document that was skipped
		if err := pace.Sleep(ctx, change.HandOverTime); err != nil {
			return nil, err
		}
	}
	h := &healing{reader: c.Reader, sink: sink, index: index}
	if had := sink.State().Had; had != nil {
		h.untilFallBack.Store(int64(*had / fallBackShare))
	}
	return h, nil
}

// A sieve keeps the rows whose documents are right out of the pages of one key range. Without a healing it keeps none out.
type sieve struct {
	*healing
	held       []change.Row // of the last page
	uncompared int          // the rows to send before the next comparison
}

func (s *sieve) compares() bool { return s.healing != nil && s.uncompared <= 0 }

// limitRows shrinks the size of the next page to what is compared at once, or to what is left to send without that.
func (s *sieve) limitRows(rows int) int {
	switch {
	case s.healing == nil:
		return rows
	case s.compares():
		return min(rows, maxComparedRows)
	}
	return min(rows, s.uncompared)
}

// holdBack takes the rows that are to be compared out of a page. A rejected row stays, to be parked again. So does a row
// whose id is a hash, because only a new version can tell the sweep that such a document has a row.
func (s *sieve) holdBack(pg *page.Page) {
	if !s.compares() {
		return
	}
	s.held = nil
	pg.Rows = slices.DeleteFunc(pg.Rows, func(row page.Row) bool {
		if row.Rejection != "" || change.IsHashed(pg.Key(&row)) {
			return false
		}
		s.held = append(s.held, change.Row{Key: string(pg.Key(&row)), Parents: bytes.Clone(pg.Parents(&row)), JSON: bytes.Clone(pg.JSON(&row))})
		return true
	})
}

// sendOutdated follows each page, of that many rows. It compares the rows that were held back, and has those that differ
// read again and sent. It runs outside the page's snapshot window, where a slow index holds nothing that others need.
func (s *sieve) sendOutdated(ctx context.Context, pageRows int) error {
	if len(s.held) == 0 {
		s.uncompared -= pageRows
		return nil
	}
	keys, err := s.index.Outdated(ctx, s.held)
	if err != nil {
		return err
	}
	if s.untilFallBack.Add(-int64(len(keys))) <= 0 && 2*len(keys) > len(s.held) {
		s.uncompared = uncomparedFactor * len(s.held)
	}
	return s.reader.Send(ctx, s.sink, keys)
}
