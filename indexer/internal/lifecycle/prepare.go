package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/ownership"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// copySteps are the steps before and after a copy that change the stored entry. The source calls them through a sink.
type copySteps struct {
	deps  *dependencies
	index *Index
	job   callingJob
}

// Entry gives the stored state as it is now.
func (c copySteps) Entry() *catalog.Entry { return c.index.Entry() }

// Prepare creates the index, or adds the fields that it lacks. Where a field's type no longer serves, it starts on a
// new index instead.
func (c copySteps) Prepare(ctx context.Context, s *sink.Sink, tables []*schema.Table, scheduled []change.Request) (ceiling uint64, err error) {
	c.job = callingJob{sink: s.Name, scheduled: scheduled}
	bound, err := c.bindReviewed(ctx, s, tables)
	if err != nil {
		return 0, err
	}
	// Every renderer reads the definitions again. A flat index needs that too, since some of its rows are sent as keys only.
	if err := s.ReviseSchema(ctx, tables); err != nil {
		return 0, err
	}
	if err := c.checkWritable(ctx, s); err != nil {
		return 0, err
	}
	superseded := false
	err = c.index.edit(ctx, func(e *catalog.Entry) error {
		p := e.Find(s.Name)
		if p == nil {
			superseded = true
			return nil
		}
		first := p.Identity == ""
		var conflicts []string
		err := engine.WithSlot(ctx, c.deps.requests, func() (err error) {
			ceiling, conflicts, err = provisioner{deps: c.deps, index: c.index, sink: s}.ensure(ctx, p, bound, p == &e.Live)
			// An index template may have given a new index aliases or a pipeline. Those are dealt with before a writer learns of it.
			if err == nil && first && len(conflicts) == 0 {
				err = c.index.reconciler.repair(ctx, c.job, e, p.Name)
			}
			return err
		})
		if template := engine.DataStreamTemplate(err); template != "" {
			superseded = true
			return c.rename(ctx, e, p, template)
		}
		superseded = len(conflicts) > 0
		if superseded && err == nil {
			err = c.replaceFor(ctx, e, p, conflicts)
		}
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case superseded:
		return 0, change.ErrSuperseded
	case len(c.index.aliases) > 0:
		_ = c.index.reconciler.repairSharedAliases(ctx) // the copy does not need them, and the next round reports a failure
	}
	return ceiling, c.requireWritable(s)
}

// checkWritable repairs the physical index, and fails unless it may be written. An index that is to replace the live one
// may not be made if that is another source's.
func (c copySteps) checkWritable(ctx context.Context, s *sink.Sink) error {
	names := slices.Compact([]string{c.index.Entry().Live.Name, s.Name})
	if len(c.job.scheduled) > 0 { // the first repair may only forget a restored index, and then the second checks its owner
		names = append(names, s.Name)
	}
	for _, name := range names {
		err := c.index.edit(ctx, func(e *catalog.Entry) error {
			return engine.WithSlot(ctx, c.deps.requests, func() error { return c.index.reconciler.repair(ctx, c.job, e, name) })
		})
		// A live index that is broken must not keep its replacement from being built.
		if err != nil && name == s.Name {
			return err
		}
	}
	if live := c.index.Entry().Live; live.OwnedElsewhere == ownership.HandOverMessage(c.index.name) {
		if err := pace.Sleep(ctx, max(live.Stamp.HandOverLeft(time.Now()), 100*time.Millisecond)); err != nil {
			return err
		}
		return c.checkWritable(ctx, s)
	}
	return c.requireWritable(s)
}

func (c copySteps) requireWritable(s *sink.Sink) error {
	p := c.index.Entry().Find(s.Name)
	if p == nil {
		return change.ErrSuperseded
	}
	if obstacle := cmp.Or(p.OwnedElsewhere, p.Rerouted); obstacle != "" {
		return errors.New(obstacle)
	}
	return nil
}

// rename gives another name to an index that could not be created, because its name falls under a data-stream template.
func (c copySteps) rename(ctx context.Context, e *catalog.Entry, p *catalog.PhysicalIndex, template string) error {
	name, err := inspect.ChooseName(ctx, c.deps.client, c.index.name, catalog.NamesAfter(c.index.name, p.Name), template)
	if err != nil {
		return err
	}
	layout, err := document.NewLayout(p.Rule)
	if err != nil {
		return err
	}
	c.index.logger.Info("a template keeps the usual name for data streams, so the index gets another", zap.String("template", template), zap.String("name", name))
	e.Dropped = append(e.Dropped, *p)
	p.Name, p.WriteTo = name, catalog.WriteAlias(name)
	p.SetRule(layout)
	return nil
}

func describeConflicts(conflicts []string) string {
	return fmt.Sprintf("the type of %s has changed", strings.Join(conflicts, ", "))
}

// replaceFor has a new index built, because the mapping of p cannot hold the fields in conflicts.
func (c copySteps) replaceFor(ctx context.Context, e *catalog.Entry, p *catalog.PhysicalIndex, conflicts []string) error {
	request := change.Request{Reason: describeConflicts(conflicts), Stale: true}
	if jobs, _ := c.deps.source.Jobs(p.Name); len(jobs) > 0 {
		request.Since, request.AllowDeletes = jobs[0].Since, !jobs[0].Guarded
	}
	if p == &e.Live && e.Next != nil {
		request.Intact = true
		if _, held := c.deps.source.Jobs(e.Next.Name); held > 0 { // only an operator lifts a hold
			request.AllowDeletes = false
		}
		return c.deps.source.Resync(ctx, e.Next.Name, request)
	}
	c.index.beginReplacement(e, request)
	return nil
}
