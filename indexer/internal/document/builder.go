package document

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

const (
	// A batch of documents that exceeds one of these is split.
	keysPerBatch  = 1000
	maxBatchRows  = 100_000
	maxBatchBytes = 16 << 20
)

// A Built is the outcome for one key: a document, the reason why there can be none, or neither if it has no row.
type Built struct {
	Document  []byte
	Rejection string
	// Waits is set if the key's tenant lacks a table or a column. Its document has to stay as it is, until the DDL that
	// completes the tenant has it copied.
	Waits bool
	// Hidden goes with a Rejection if the user may not read the root table. MySQL says the same of a table that is gone.
	Hidden bool
	// Unordered lists the fields whose arrays MySQL may give in any order. A * in a path stands for any member.
	Unordered []string
}

var errBatchTooLarge = errors.New("too much for one batch")

// Build makes the documents of these keys from MySQL as it is now, with a query for each table and batch.
// It hands them over in order, batch by batch, so that only one is in memory.
func (b *Bound) Build(ctx context.Context, keys []string, forms Forms, take func(keys []string, built []Built) error) error {
	for size := keysPerBatch; len(keys) > 0; {
		some := keys[:min(size, b.limits.batchSize(), len(keys))]
		built, err := b.buildBatch(ctx, some, forms)
		tooMuch := errors.Is(err, schema.ErrTooMuch)
		switch {
		case err == nil:
			b.limits.noteBuilt(some, built)
		case !tooMuch && !errors.Is(err, errBatchTooLarge) && !errors.Is(err, schema.ErrBadRow):
			return err
		case len(some) > 1:
			size = max(1, len(some)/4)
			if tooMuch {
				b.limits.noteTooMany(len(some))
			}
			continue
		default:
			built, err = b.rejectAlone(ctx, keys, forms, err)
			if err != nil {
				return err
			}
		}
		if err := take(some, built); err != nil {
			return err
		}
		keys, size = keys[len(some):], min(2*size, keysPerBatch)
	}
	return nil
}

// rejectAlone decides on the first of the keys, whose build has failed by itself. A passing fault of the server can look
// like a bad document, so that one has to fail again, while the server is healthy.
func (b *Bound) rejectAlone(ctx context.Context, keys []string, forms Forms, failure error) ([]Built, error) {
	if errors.Is(failure, schema.ErrTooMuch) && !b.buildsAnother(ctx, keys, forms) {
		return nil, failure
	}
	if !errors.Is(failure, errBatchTooLarge) {
		built, err := b.buildBatch(ctx, keys[:1], forms)
		if err == nil || errors.Is(err, schema.ErrTooMuch) && !b.buildsAnother(ctx, keys, forms) {
			return built, err
		}
		failure = err
	}
	switch {
	case errors.Is(failure, errBatchTooLarge):
		return []Built{{Rejection: fmt.Sprintf("the document has too many children: over %d rows or %d MiB in all; narrow its embeds with where or limit, or count them with aggregate",
			maxBatchRows, change.MaxRowMiB)}}, nil
	case errors.Is(failure, schema.ErrTooMuch):
		b.limits.forgetTooMany() // this document was the cause, and not the size of its batch
		return []Built{{Rejection: cause.Explain(failure)}}, nil
	case errors.Is(failure, schema.ErrBadRow):
		return []Built{{Rejection: failure.Error()}}, nil
	}
	return nil, failure
}

// buildsAnother reports whether the server manages some other document than that of the first key. If not, the server or
// the rule is too slow, and parking would only move the whole index into the parked list.
func (b *Bound) buildsAnother(ctx context.Context, keys []string, forms Forms) bool {
	return slices.ContainsFunc(append(b.limits.knownKeys(), keys[len(keys)-1]), func(other string) bool {
		if other == keys[0] {
			return false
		}
		built, err := b.buildBatch(ctx, []string{other}, forms)
		return err == nil && built[0].Document != nil
	})
}

func (b *Bound) buildBatch(ctx context.Context, keys []string, forms Forms) ([]Built, error) {
	limit := maxBatchBytes
	if len(keys) == 1 {
		limit = change.MaxRowBytes
	}
	if b.tenants != nil {
		return b.tenants.build(ctx, keys, forms, limit)
	}
	return b.buildFrom(ctx, b.db, keys, forms, limit)
}

// buildFrom builds documents of at most limit bytes in all, from one snapshot.
func (b *Bound) buildFrom(ctx context.Context, db schema.Database, keys []string, forms Forms, limit int) ([]Built, error) {
	var work *batch
	var roots map[string]*row
	memory := newRowMemory()
	defer memory.release()
	err := db.Snapshot(ctx, len(b.nodes) > 1 || b.compiled, func(run schema.Runner) error {
		work = &batch{Bound: b, db: db, rowMemory: memory, run: run, forms: forms, limit: limit, ancestors: map[*node]map[string]*row{}}
		roots = make(map[string]*row, len(keys))
		for _, r := range b.readers[b.root()] {
			found, err := work.readRoots(r, keys)
			if err != nil {
				return err
			}
			maps.Copy(roots, found)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	built, total := make([]Built, len(keys)), 0
	for i, key := range keys {
		if root := roots[key]; root != nil {
			built[i] = work.render(key, root)
			total += len(built[i].Document)
			if total > work.limit {
				return nil, errBatchTooLarge
			}
		}
	}
	return built, nil
}
