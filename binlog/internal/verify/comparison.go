package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/visibility"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// A comparison is one pass over a topic's tables and one over an index.
type comparison struct {
	db        upstream.Server
	sequencer *sequencer.Sequencer
	waiter    *visibility.Waiter
	reader    *backfill.Reader

	request change.Verification
	topic   *sequencer.Topic
	sink    *sinks.Sink
	limiter *rate.Limiter
	// inJob is set inside a job, where suspects are read again without first being proven wrong.
	inJob bool
	// guarded is set when a mass removal has to be held.
	guarded bool
	version uint64
	hashed  map[string]bool // ids that do not tell their key, and whose rows were seen
	extras  []string        // the ids of the first documents without a row
	rowless int             // counts all such documents
	report  change.Report
}

// awaitJobs waits for the jobs that the index has now. It ignores later ones, since a busy database may always have one.
func (c *comparison) awaitJobs(ctx context.Context) error {
	asked := time.Now()
	return pace.Poll(ctx, func() (bool, error) {
		list, _ := c.sink.Jobs()
		if len(list) > 0 && list[0].Problem != "" {
			return false, errors.New("a copy is pending and cannot go on: " + list[0].Problem)
		}
		return !slices.ContainsFunc(list, func(job change.Job) bool { return !job.Since.After(asked) }), nil
	})
}

func (c *comparison) run(ctx context.Context) (err error) {
	c.hashed, c.report.Examples = map[string]bool{}, []change.Difference{}
	if c.request.Rate > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(c.request.Rate), max(1, min(c.request.Rate/10, page.KeysPerRead)))
	}
	c.version, err = c.sequencer.NewVersion(ctx, c.topic, 0)
	if err != nil {
		return err
	}
	if err := c.reader.CatchUp(ctx, c.sink); err != nil {
		return err
	}
	plans, err := c.sequencer.Plans(ctx, c.topic)
	if err != nil {
		return err
	}
	var total int64
	for _, p := range plans[0] {
		err := c.db.With(ctx, func(conn upstream.Conn) error {
			rows, err := conn.EstimateRows(ctx, p.Table.Name)
			total += rows
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, p := range plans[0] {
		if err := c.compareRows(ctx, p, total); err != nil {
			return err
		}
	}
	if err := c.sink.Index.Older(ctx, c.version, func(ids []string) error { return c.findExtras(ctx, plans[0], ids) }); err != nil {
		return err
	}
	if c.request.Repair && c.rowless > 0 {
		err = c.removeExtras(ctx)
	}
	c.report.Remaining = c.report.Missing + c.report.Stale + c.report.Extra - c.report.Repaired
	return err
}

func (c *comparison) admit(ctx context.Context, rows int) error {
	if c.limiter == nil {
		return c.reader.AdmitPage(ctx, c.sink, rows)
	}
	return c.limiter.WaitN(ctx, min(rows, c.limiter.Burst()))
}

func (c *comparison) compareRows(ctx context.Context, p *plan.Plan, total int64) error {
	var suspects []string
	for query, more := (page.Query{Plan: p, Limit: page.FirstRows}), true; more; {
		query.Limit = min(query.Limit, 2*page.KeysPerRead)
		if c.limiter != nil {
			query.Limit = min(query.Limit, c.limiter.Burst())
		}
		if err := c.admit(ctx, query.Limit); err != nil {
			return err
		}
		pg := page.New()
		if err := c.db.With(ctx, func(conn upstream.Conn) error { return conn.ReadPage(ctx, pg, query) }); err != nil {
			return err
		}
		differences, err := c.sink.Index.Compare(ctx, pg.AsRows())
		if err != nil {
			return err
		}
		for i := range pg.Rows {
			if key := pg.Key(&pg.Rows[i]); change.IsHashed(key) && len(c.hashed) < maxRemembered {
				c.hashed[string(change.ID(key))] = true
			}
		}
		c.report.Checked += int64(len(pg.Rows) + pg.Excluded)
		query.After, query.Limit, more = pg.Last, pg.NextLimit(query.Limit), pg.More
		pg.Release()
		if c.request.Progress != nil {
			c.request.Progress(c.report.Checked, max(total, c.report.Checked))
		}
		suspects = append(suspects, keysOf(differences)...)
		if len(suspects) >= page.KeysPerRead || !more {
			if err := c.confirm(ctx, suspects); err != nil {
				return err
			}
			suspects = nil
		}
	}
	return nil
}

func keysOf(differences []change.Difference) (keys []string) {
	for _, d := range differences {
		keys = append(keys, d.Key)
	}
	return keys
}

// confirm counts the suspects that really differ, and repairs them if asked.
func (c *comparison) confirm(ctx context.Context, suspects []string) error {
	if c.inJob {
		return c.reader.Reread(ctx, c.topic, suspects)
	}
	proven, err := c.prove(ctx, suspects)
	if err != nil {
		return err
	}
	c.count(proven)
	if !c.request.Repair || len(proven) == 0 {
		return nil
	}
	if err := c.reader.Reread(ctx, c.topic, keysOf(proven)); err != nil {
		return err
	}
	left, err := c.prove(ctx, keysOf(proven))
	c.report.Repaired += len(proven) - len(left)
	return err
}

func (c *comparison) count(differences []change.Difference) {
	for _, d := range differences {
		c.report.Add(d)
	}
}
