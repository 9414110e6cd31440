package binlog

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/cause"
	"tailrace/internal/change"
)

// Lookups says what the lookups of a topic's changes wait for, and why they fail if they do. It returns at once.
func (s *Source) Lookups(topic string) cause.Report {
	f := s.feed(topic)
	if f == nil {
		return cause.Report{}
	}
	reports := []cause.Report{f.work.slow.waits.Report(), f.work.quick.waits.Report()}
	for _, report := range reports {
		// The stream reports its own failures, and a page that has to be read again has not failed.
		if report.Failure != nil && !errors.Is(report.Failure, errSpoiled) && !errors.Is(report.Failure, errStreamDown) {
			return report
		}
	}
	return cause.Report{WaitsFor: cmp.Or(reports[0].WaitsFor, reports[1].WaitsFor)}
}

// Ping returns nil if the server answers a query.
func (d *Database) Ping(ctx context.Context) error {
	return d.pool.With(ctx, func(conn *wire.Conn) error { return conn.Exec(ctx, "DO 0") })
}

// compares reports whether the job includes a comparison of the index with MySQL.
func (r *run) compares() bool { return r.Verify || r.Compare && !r.All }

// enter notes the phase that a job has reached.
func (s *Source) enter(r *run, phase string) {
	s.mirrors.mu.Lock()
	defer s.mirrors.mu.Unlock()
	if phase == change.Comparing {
		r.Done, r.Total = 0, max(r.Done, r.Total)
	}
	r.phase = phase
}

// describeProgress fills in a job's phase and its counts. The caller holds the mirrors' lock.
func (r *run) describeProgress(job *change.Job) {
	job.Phase, job.Done, job.Total = cmp.Or(r.phase, change.Preparing), r.Done, max(r.Done, r.Total)
	allQueued := len(r.Ranges) > 0 && !slices.ContainsFunc(r.Ranges, func(part keyRange) bool { return !part.Done })
	if job.Phase == change.Finishing || allQueued && job.Phase != change.Comparing {
		job.Total = job.Done // the estimate gives way to the count
	}
	if r.compares() && job.Phase != change.Comparing && job.Phase != change.Finishing {
		job.Ahead = job.Total
	}
}
