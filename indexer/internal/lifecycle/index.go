package lifecycle

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
)

// An Index is one configured name, and the physical indexes that stand behind it over time.
type Index struct {
	deps    *dependencies
	name    string
	layout  *document.Layout // of the configured rule
	adopt   bool
	aliases []string // the further search names of the configured rule
	misfit  *Misfit  // if it is set, layout is that of the last rule
	// unchecked is the configured rule, if a lock kept it from being checked at the start. layout is its last resolution.
	unchecked *config.Index
	logger    *zap.Logger

	editing pace.Slots // allows one change of the entry at a time, and guards sinks
	entry   atomic.Pointer[catalog.Entry]
	sinks   map[string]*sink.Sink // by physical index
	live    atomic.Pointer[sink.Sink]
	next    atomic.Pointer[sink.Sink]

	// found is the entry as it was stored at the start, until the first commit.
	found []byte

	owner      *owner
	reconciler *reconciler
	onCopied   func()
}

func newIndex(deps *dependencies, rule config.Index) *Index {
	x := &Index{
		deps: deps, name: rule.Name, adopt: rule.Adopt, aliases: rule.Aliases, logger: deps.logger.With(zap.String("index", rule.Name)),
		editing: make(pace.Slots, 1), sinks: map[string]*sink.Sink{}, onCopied: func() {},
	}
	x.owner, x.reconciler = &owner{deps: deps, index: x}, &reconciler{deps: deps, index: x, seenAt: time.Now()}
	return x
}

// inherit takes over what an earlier Manager of this process has kept only in memory.
func (x *Index) inherit(earlier *Manager) {
	if was := earlier.byName[x.name]; was != nil {
		x.owner.hasOwned.Store(was.owner.hasOwned.Load())
	}
	for _, was := range earlier.misfits {
		if x.misfit != nil && was.Rule.Name == x.name {
			x.misfit.Since = was.Since
		}
	}
}

// Name is the configured name, which searches use.
func (x *Index) Name() string { return x.name }

// Layout is that of the configured rule.
func (x *Index) Layout() *document.Layout { return x.layout }

// Entry gives the stored state as it is now. The caller must not change it.
func (x *Index) Entry() *catalog.Entry { return x.entry.Load() }

// Live gives the physical index that the name stands for. It is nil before Manager.Attach.
func (x *Index) Live() *sink.Sink { return x.live.Load() }

// Next gives the physical index that is being built to replace the live one, or nil.
func (x *Index) Next() *sink.Sink { return x.next.Load() }

// Source gives the source that keeps the index. It is nil before Manager.Attach.
func (x *Index) Source() Source { return x.deps.source }

// Reconcile notices what others have done to the index, and repairs it.
func (x *Index) Reconcile(ctx context.Context) error { return reconcileAll(ctx, x.deps, []*Index{x}) }

// Stopped says why the live index cannot be repaired without an operator, or is empty.
func (x *Index) Stopped() string {
	if refusal := x.reconciler.refusal.Load(); refusal != nil {
		return *refusal
	}
	return ""
}

// OnCopied sets what is called when a copy or a repair of the whole live index has ended. Call it before Manager.Attach.
func (x *Index) OnCopied(notify func()) { x.onCopied = notify }

func (x *Index) newSink(p catalog.PhysicalIndex) (*sink.Sink, error) {
	d := x.deps
	options := sink.Options{Log: d.log, Client: d.client, Meta: d.meta, Database: d.db, Secret: d.secret, Pipelines: d.pipelines, Requests: d.requests}
	return sink.New(options, copySteps{deps: x.deps, index: x}, p)
}

func (x *Index) newPhysical(first change.Request) catalog.PhysicalIndex {
	p := catalog.PhysicalIndex{Name: catalog.NewIndexName(x.name), Owned: true, First: first}
	p.WriteTo = catalog.WriteAlias(p.Name)
	p.SetRule(x.layout)
	return p
}

func (x *Index) beginReplacement(e *catalog.Entry, request change.Request) {
	e.AbandonNext(request.Reason)
	next := x.newPhysical(request)
	if e.Live.Foreign {
		next.Foreign, next.Base = true, e.Live.Name
	}
	e.Next = &next
	x.logger.Info("building a new index beside the live one", zap.String("new", next.Name), zap.String("reason", request.Reason))
}

// edit changes a copy of the entry, and commits it unless that fails.
func (x *Index) edit(ctx context.Context, alter func(*catalog.Entry) error) error {
	if err := x.editing.Take(ctx); err != nil {
		return err
	}
	defer x.editing.Release()
	was := x.Entry()
	e := was.Clone()
	if err := alter(e); err != nil || reflect.DeepEqual(e, was) {
		return err
	}
	return x.commit(context.WithoutCancel(ctx), e)
}

// commit stores an entry, and registers its physical indexes with the source. Readers get the entry only after that. Otherwise
// they could see a new index without its pending copy, and take it for complete.
func (x *Index) commit(ctx context.Context, e *catalog.Entry) error {
	log := x.deps.log
	e.ShareKeys(x.deps.secret)
	encoded, found := stored.Encode(e), x.found
	x.found = nil
	if !bytes.Equal(encoded, found) { // on Kafka, a start would otherwise take a transaction for each index
		if err := stored.PutEncoded(ctx, log, catalog.EntryPrefix+x.name, encoded); err != nil {
			return err
		}
	}
	for _, p := range e.Active() {
		if x.sinks[p.Name] != nil {
			continue
		}
		if err := log.EnsureGroup(ctx, p.Group, p.Topic); err != nil {
			return fmt.Errorf("the index %s: %w", x.name, err)
		}
		s, err := x.newSink(p)
		if err == nil {
			err = x.deps.source.AddSink(ctx, p.Name, p.Topic, catalog.DocumentHash(p.Rule), s, p.First)
		}
		// Only a copy prepares an index, and a rule that was changed and changed back has none pending.
		if jobs, _ := x.deps.source.Jobs(p.Name); err == nil && p.Identity == "" && len(jobs) == 0 {
			err = x.deps.source.Resync(ctx, p.Name, p.First)
		}
		if err != nil {
			return err
		}
		x.sinks[p.Name] = s
	}
	var next *sink.Sink
	if e.Next != nil {
		next = x.sinks[e.Next.Name]
	}
	x.next.Store(next)
	x.live.Store(x.sinks[e.Live.Name])
	x.entry.Store(e)
	if len(e.Dropped) > 0 {
		x.deps.wakeRun()
	}
	return nil
}

// releaseDropped deletes what is left of the dropped physical indexes.
func (x *Index) releaseDropped(ctx context.Context, e *catalog.Entry) error {
	for _, p := range e.Dropped {
		active := e.Active()
		if slices.ContainsFunc(active, func(other catalog.PhysicalIndex) bool { return other.Group == p.Group }) {
			continue
		}
		gone := !slices.ContainsFunc(active, func(other catalog.PhysicalIndex) bool { return other.Name == p.Name })
		if gone {
			if err := x.deps.source.RemoveSink(ctx, p.Name); err != nil {
				return err
			}
			delete(x.sinks, p.Name)
		}
		if err := catalog.Release(ctx, x.deps.log, p, gone); err != nil {
			return err
		}
		if gone && p.Discard && p.Owned {
			if err := x.deps.client.Delete(ctx, p.Name); err != nil {
				return err
			}
		}
	}
	e.Dropped = nil
	return nil
}

// A callingJob is the source's job that has called Prepare or Publish. The zero value stands for any other caller.
type callingJob struct {
	sink      string
	scheduled []change.Request // what the source has stored already because of a change.JobNeededError
}

// recopy makes sure that a copy or a comparison is stored, without which search is wrong. If it is for the calling job's
// own index, the source has to store it first: recopy then fails with a change.JobNeededError, which abandons the edit.
func (x *Index) recopy(ctx context.Context, job callingJob, p *catalog.PhysicalIndex, request change.Request) error {
	request.Stale = true
	switch {
	case p.Name != job.sink:
		return x.deps.source.Resync(context.WithoutCancel(ctx), p.Name, request)
	case slices.Contains(job.scheduled, request):
		return nil
	}
	return &change.JobNeededError{Request: request}
}

// findLive gives the index that answers to the name, or a new one. outdated is set if it was made under another rule.
func (x *Index) findLive(ctx context.Context) (p catalog.PhysicalIndex, outdated bool, err error) {
	first := change.Request{Reason: "the first copy", Stale: true}
	if x.Entry() == nil { // once the index has run, a name that is taken no longer keeps it from being written
		if err := inspect.RequireShareable(ctx, x.deps.client, x.layout.Rule, x.aliases...); err != nil {
			return p, false, err
		}
	}
	found, err := x.deps.client.Get(ctx, x.name)
	if err == nil {
		err = x.deps.client.RequireSupported(ctx)
	}
	origin := x.layout.Rule.Origin
	switch {
	case err != nil:
		return p, false, err
	case len(found) == 0:
		return x.newPhysical(first), false, nil
	}
	name, chosen := inspect.ChooseLive(found)
	if !chosen {
		return p, false, origin.Errorf("", "", "%q is an alias of %d indexes: point it at one, or choose another name", x.name, len(found))
	}
	m, err := meta.Of(name, found[name])
	if err != nil {
		return p, false, err
	}
	p = catalog.PhysicalIndex{Name: name, WriteTo: name, Foreign: true, First: first}
	if m != nil {
		p.Owned, p.Foreign, outdated = m.Owned, m.Foreign, x.compareWithMeta(&p, m, found[name])
		p.Inherited, p.First.Reason = true, "the data directory knows nothing of this index"
		p.First.Heal = m.Owner != nil
	} else if err := inspect.RequireAdoptable(ctx, x.deps.client, x.layout.Rule, name, found[name], x.adopt); err != nil {
		return p, false, err
	}
	if p.Owned {
		p.WriteTo = catalog.WriteAlias(name)
	}
	if outdated && found[name].Shards() > 1 { // the rule that it was made under may have had routing
		routed, err := x.deps.client.Routing().Count(ctx, name)
		if err != nil {
			return p, false, err
		}
		p.WasRouted = routed > 0
	}
	p.SetRule(x.layout)
	return p, outdated, nil
}

// applyRule acts on a rule that has changed since the last run: in place, unless only a new index will do.
func (x *Index) applyRule(e *catalog.Entry, outdated bool) {
	rule, request := x.layout.Rule, change.Request{Reason: "its rule has changed", Stale: true, Since: time.Now()}
	action := decideRuleChange(e, rule, outdated)
	if action == keepReplacement {
		takeSettings(e, rule)
		return
	}
	e.AbandonNext(request.Reason)
	if action == buildReplacement {
		x.beginReplacement(e, request)
		return
	}
	if action != keepLive && needsNewIndex(e, rule, outdated) {
		x.logger.Warn("Tailrace did not create this index, so a changed mapping or setting takes `tailrace reindex`")
	}
	takeSettings(e, rule)
	switch action {
	case recordRule:
		e.Live.Rule = rule
	case copyInPlace:
		old := e.Live
		e.Live.First = request
		e.Live.SetRule(x.layout)
		if e.Live.Group != old.Group {
			e.Dropped = append(e.Dropped, old)
		}
	}
}
