package binlog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/time/rate"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

const (
	// maxRemembered bounds the hashed ids and the extra entries that a comparison keeps in memory.
	maxRemembered = 100_000
	// maxComparisons is how often one starts, when DDL or a reconnection pulls the table from under it.
	maxComparisons = 5
)

// A comparison is one pass over a table and one over its mirror.
type comparison struct {
	*Source
	change.Verification
	mirror  *mirror
	limiter *rate.Limiter
	// inRun is set inside a debt, where suspects are read again without first being proven wrong.
	inRun bool
	// guarded is set when a mass removal has to be held.
	guarded bool
	version uint64
	hashed  map[string]bool // ids that do not tell their key, and whose rows were seen
	extras  []string        // the first of the rowless
	rowless int
	report  change.Report
}

// Verify compares whole entries with their rows while writes go on. It reports only differences that no change
// in flight explains.
func (s *Source) Verify(ctx context.Context, name string, v change.Verification) (change.Report, error) {
	m, err := s.mirrorNamed(name)
	if err != nil {
		return change.Report{}, err
	}
	if v.Sample != nil {
		return (&comparison{Source: s, Verification: v, mirror: m}).spotCheck(ctx)
	}
	for attempt := 1; ; attempt++ {
		c := &comparison{Source: s, Verification: v, mirror: m, guarded: true}
		if err := c.awaitDebts(ctx); err != nil {
			return change.Report{}, err
		}
		err := c.run(ctx)
		code := wire.ErrorCode(err)
		if attempt == maxComparisons || !errors.Is(err, errSpoiled) && code != mysql.ER_BAD_FIELD_ERROR && code != mysql.ER_NO_SUCH_TABLE {
			return c.report, err
		}
		if err := s.awaitWork(ctx, m.feed); err != nil {
			return c.report, err
		}
	}
}

func (s *Source) compareAndRepair(ctx context.Context, m *mirror, r *run) error {
	progress := func(done, total int64) {
		s.mirrors.mu.Lock()
		defer s.mirrors.mu.Unlock()
		r.Done, r.Total = done, total
	}
	repair := change.Verification{Repair: true, Progress: progress}
	return (&comparison{Source: s, Verification: repair, mirror: m, inRun: true, guarded: r.Unordered && !r.Allowed}).run(ctx)
}

// awaitDebts waits for what the mirror is owed now. On a busy database a later debt may always be owed.
func (c *comparison) awaitDebts(ctx context.Context) error {
	asked := time.Now()
	return pace.Poll(ctx, func() (bool, error) {
		jobs, _ := c.Jobs(c.mirror.name)
		if len(jobs) > 0 && jobs[0].Problem != "" {
			return false, errors.New("a copy is owed and cannot go on: " + jobs[0].Problem)
		}
		return !slices.ContainsFunc(jobs, func(job change.Job) bool { return !job.Since.After(asked) }), nil
	})
}

func (c *comparison) run(ctx context.Context) (err error) {
	c.hashed, c.report.Examples = map[string]bool{}, []change.Difference{}
	if c.Rate > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(c.Rate), max(1, min(c.Rate/10, keysPerRead)))
	}
	if c.version, err = c.divide(ctx, c.mirror.feed, 0); err != nil {
		return err
	}
	if err := c.catchUp(ctx, c.mirror); err != nil {
		return err
	}
	plans, err := c.settledPlans(ctx, c.mirror.feed)
	if err != nil {
		return err
	}
	var total int64
	for _, p := range plans[0] {
		err := c.db.pool.With(ctx, func(conn *wire.Conn) error {
			rows, err := catalog.EstimateRows(ctx, conn, p.table.Name)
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
	if err := c.mirror.Older(ctx, c.version, func(ids []string) error { return c.findExtras(ctx, plans[0], ids) }); err != nil {
		return err
	}
	if c.Repair && c.rowless > 0 {
		err = c.removeExtras(ctx)
	}
	c.report.Remaining = c.report.Missing + c.report.Stale + c.report.Extra - c.report.Repaired
	return err
}

func (c *comparison) admit(ctx context.Context, rows int) error {
	if c.limiter == nil {
		return c.admitPage(ctx, c.mirror, rows)
	}
	return c.limiter.WaitN(ctx, min(rows, c.limiter.Burst()))
}

func (c *comparison) compareRows(ctx context.Context, p *plan, total int64) error {
	var suspects []string
	for r, more := (reading{plan: p, limit: firstPageRows}), true; more; {
		if r.limit = min(r.limit, 2*keysPerRead); c.limiter != nil {
			r.limit = min(r.limit, c.limiter.Burst())
		}
		if err := c.admit(ctx, r.limit); err != nil {
			return err
		}
		pg := newPage()
		if err := c.db.pool.With(ctx, func(conn *wire.Conn) error { return pg.read(ctx, conn, r) }); err != nil {
			return err
		}
		differences, err := c.mirror.Compare(ctx, pg.asRows())
		if err != nil {
			return err
		}
		for i := range pg.rows {
			if key := pg.key(&pg.rows[i]); change.IsHashed(key) && len(c.hashed) < maxRemembered {
				c.hashed[string(change.ID(key))] = true
			}
		}
		c.report.Checked += int64(len(pg.rows) + pg.excluded)
		r.after, r.limit, more = pg.last, pg.nextLimit(r.limit), pg.more
		pg.release()
		if c.Progress != nil {
			c.Progress(c.report.Checked, max(total, c.report.Checked))
		}
		if suspects = append(suspects, keysOf(differences)...); len(suspects) >= keysPerRead || !more {
			if err := c.judge(ctx, suspects); err != nil {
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

// judge counts the suspects that really differ, and repairs them if asked.
func (c *comparison) judge(ctx context.Context, suspects []string) error {
	if c.inRun {
		return c.refresh(ctx, c.mirror.feed, suspects)
	}
	proven, err := c.prove(ctx, suspects)
	if err != nil {
		return err
	}
	c.count(proven)
	if !c.Repair || len(proven) == 0 {
		return nil
	}
	if err := c.refresh(ctx, c.mirror.feed, keysOf(proven)); err != nil {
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
