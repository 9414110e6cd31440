// Package copier copies whole tables into one index, page by page, and then removes the documents that are left over.
// A copy that heals an index sends only the rows whose documents differ.
package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// splitAboveRows is the size from which a table is copied over several connections.
const splitAboveRows = 100_000

// A Copier has no state of its own. A copy's cursors are in its jobs.Run.
type Copier struct {
	DB        upstream.Server
	Sequencer *sequencer.Sequencer
	Reader    *backfill.Reader
	Logger    *zap.Logger
}

// Copy sends an index every row that a run asks for, and then removes what else it holds. ceiling is a version that
// none of its documents exceeds. The result counts the removals that wait for the operator's consent.
func (c *Copier) Copy(ctx context.Context, sink *sinks.Sink, run *jobs.Run, plans []*plan.Plan, ceiling uint64) (held int, err error) {
	if run.Version == 0 {
		if err := c.planRanges(ctx, sink, run, plans, ceiling); err != nil {
			return 0, err
		}
	}
	sink.Enter(run, change.Copying)
	c.Logger.Info("copying", zap.String("index", sink.Name), zap.String("reason", run.Reason), zap.Int64("rows", run.Total), zap.Int64("done", run.Done))
	heal, err := c.beginHealing(ctx, sink, run)
	if err != nil {
		return 0, err
	}
	group, copying := errgroup.WithContext(ctx)
	group.SetLimit(c.DB.PoolSize())
	topic := c.Sequencer.Topic(sink.Topic)
	work, selected := newAttempt(sink, run, topic, heal), run.Selection(topic.Spec)
	for i := 0; i < len(run.Ranges) && copying.Err() == nil; i++ {
		if selected.Has(run.Ranges[i].Table) {
			group.Go(func() error { return c.copyRange(copying, work, &run.Ranges[i]) })
		}
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil || !run.Sweep && !run.Skips {
		return 0, err
	}
	return c.sweep(ctx, sink, run)
}

// planRanges takes the run's version, and divides its tables into key ranges.
func (c *Copier) planRanges(ctx context.Context, sink *sinks.Sink, run *jobs.Run, plans []*plan.Plan, ceiling uint64) error {
	if sink.State().AboveCeiling && !run.Overwritten { // else each copy would push the versions further ahead of the clock
		ceiling = 0
	}
	sink.Update(func() { run.Reserving = true })
	defer sink.Update(func() { run.Reserving = false })
	version, err := c.Sequencer.NewVersion(ctx, c.Sequencer.Topic(sink.Topic), ceiling)
	if err != nil {
		return err
	}
	if err := sink.Index.MakeSearchable(ctx); err != nil {
		return err
	}
	documents, err := sink.Index.Count(ctx)
	if err != nil {
		return err
	}
	var ranges []jobs.KeyRange
	var total int64
	selected := run.Selection(c.Sequencer.Topic(sink.Topic).Spec)
	for _, p := range plans {
		if !selected.Has(p.Table.Name) {
			continue
		}
		err := c.DB.With(ctx, func(conn upstream.Conn) error {
			rows, err := conn.EstimateRows(ctx, p.Table.Name)
			if err != nil {
				return err
			}
			filters, err := c.split(ctx, conn, p, rows)
			for _, filter := range filters {
				part := jobs.KeyRange{Table: p.Table.Name, Filter: filter}
				if filter != "" {
					part.Order = p.DescribeOrder()
				}
				ranges = append(ranges, part)
			}
			total += rows
			return err
		})
		if err != nil {
			return err
		}
	}
	if run.All {
		if err := sink.Index.Expect(ctx, total, documents); err != nil {
			return err
		}
	}
	return sink.Amend(ctx, run, func(state *jobs.State) {
		run.Version, run.Ranges, run.Total = version, ranges, total
		run.Sweep, run.Skips = documents > 0 && !run.Heal, documents > 0 && run.Heal
		state.AboveCeiling = true
		if state.Had == nil {
			state.Had = &documents
		}
	})
}

// split cuts a large table with a whole number as its key into a range for each connection.
func (c *Copier) split(ctx context.Context, conn upstream.Conn, p *plan.Plan, rows int64) ([]string, error) {
	parts := c.DB.PoolSize()
	if rows < splitAboveRows || parts == 1 || p.Table.Columns[p.Order[0]].Kind != schema.Integer {
		return []string{""}, nil
	}
	low, high, err := conn.KeyBounds(ctx, p)
	if err != nil {
		return nil, err
	}
	return rangeFilters(p.ColumnsSQL(p.Order)[0], low, high, parts), nil
}

// rangeFilters divides the values of a column evenly. The first and the last range are open, since rows may be
// inserted beyond the bounds.
func rangeFilters(column string, low, high *big.Int, parts int) (filters []string) {
	step := new(big.Int).Sub(high, low)
	step.Div(step, big.NewInt(int64(parts)))
	bound, from := new(big.Int).Set(low), "TRUE"
	for range parts - 1 {
		bound.Add(bound, step)
		filters = append(filters, fmt.Sprintf("%s AND %s < %s", from, column, bound))
		from = fmt.Sprintf("%s >= %s", column, bound)
	}
	return append(filters, from)
}

func (c *Copier) copyRange(ctx context.Context, work *attempt, kept *jobs.KeyRange) error {
	sink, run, topic := work.sink, work.run, work.topic
	at, limit := *kept, page.FirstRows
	sieve := sieve{healing: work.healing}
	for !at.Done {
		limit = sieve.limitRows(c.Reader.LimitRows(limit))
		if err := c.Reader.AdmitPage(ctx, sink, limit); err != nil {
			return err
		}
		next, rows, nextLimit := at, 0, limit
		sieve.held = nil
		read := func(conn upstream.Conn, plans [][]*plan.Plan, pg *page.Page) error {
			p := plan.Find(plans[0], at.Table)
			if !work.isPrepared(plans, at.Table) {
				return jobs.ErrRedefined
			}
			next.Done = p == nil
			if next.Done {
				return nil
			}
			if order := p.DescribeOrder(); order != at.Order {
				next = jobs.KeyRange{Table: at.Table, Order: order}
			}
			if err := conn.ReadPage(ctx, pg, page.Query{Plan: p, Filter: next.Filter, After: next.After, Limit: limit}); err != nil {
				return err
			}
			next.After, next.Done, rows, nextLimit = pg.Last, !pg.More, len(pg.Rows)+pg.Excluded, pg.NextLimit(limit)
			sieve.holdBack(pg)
			return nil
		}
		again, err := c.Reader.Deliver(ctx, backfill.Delivery{Topic: topic, Sink: sink.Name, Database: at.Table.Database, Read: read})
		if errors.Is(err, sequencer.ErrInvalidated) { // a smaller page is more likely to fit between two DDL statements
			limit = max(limit/2, min(limit, page.FirstRows))
			continue
		}
		if err == nil {
			err = c.Reader.Reread(ctx, topic, again)
		}
		if err == nil {
			err = sieve.sendOutdated(ctx, rows)
		}
		if err != nil {
			return err
		}
		if next.Done { // thousands of finished ranges should take little room in the state
			next = jobs.KeyRange{Table: at.Table, Done: true}
		}
		at, limit = next, nextLimit
		sink.Update(func() {
			*kept = at
			run.Done += int64(rows)
		})
		sink.SetProblem("")
		cause.Attempted(ctx, nil)
		if err := work.saveCursors(ctx); err != nil {
			return err
		}
	}
	return nil
}
