package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/visibility"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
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
	// since is that job's date. A copy that takes over from it keeps the date, so that wait covers the copy too.
	since time.Time
	// guarded is set when a mass removal has to be held.
	guarded bool
	version uint64
	// cursors and suspects let run go on after a failure, from where it stopped.
	cursors  map[schema.Name]*tableCursor
	suspects []string
	hashed   map[string]bool // ids that do not tell their key, and whose rows were seen
	extras   []string        // the ids of the first documents without a row
	rowless  int             // counts all such documents
	report   change.Report
}

// A tableCursor is how far the rows of one table have been compared.
type tableCursor struct {
	order string // describes the key that after is written for
	after []string
	done  bool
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

// begin takes the version that tells which documents have not been written since.
func (c *comparison) begin(ctx context.Context) (err error) {
	c.hashed, c.cursors, c.report.Examples = map[string]bool{}, map[schema.Name]*tableCursor{}, []change.Difference{}
	if c.request.Rate > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(c.request.Rate), max(1, min(c.request.Rate/10, page.KeysPerRead)))
	}
	c.version, err = c.sequencer.NewVersion(ctx, c.topic, 0)
	return err
}

// run makes the comparison. After a failure it can be called again, and then skips the rows that it has compared.
func (c *comparison) run(ctx context.Context) error {
	if c.version == 0 {
		if err := c.begin(ctx); err != nil {
			return err
		}
	}
	if err := c.reader.CatchUp(ctx, c.sink); err != nil {
		return err
	}
	plans, err := c.sequencer.Plans(ctx, c.topic)
	if err != nil {
		return err
	}
	selected := c.selection()
	roots := selectPlans(plans[0], selected)
	var total int64
	for _, p := range roots {
		err := c.db.With(ctx, func(conn upstream.Conn) error {
			rows, err := conn.EstimateRows(ctx, p.Table.Name)
			total += rows
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, p := range roots {
		if err := c.compareRows(ctx, p, total); err != nil {
			return err
		}
	}
	// The search for extra documents has no cursor, so what it finds must not count twice after a failure.
	ofRows := c.report
	c.extras, c.rowless = nil, 0
	err = c.sink.Index.Older(ctx, c.version, func(ids []string) error { return c.findExtras(ctx, roots, selected.Keep(ids)) })
	if err == nil && c.request.Repair && c.rowless > 0 {
		err = c.removeExtras(ctx)
	}
	if err != nil {
		c.report = ofRows
	}
	c.report.Remaining = c.report.Missing + c.report.Stale + c.report.Extra - c.report.Repaired
	return err
}

// selection gives the root tables that are compared. A tenant that is set aside is known to differ, and is left out.
func (c *comparison) selection() *jobs.Selection {
	return jobs.Select(c.topic.Spec, jobs.InDatabase(c.request.Database), c.sink.Aside())
}

func selectPlans(plans []*plan.Plan, selected *jobs.Selection) []*plan.Plan {
	if selected.HasAll() {
		return plans
	}
	return slices.DeleteFunc(slices.Clone(plans), func(p *plan.Plan) bool { return !selected.Has(p.Table.Name) })
}

func (c *comparison) admit(ctx context.Context, rows int) error {
	if c.limiter == nil {
		return c.reader.AdmitPage(ctx, c.sink, rows)
	}
	return c.limiter.WaitN(ctx, min(rows, c.limiter.Burst()))
}

func (c *comparison) compareRows(ctx context.Context, p *plan.Plan, total int64) error {
	cursor := c.cursors[p.Table.Name]
	if cursor == nil || cursor.order != p.DescribeOrder() {
		cursor = &tableCursor{order: p.DescribeOrder()}
		c.cursors[p.Table.Name] = cursor
	}
	for query := (page.Query{Plan: p, After: cursor.after, Limit: page.FirstRows}); !cursor.done; {
		query.Limit = min(query.Limit, 2*page.KeysPerRead)
		if c.limiter != nil {
			query.Limit = min(query.Limit, c.limiter.Burst())
		}
		if err := c.admit(ctx, query.Limit); err != nil {
			return err
		}
		pg := page.New()
		if err := upstream.Read(ctx, c.db, func(conn upstream.Conn) error { return conn.ReadPage(ctx, pg, query) }); err != nil {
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
		cursor.after, cursor.done = pg.Last, !pg.More
		query.After, query.Limit = pg.Last, pg.NextLimit(query.Limit)
		pg.Release()
		if c.request.Progress != nil {
			c.request.Progress(c.report.Checked, max(total, c.report.Checked))
		}
		c.suspects = append(c.suspects, keysOf(differences)...)
		if len(c.suspects) >= page.KeysPerRead {
			if err := c.confirm(ctx); err != nil {
				return err
			}
		}
	}
	return c.confirm(ctx)
}

func keysOf(differences []change.Difference) (keys []string) {
	for _, d := range differences {
		keys = append(keys, d.Key)
	}
	return keys
}

// confirm counts the suspects that really differ, and repairs them if asked.
// After a failure they are still suspects, and none has been counted.
func (c *comparison) confirm(ctx context.Context) error {
	if c.inJob {
		err := c.reader.Reread(ctx, c.topic, c.suspects)
		if err == nil {
			c.suspects = nil
		}
		return err
	}
	proven, err := c.prove(ctx, c.suspects)
	if err != nil {
		return err
	}
	if c.request.Repair && len(proven) > 0 {
		if err := c.reader.Reread(ctx, c.topic, keysOf(proven)); err != nil {
			return err
		}
		left, err := c.prove(ctx, keysOf(proven))
		if err != nil {
			return err
		}
		c.report.Repaired += len(proven) - len(left)
	}
	c.count(proven)
	c.suspects = nil
	return nil
}

func (c *comparison) count(differences []change.Difference) {
	for _, d := range differences {
		c.report.Add(d)
	}
}
