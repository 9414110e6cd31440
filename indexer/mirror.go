package indexer

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/stored"
)

// A mirror answers the source's questions about one target.
type mirror struct {
	*index
	physical     string
	group, topic string
	shape        *document.Layout // of the target's own rule
	parked       *view[parked]
	builder      *builder
	refresher    refresher
}

func newMirror(x *index, t target) (*mirror, error) {
	shape, err := document.NewLayout(t.Rule)
	return &mirror{
		index: x, physical: t.Name, group: t.Group, topic: t.Topic, shape: shape,
		parked: parkedIn(x.options.Log, t.Name), builder: newBuilder(x.options.Log, x.options.Database, t.Name, shape),
	}, err
}

func (m *mirror) Backlog(ctx context.Context) (backlog int64, err error) {
	offsets, err := m.options.Log.Offsets(ctx, m.group, m.topic)
	for _, queue := range offsets {
		backlog += queue.Appended - queue.Finished
	}
	return backlog, err
}

func (m *mirror) Drain(ctx context.Context) error {
	defer cause.Await(ctx, cause.Queue)()
	return stored.Drain(ctx, m.options.Log, m.group, m.topic)
}

func (m *mirror) Settle(ctx context.Context) error {
	if err := m.Drain(ctx); err != nil {
		return err
	}
	return m.ask(ctx, func() error { return m.client.Refresh(ctx, m.physical) })
}

// ask makes requests of the engine in turn with the other indexes.
func (k *Keeper) ask(ctx context.Context, requests func() error) error {
	taken := cause.Await(ctx, cause.Engine)
	err := k.requests.Take(ctx)
	taken()
	if err != nil {
		return err
	}
	defer k.requests.Release()
	return requests()
}

func (m *mirror) Count(ctx context.Context) (count int, err error) {
	err = m.ask(ctx, func() error {
		count, err = m.client.Count(ctx, m.physical)
		return err
	})
	if err != nil {
		return 0, err
	}
	listed, _, err := m.parked.load(ctx)
	return count + len(listed), err
}

// Older counts a parked key as written when it was parked, whatever document an earlier write has left.
func (m *mirror) Older(ctx context.Context, version uint64, visit func(ids []string) error) error {
	// A copy goes on when one table of a pattern is altered, and its rows may then have been left unwritten.
	if m.shape.Table().IsPattern() && m.shape.NeedsHistory() {
		if _, err := m.reviewColumns(ctx); err != nil {
			return err
		}
	}
	listed, _, err := m.parked.load(ctx)
	if err != nil {
		return err
	}
	var ids []string
	for id, each := range listed {
		if each.Version < version {
			ids = append(ids, id)
		}
	}
	for some := range slices.Chunk(ids, 2000) {
		if err := visit(some); err != nil {
			return err
		}
	}
	return m.client.Scan(ctx, m.physical, engine.Object{"match_all": engine.Object{}}, false, func(documents []engine.Document) error {
		var ids []string
		for _, each := range documents {
			if _, isParked := listed[each.ID]; each.Version < version && !isParked {
				ids = append(ids, each.ID)
			}
		}
		if len(ids) == 0 {
			return nil
		}
		return visit(ids)
	})
}

// retriedWithCascade is the most parked keys that are read again after a cascade, which may have hit them too.
const retriedWithCascade = 1000

func (m *mirror) Holding(ctx context.Context, parents []string, visit func(keys []string) error) error {
	listed, _, err := m.parked.load(ctx)
	if err == nil && len(listed) > 0 && len(listed) <= retriedWithCascade {
		err = visit(retryable(listed, nil))
	}
	if err != nil {
		return err
	}
	query := engine.Object{"terms": engine.Object{document.ParentsField: parents}}
	return m.client.Scan(ctx, m.physical, query, []string{document.KeyField}, func(documents []engine.Document) error {
		keys := make([]string, len(documents))
		for i, each := range documents {
			var known bool
			var source map[string]struct{ Key string }
			if keys[i], known = change.KeyOf(each.ID); !known && json.Unmarshal(each.Source, &source) == nil && source[document.OwnField].Key != "" {
				keys[i] = source[document.OwnField].Key
			}
		}
		return visit(keys)
	})
}

// retryable gives the keys of those parked documents, or of all without ids, that can be read again.
func retryable(listed map[string]parked, ids []string) (keys []string) {
	for id, each := range listed {
		if id != overflowID && !strings.HasPrefix(id, change.NullKeyPrefix) && (len(ids) == 0 || slices.Contains(ids, id)) {
			keys = append(keys, each.Key)
		}
	}
	return keys
}

func (m *mirror) Parents(ctx context.Context, prefix string, visit func(parents []string) error) error {
	const pageSize = 1000
	for after := prefix[:len(prefix)-1]; ; {
		terms, err := m.client.Terms(ctx, m.physical, document.ParentsField, after, pageSize)
		terms = slices.DeleteFunc(terms, func(term string) bool { return !strings.HasPrefix(term, prefix) })
		if err != nil || len(terms) == 0 {
			return err
		}
		after = terms[len(terms)-1]
		if err := visit(terms); err != nil {
			return err
		}
	}
}
