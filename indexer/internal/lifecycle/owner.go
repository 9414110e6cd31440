package lifecycle

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/ownership"
	"tailrace/indexer/internal/render"
	"tailrace/internal/change"
)

// An owner keeps this pipeline's stamp on the physical indexes of one Index, and gives them up to another source.
type owner struct {
	deps     *dependencies
	index    *Index
	hasOwned atomic.Bool // this process has owned the live index
}

// claimant describes this pipeline for the decision on who owns a physical index.
func (o *owner) claimant(p *catalog.PhysicalIndex) ownership.Claimant {
	return ownership.Claimant{
		Now: ownership.Stamp{
			Source: ownership.SourceOf(o.deps.db, p.Rule), Pipeline: o.deps.pipeline, Rule: catalog.DocumentHash(p.Rule), Started: o.deps.started.UnixMilli(),
		},
		Last: p.Stamp, HasOwned: o.hasOwned.Load(), Lost: p.OwnedElsewhere != "",
	}
}

// isOurs reports whether an index with this stamp, or with none, may be treated as this pipeline's or its source's.
func (o *owner) isOurs(stamp *ownership.Stamp) bool {
	return stamp == nil || stamp.Pipeline == o.deps.pipeline || stamp.Same(ownership.SourceOf(o.deps.db, o.index.layout.Rule))
}

// isCurrent reports whether there is nothing for check to do.
func (o *owner) isCurrent(p *catalog.PhysicalIndex, found *engine.Index) bool {
	stamp := meta.StampOf(found)
	return o.hasOwned.Load() && ownership.Judge(stamp, o.claimant(p)) == ownership.Keep && *stamp == p.Stamp
}

// check compares the index's stamp with our own, and then stamps the index, has it copied again, or blocks it.
func (o *owner) check(ctx context.Context, job callingJob, e *catalog.Entry, p *catalog.PhysicalIndex, found *engine.Index) error {
	stamp, claimant := meta.StampOf(found), o.claimant(p)
	if stamp == nil && p.Inherited && p.Stamp.Term == 0 {
		if p.OwnedElsewhere != "" {
			return nil
		}
		bound, err := render.Bind(ctx, o.deps.db, p.Rule)
		if err != nil {
			return err
		}
		hasAnotherSource, err := inspect.SeemsToHaveAnotherSource(ctx, o.deps.client, p.Name, bound)
		if err != nil {
			return err
		}
		if hasAnotherSource {
			return o.yield(ctx, job, e, p, ownership.UnstampedRefusalMessage(o.index.name))
		}
	}
	switch ownership.Judge(stamp, claimant) {
	case ownership.Refuse:
		return o.yield(ctx, job, e, p, ownership.RefusalMessage(o.index.name, stamp.Source))
	case ownership.Reclaim:
		reason := "another data directory has written the index, or the search engine has come back with older files"
		if p.Identity == "" {
			reason = p.First.Reason
		}
		// The copy is stored first. After a crash between the two steps, our stamp would hide that it is needed.
		if err := o.index.recopy(ctx, job, p, change.Request{Reason: reason, Overwritten: true, Heal: true}); err != nil {
			return err
		}
		if p.Identity != "" {
			o.index.logger.Warn("copying again", zap.String("reason", reason), zap.String("name", p.Name))
		}
		fallthrough
	case ownership.Sign:
		if err := o.sign(ctx, p, claimant.Next(stamp), stamp); err != nil {
			return err
		}
	case ownership.Keep:
		p.Stamp = *stamp
	}
	o.hasOwned.Store(true)
	if p.OwnedElsewhere != "" && p.Stamp.HandOverLeft(time.Now()) == 0 {
		p.OwnedElsewhere = ""
		m, _ := meta.Of(p.Name, found) // the caller has checked this error
		o.index.applyRule(e, m != nil && o.index.compareWithMeta(p, m, found))
	}
	return nil
}

// yield stops all writing to an index that is another source's.
func (o *owner) yield(ctx context.Context, job callingJob, e *catalog.Entry, p *catalog.PhysicalIndex, message string) error {
	first := p.OwnedElsewhere == ""
	p.OwnedElsewhere = message
	if p == &e.Live {
		e.AbandonNext(message)
	}
	if !first {
		return nil
	}
	if err := o.index.recopy(ctx, job, p, change.Request{Reason: "another source has fed the index", Overwritten: true}); err != nil {
		return err
	}
	o.index.logger.Error(message)
	return nil
}

var errStampChanged = errors.New("another Tailrace stamped the index at the same moment")

// sign replaces the stamp that was found.
func (o *owner) sign(ctx context.Context, p *catalog.PhysicalIndex, stamp ownership.Stamp, found *ownership.Stamp) error {
	// Only a shutdown may interrupt this. If a caller that gives up could, the stamp might be written without the entry.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(o.deps.life, cancel)()
	if err := o.deps.log.Commit(ctx); err != nil { // else a crash could forget the name that is in the stamp
		return err
	}
	result, err := o.deps.meta.Edit(ctx, p.Name, func(m *meta.Meta, _ *engine.Index) bool {
		unchanged := m.Owner == nil || found != nil && *m.Owner == *found
		if unchanged {
			m.Owner = &stamp
		}
		if m.StaticRule == "" && m.IndexRule == catalog.IndexHash(p.Rule) { // an earlier release has made the index
			m.SetRule(p.Rule)
		}
		return unchanged
	})
	if err != nil {
		return err
	}
	if *result.Owner != stamp {
		return errStampChanged
	}
	p.Stamp = stamp
	return nil
}

// lostRace reports whether another source's pipeline found the name free at the same moment, and created its index
// first. Both pipelines then see two indexes behind the name, and both conclude from this that the same one stays.
func (o *owner) lostRace(p *catalog.PhysicalIndex, behind map[string]*engine.Index) bool {
	const sameMoment = time.Minute
	ours := behind[p.Name]
	if ours == nil {
		return false
	}
	for name, other := range behind {
		stamp, lead := meta.StampOf(other), createdAt(ours).Sub(createdAt(other))
		rival := stamp != nil && stamp.Pipeline != o.deps.pipeline && !stamp.Same(o.claimant(p).Now.Source)
		if rival && lead < sameMoment && (lead > 0 || lead == 0 && name < p.Name) {
			return true
		}
	}
	return false
}

func createdAt(found *engine.Index) time.Time {
	milliseconds, _ := strconv.ParseInt(found.Setting("index.creation_date"), 10, 64)
	return time.UnixMilli(milliseconds)
}
