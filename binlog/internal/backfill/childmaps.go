package backfill

import (
	"bytes"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/childmap"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/retry"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

const (
	// maxMappedRows is the size of the largest table that gets a child map, by MySQL's estimate.
	maxMappedRows = 10_000_000
	mapPageRows   = 2000
	// A map that has failed to load is tried again after retryMapAfter, or sooner if the failure is routine.
	retryMapAfter, routineRetryMapAfter = 10 * time.Second, 100 * time.Millisecond
)

var (
	errTooManyRows = errors.New("the table has over 10 million rows")
	errForgotten   = errors.New("the child map was forgotten while it was being loaded")
)

// LoadChildMaps loads each child map that needs it, until the context ends. Their file is made in dir. No change waits for
// this work, since a cascade whose map is not ready schedules a job instead.
func (r *Reader) LoadChildMaps(ctx context.Context, dir string, logger *zap.Logger) error {
	ctx = pace.WithClient(ctx, new(pace.Client))
	var store *childmap.Store
	if err := r.locked(ctx, func(tx *sequencer.Tx) { store = r.tables.MapStore(tx); store.Dir = dir }); err != nil {
		return err
	}
	for {
		rest, failed := r.loadUnloadedMaps(ctx, logger)
		if err := pace.Sleep(ctx, rest); err != nil {
			return err
		}
		if failed {
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.tables.MapsChanged():
		}
	}
}

// loadUnloadedMaps returns how long to rest. That keeps the reads to a quarter of the time if maps are forgotten often.
func (r *Reader) loadUnloadedMaps(ctx context.Context, logger *zap.Logger) (rest time.Duration, failed bool) {
	var all []*childmap.Map
	_ = r.locked(ctx, func(tx *sequencer.Tx) { // it fails only with the context
		all = r.tables.ChildMaps(tx)
		for _, m := range all {
			if problem := m.TakeProblem(); problem != nil {
				logger.Warn("a table gets no child map, so each cascade through it checks whole indexes", zap.Stringer("table", m.Table.Name), zap.Error(problem))
			}
		}
	})
	var busy time.Duration
	for _, m := range all {
		var begun bool
		_ = r.locked(ctx, func(tx *sequencer.Tx) {
			if begun = r.tables.MayLoad(tx, m); begun {
				m.Begin()
			}
		})
		if !begun {
			continue
		}
		switch err := r.loadMap(ctx, m, &busy); {
		case err == nil:
			logger.Info("loaded a child map", zap.Stringer("table", m.Table.Name), zap.Strings("columns", m.Upper.Definition.Columns))
		case errors.Is(err, errForgotten) || ctx.Err() != nil:
		default:
			_ = r.locked(ctx, func(*sequencer.Tx) { m.Forget() })
			retry.Warn(logger, "loading a child map of "+m.Table.Name.String(), err)
			failed, rest = true, max(rest, routineRetryMapAfter)
			if !retry.IsRoutine(err) {
				rest = retryMapAfter
			}
		}
	}
	return max(rest, 3*busy), failed
}

// loadMap adds the time of its reads to busy.
func (r *Reader) loadMap(ctx context.Context, m *childmap.Map, busy *time.Duration) error {
	spec := &change.TopicSpec{Inputs: []change.Input{{Table: m.Table.Name, Uses: func(string) bool { return false }}}}
	p, err := plan.New(spec, 0, m.Table, r.db.Charsets())
	if err != nil {
		return err
	}
	// A change that the stream had received before the loading began is only in the table.
	if err := r.waiter.AwaitVisible(ctx); err != nil {
		return err
	}
	var estimate int64
	err = upstream.Read(ctx, r.db, func(conn upstream.Conn) (err error) {
		estimate, err = conn.EstimateRows(ctx, m.Table.Name)
		return err
	})
	if err != nil {
		return err
	} else if estimate > maxMappedRows {
		return r.whileLoading(ctx, m, func() { m.Abandon(errTooManyRows) })
	}
	for query := (page.Query{Plan: p, Limit: r.LimitRows(mapPageRows)}); ; {
		if err := r.admit(ctx, query.Limit); err != nil {
			return err
		}
		started := time.Now()
		rows, last, err := r.readMapPage(ctx, query, m.Columns)
		*busy += time.Since(started)
		if wire.IsExhausted(err) && query.Limit > 1 {
			query.Limit = max(1, query.Limit/4)
			continue
		} else if err != nil {
			return err
		}
		err = r.whileLoading(ctx, m, func() {
			for _, row := range rows {
				m.Note(plan.Image{}, row, true)
			}
		})
		if err != nil {
			return err
		}
		if query.After = last; last == nil {
			break
		}
	}
	if err := r.waiter.AwaitHead(ctx); err != nil {
		return err
	}
	return r.whileLoading(ctx, m, m.Finish)
}

func (r *Reader) readMapPage(ctx context.Context, query page.Query, columns []int) (rows []plan.Image, last []string, err error) {
	err = upstream.Read(ctx, r.db, func(conn upstream.Conn) (err error) {
		rows = nil
		last, err = conn.Scan(ctx, query, columns, func(row plan.Image) {
			cells := make([]value.Cell, columns[len(columns)-1]+1) // the columns are in order
			for _, at := range columns {
				cells[at] = value.Cell{Raw: bytes.Clone(row.Cells[at].Raw), State: row.Cells[at].State}
			}
			rows = append(rows, plan.Image{Cells: cells, Encoder: row.Encoder})
		})
		return err
	})
	return rows, last, err
}

// whileLoading takes a step under the append lock, unless the map has been forgotten. It fails if the step abandons it.
func (r *Reader) whileLoading(ctx context.Context, m *childmap.Map, step func()) error {
	result := errForgotten
	err := r.locked(ctx, func(*sequencer.Tx) {
		if m.Loading() {
			step()
			if m.Active() {
				result = nil
			}
		}
	})
	if err != nil {
		return err
	}
	return result
}

// ForgetChildMaps is for a topic whose tables may have changed without the binlog.
func (r *Reader) ForgetChildMaps(ctx context.Context, topic *sequencer.Topic) error {
	return r.locked(ctx, func(tx *sequencer.Tx) { r.tables.ForgetChildMapsOf(tx, topic) })
}

// CloseChildMaps frees their file, once the stream has stopped.
func (r *Reader) CloseChildMaps(ctx context.Context) {
	_ = r.locked(context.WithoutCancel(ctx), func(tx *sequencer.Tx) { r.tables.MapStore(tx).Close() }) // only a context could fail it
}

func (r *Reader) locked(ctx context.Context, step func(*sequencer.Tx)) error {
	tx, err := r.sequencer.Lock(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	step(tx)
	return nil
}
