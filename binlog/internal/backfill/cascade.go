package backfill

import (
	"context"
	"slices"
	"time"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
)

const stuckReason = "a foreign key cascaded while the index took no writes"

// RereadChildren reads the rows that referred to these parents from MySQL again. After a cascade MySQL no longer knows
// which rows those were, so it searches the indexes for their parent references.
func (r *Reader) RereadChildren(ctx context.Context, topic *sequencer.Topic, parents []string) error {
	if len(parents) == 0 {
		return nil
	}
	for _, parent := range parents {
		parents = append(parents, plan.MarksOf(parent)...)
	}
	parents = lists.Distinct(parents)
	began := time.Now()
	if err := r.awaitReadable(ctx, topic); err != nil {
		return err
	}
	ready, stuck, err := r.stuck.await(ctx, topic.Sinks.All(), makeRecordsSearchable)
	if err != nil {
		return err
	}
	for _, sink := range stuck {
		if err := sink.Schedule(ctx, jobs.Job{Reason: stuckReason, Since: began, Stale: true, Compare: true}); err != nil {
			return err
		}
	}
	for _, sink := range ready {
		if err := r.rereadChildrenIn(ctx, sink, parents); err != nil {
			return err
		}
	}
	return nil
}

func makeRecordsSearchable(ctx context.Context, sink *sinks.Sink) error {
	if index, shares := sink.Index.(change.RefreshSharer); shares {
		return index.MakeRecordsSearchable(ctx)
	}
	return sink.Index.MakeSearchable(ctx)
}

func (r *Reader) rereadChildrenIn(ctx context.Context, sink *sinks.Sink, parents []string) error {
	topic := r.sequencer.Topic(sink.Topic)
	reread := func(keys []string) error { return r.rereadPaced(ctx, topic, keys, true) }
	for chunk := range slices.Chunk(parents, page.MaxRows) {
		if err := sink.Index.Holding(ctx, chunk, reread); err != nil {
			return err
		}
	}
	return nil
}

// FollowParents reads the rows that a cascade has moved to these parents, since it may have changed their keys too.
func (r *Reader) FollowParents(ctx context.Context, topic *sequencer.Topic, input int, parents []string) error {
	if len(parents) == 0 {
		return nil
	}
	plans, err := r.sequencer.Plans(ctx, topic)
	if err != nil {
		return err
	}
	reread := func(keys []string, _ bool) (goOn bool, err error) {
		if input == 0 {
			return true, r.rereadPaced(ctx, topic, keys, true)
		}
		_, err = r.FanOut(ctx, topic, input, lists.Distinct(keys), true)
		return true, err
	}
	for _, p := range plans[input] {
		for i := range p.ForeignKeys {
			queryFor := func(parents []string) (page.Query, error) {
				return page.Query{Plan: p, Filter: p.ChildrenOf(&p.ForeignKeys[i], parents), Limit: page.KeysPerRead}, nil
			}
			if err := inTenant(topic, p.Roots, func() error { return r.lookUpKeys(ctx, parents, queryFor, reread) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Audit finds the parents that an index refers to and that have no children left in MySQL, and reads those children
// again. It returns the time that it spent on that, without its waits for other work.
func (r *Reader) Audit(ctx context.Context, sink *sinks.Sink, prefixes []string) (busy time.Duration, err error) {
	if err := r.CatchUp(ctx, sink); err != nil {
		return 0, err
	}
	topic := r.sequencer.Topic(sink.Topic)
	plans, err := r.sequencer.Plans(ctx, topic)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	audited := map[string]bool{} // among thousands of tables, two foreign keys may have one prefix
	for _, p := range slices.Concat(plans...) {
		for i := range p.ForeignKeys {
			key := &p.ForeignKeys[i]
			if !slices.Contains(prefixes, key.Prefix) || audited[key.Prefix+p.Table.Name.String()] {
				continue
			}
			audited[key.Prefix+p.Table.Name.String()] = true
			if err := inTenant(topic, p.Roots, func() error { return r.auditForeignKey(ctx, sink, p, key) }); err != nil {
				return 0, err
			}
		}
	}
	busy = time.Since(started)
	// A parent that was deleted and then re-created looked present to the reads above, though its former children are
	// gone. The stream looks up the children of a re-created parent, but only while an audit is running. So the audit
	// must not end before the stream has come this far.
	return busy, r.AwaitLookups(ctx, topic)
}

func (r *Reader) auditForeignKey(ctx context.Context, sink *sinks.Sink, p *plan.Plan, key *plan.ForeignKey) error {
	// Some compiled documents, and some parked ones, do not say which parents they have.
	if err := r.rereadChildrenIn(ctx, sink, []string{key.Prefix + change.ManyParents}); err != nil {
		return err
	}
	return sink.Index.Parents(ctx, key.Prefix+":", func(parents []string) error {
		if err := r.AdmitPage(ctx, sink, len(parents)); err != nil {
			return err
		}
		var gone []string
		err := upstream.Read(ctx, r.db, func(conn upstream.Conn) (err error) {
			gone, err = conn.Childless(ctx, p, key, parents)
			return err
		})
		if err != nil {
			return err
		}
		return r.rereadChildrenIn(ctx, sink, gone)
	})
}
