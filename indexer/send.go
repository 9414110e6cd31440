package indexer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/queue"
)

const (
	// A document is parked when the engine fails on it alone this often, or has no room for it while it is this large.
	poisonFailures = 12
	hugeBytes      = 16 << 20
)

// send retries in place until each write is applied or rejected.
func (j *job) send(ctx context.Context, pending []*write) error {
	most := len(pending)
	return j.persist(ctx, func() error {
		for len(pending) > 0 {
			if !j.held() {
				return queue.ErrLeaseLost
			}
			count, err := j.fill(ctx, pending[:min(most, len(pending))])
			if err != nil {
				return err
			}
			again, err := j.post(ctx, pending[:count])
			if errors.Is(err, errSplit) {
				most = count / 2
				continue
			}
			if pending = append(again, pending[count:]...); err != nil {
				return err
			}
			most = min(2*most, len(pending))
		}
		return nil
	})
}

// fill writes as many items as one request should hold, and readies the index for them.
func (j *job) fill(ctx context.Context, pending []*write) (count int, err error) {
	j.mu.Lock()
	limit := j.pacing.bytes + j.pacing.bytes/2 // a job may have taken a little more than its share
	j.mu.Unlock()
	var version uint64
	linked := j.linked.Load()
	needsLink := false
	j.body = j.body[:0]
	for _, w := range pending {
		if count > 0 && len(j.body)+len(w.row) > limit {
			break
		}
		count, version = count+1, max(version, w.version)
		j.body = engine.AppendAction(j.body, w.op == change.Delete, w.id, w.version)
		switch {
		case w.op == change.Delete:
			continue
		case w.built:
			j.body = append(j.body, w.row...)
			needsLink = needsLink || !linked && bytes.Contains(w.row, []byte(`"`+document.OwnField+`":`))
		default:
			j.body = j.shaper.Append(j.body, w.row, w.parents, w.hashedKey)
			needsLink = needsLink || !linked && len(w.parents) > 0
		}
		j.body = append(j.body, '\n')
	}
	search := j.all.options.Engine
	if err := search.requireStamp(ctx, j.target.Name, j.pipeline); err != nil {
		return 0, err
	}
	if needsLink { // before the engine can guess a mapping for it
		err := search.client.PutMapping(ctx, j.target.Name, engine.Object{"properties": document.OwnProperties()})
		if refusal, refused := errors.AsType[*engine.Error](err); refused && strings.Contains(refusal.Explain(), document.OwnField) {
			return 0, fmt.Errorf("the index %s maps the field %s otherwise than Tailrace needs, as when the engine has guessed the mapping of a deleted index. "+
				"To fix it: tailrace reindex %s", j.target.Name, document.OwnField, j.target.Rule.Name)
		} else if err != nil {
			return 0, err
		}
		j.linked.Store(true)
	}
	if version > j.ceiling.Load() {
		ceiling, err := search.raiseCeiling(ctx, j.target.Name, version)
		if err != nil {
			return 0, err
		}
		j.ceiling.Store(ceiling)
	}
	return count, nil
}

var errSplit = errors.New("the request has to be split")

// post sends the body, and gives the writes that have to be sent again with the reason.
func (j *job) post(ctx context.Context, sent []*write) (again []*write, err error) {
	t, started := &j.target, time.Now()
	j.unconfirmed = true
	refusals, err := j.all.options.Engine.client.Bulk(ctx, t.WriteTo, t.WriteTo != t.Name, j.body, len(sent), &j.reply)
	took, size := time.Since(started), len(j.body)

	whole, _ := errors.AsType[*engine.Error](err)
	switch {
	case whole != nil && whole.Verdict() == engine.Rejected && len(sent) > 1:
		err = errSplit
	case whole != nil && (whole.Verdict() == engine.Rejected || isTooMuch(whole, size) && len(sent) == 1):
		refusals, err = []*engine.Error{whole}, nil
	}
	if err != nil {
		again = slices.Clone(sent)
	}
	accepted, overloaded := len(sent)-len(again), engine.StatusOf(err) == http.StatusTooManyRequests
	for i, refusal := range refusals {
		if refusal == nil {
			continue
		}
		accepted--
		if failure := j.judge(ctx, sent[i], refusal); failure != nil {
			again, err = append(again, sent[i]), failure
			overloaded = overloaded || refusal.Status == http.StatusTooManyRequests
		}
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.status.EngineBusy += took
	j.status.Written += uint64(accepted)
	switch {
	case overloaded:
		j.status.Rejections++
		j.pacing.overloaded()
	case whole != nil && whole.Status == http.StatusRequestEntityTooLarge:
		j.pacing.tooLarge(size)
	case err == nil:
		j.pacing.succeeded(took)
	case whole == nil && refusals == nil: // a proxy may cut a large request without a word
		j.pacing.shrink()
	}
	return again, err
}

// isTooMuch reports whether the engine has no room for a request that may be too large for it ever to have.
func isTooMuch(refusal *engine.Error, size int) bool {
	return refusal.Status == http.StatusTooManyRequests && refusal.Type != "cluster_block_exception" && refusal.Type != "" && size > hugeBytes
}

// judge decides on one refused item. It gives an error, free of row data, if the item has to be sent again.
func (j *job) judge(ctx context.Context, w *write, refusal *engine.Error) error {
	switch refusal.Verdict() {
	case engine.Outdated:
		current := refusal.CurrentVersion()
		// The same version is this very write, whose first reply was lost.
		w.outdated, w.conflict = current != w.version, current
		if current <= j.ceiling.Load() {
			return nil
		}
		ceiling, err := j.all.options.Engine.raiseCeiling(ctx, j.target.Name, 0) // another process may have raised it
		if err == nil && current > ceiling {
			w.outdated = false
			w.rejection = fmt.Sprintf("another program has written this document with the version %d, which is above Tailrace's: stop it, and reindex", current)
		}
		return err
	case engine.Retry:
		if refusal.Status == http.StatusInternalServerError || isTooMuch(refusal, len(w.row)) {
			w.failures++
		}
		if w.failures < poisonFailures {
			return refusal
		}
	case engine.Rejected:
	}
	if w.rejection = refusal.Explain(); refusal.Status == http.StatusRequestEntityTooLarge {
		w.rejection = fmt.Sprintf("the document, of %d bytes, is too large for the search engine (413): raise http.max_content_length, or exclude a column", len(w.row))
	}
	return nil
}
