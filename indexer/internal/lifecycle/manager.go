// Package lifecycle creates, repairs, replaces and retires the physical indexes behind each configured name.
//
// A Manager has one Index for each rule. The state of an Index is its catalog.Entry, which changes only inside
// Index.edit. Four things change it: a start with a new rule (opener), the start and the end of a copy (copySteps), a
// change that someone else has made in the engine (reconciler), and an operator (Commands).
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ingest"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// reconcileEvery is how soon a deleted or replaced index is noticed, when nobody waits.
const reconcileEvery = 3 * time.Second

// A Source sends the changes of the tables, and runs the copies that are asked of it.
type Source interface {
	AddSink(ctx context.Context, name, topic, rule string, sink change.Sink, first change.Request) error
	RemoveSink(ctx context.Context, name string) error
	JobRunner
}

// A JobRunner reads tables for the sinks that a Source has.
type JobRunner interface {
	Resync(ctx context.Context, name string, request change.Request) error
	Reread(ctx context.Context, topic string, keys []string) error
	Verify(ctx context.Context, name string, verification change.Verification) (change.Report, error)
	Jobs(name string) (jobs []change.Job, held int)
}

// Options are what a Manager works with.
type Options struct {
	Log       queue.Queue
	Client    *engine.Client
	Meta      *meta.Store
	Pipelines *ingest.Inspector
	Database  schema.Database
	Rules     []config.Index
	Logger    *zap.Logger
	// LastTables are the definitions that the source had when the last run ended.
	LastTables []*schema.Table
	// SealSecret seals the parent references, if the stored state has no secret yet. It may be empty.
	SealSecret string
	// Replaces is the Manager of this process that has just stopped, and Checked is the result of its Check. Either may be nil.
	Replaces *Manager
	Checked  *Checked
}

// maxRequests bounds a Manager's own requests to the engine, when there are thousands of indexes.
const maxRequests = 4

// dependencies are what the indexes of one Manager work with. Nothing in them changes after Attach.
type dependencies struct {
	log       queue.Queue
	client    *engine.Client
	meta      *meta.Store
	pipelines *ingest.Inspector
	db        schema.Database
	source    Source
	logger    *zap.Logger
	requests  pace.Slots
	wake      chan struct{} // starts Run's next round early
	outdated  chan struct{} // see Manager.Outdated

	secret catalog.Secret
	// pipeline and started go into the stamps on the indexes.
	pipeline string
	started  time.Time
	// life ends with Run.
	life context.Context
}

func (d *dependencies) wakeRun() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// A Manager makes each configured index exist with the right mapping, and replaces it when it has to.
type Manager struct {
	deps    *dependencies
	indexes []*Index
	byName  map[string]*Index
	misfits []*Misfit
	rules   map[string]config.Index   // as they are configured
	removed map[string]*catalog.Entry // see ReleaseRemoved
	// abandoned has the physical indexes of the rules that ReleaseRemoved has forgotten, in this run or an earlier one.
	abandoned *abandonedIndexes
	reports   *writerReports
	end       context.CancelFunc // ends deps.life
}

// Open brings the catalog in line with the rules. It waits for the search engine only if an index is new to it.
// A rule that a server refuses stalls only its own index, unless no rule is left. A locked table delays only its indexes.
func Open(ctx context.Context, options Options) (*Manager, error) {
	entries, err := stored.Load[*catalog.Entry](ctx, options.Log, catalog.EntryPrefix)
	if err != nil {
		return nil, err
	}
	deps := &dependencies{
		log: options.Log, client: options.Client, meta: options.Meta, pipelines: options.Pipelines, db: options.Database, logger: options.Logger,
		requests: make(pace.Slots, maxRequests), wake: make(chan struct{}, 1), outdated: make(chan struct{}, 1), started: time.Now(),
	}
	m := &Manager{deps: deps, byName: map[string]*Index{}, rules: map[string]config.Index{}, removed: entries}
	if options.Replaces != nil { // of two processes that claim an index, the younger one yields
		deps.started = options.Replaces.deps.started
	}
	deps.life, m.end = context.WithCancel(context.Background())
	if deps.secret, err = catalog.EnsureSecret(ctx, options.Log, options.SealSecret); err != nil {
		return nil, err
	}
	if deps.pipeline, err = catalog.EnsurePipelineName(ctx, options.Log); err != nil {
		return nil, err
	}
	m.abandoned = &abandonedIndexes{deps: deps, names: map[string]abandonedIndex{}}
	abandoned, err := stored.Load[abandonedIndex](ctx, options.Log, catalog.AbandonedPrefix)
	if err != nil {
		return nil, err
	}
	maps.Copy(m.abandoned.names, abandoned)
	if err := m.openIndexes(ctx, options, entries); err != nil {
		return nil, err
	}
	m.reports = newWriterReports(deps, m.indexes)
	if options.Replaces != nil {
		return m, nil
	}
	return m, m.ReleaseRemoved(ctx)
}

// ReleaseRemoved forgets the indexes that are no longer configured. That waits for their writers, so a Manager that
// replaces another leaves it until the other indexes run again. Run then takes them out of their shared aliases.
func (m *Manager) ReleaseRemoved(ctx context.Context) error {
	log := m.deps.log
	for name, e := range m.removed {
		m.deps.logger.Info("no longer configured; its documents stay as they are", zap.String("index", name))
		if err := m.abandoned.add(ctx, name, e); err != nil {
			return err
		}
		m.deps.wakeRun()
		for _, p := range e.Active() { // this stops its writers, which would otherwise make their groups again
			e.Find(p.Name).Identity, e.Find(p.Name).Blocked = "", ""
		}
		if err := stored.Put(ctx, log, catalog.EntryPrefix+name, e); err != nil {
			return err
		}
		for _, p := range append(e.Active(), e.Dropped...) {
			if err := catalog.Release(ctx, log, p, true); err != nil {
				return err
			}
		}
		if err := stored.Delete(ctx, log, catalog.EntryPrefix+name); err != nil {
			return err
		}
		delete(m.removed, name)
	}
	return nil
}

// openIndexes opens the index of each rule, and takes its entry out of entries.
func (m *Manager) openIndexes(ctx context.Context, options Options, entries map[string]*catalog.Entry) error {
	var refusals []error
	patience := lockPatienceAtStart
	for _, rule := range options.Rules {
		x := newIndex(m.deps, rule)
		m.rules[rule.Name] = rule
		if e := entries[rule.Name]; e != nil {
			x.found = stored.Encode(e)
		}
		o := opener{deps: m.deps, index: x, lastTables: options.LastTables, lockPatience: patience, checked: options.Checked}
		refusal, err := o.open(ctx, rule, entries[rule.Name])
		if err != nil {
			return err
		}
		if isLock(refusal) || x.unchecked != nil { // many rules may read that table, and the others wait for them all
			patience = schema.BriefLockPatience
		}
		if refusal != nil {
			x.misfit = &Misfit{Rule: rule, Since: time.Now()}
			x.misfit.setReason(refusal)
			m.misfits, refusals = append(m.misfits, x.misfit), append(refusals, refusal)
		}
		if options.Replaces != nil {
			x.inherit(options.Replaces)
		}
		if x.Entry() != nil {
			m.indexes, m.byName[rule.Name] = append(m.indexes, x), x
		}
		delete(entries, rule.Name)
	}
	// If nothing can run, an exit shows the operator a typo sooner than the status would.
	final := slices.IndexFunc(refusals, isFinal)
	if options.Replaces == nil && len(refusals) == len(options.Rules) && final >= 0 && !slices.ContainsFunc(refusals, isLock) {
		return refusals[final]
	}
	for _, f := range m.misfits {
		m.deps.logger.Warn("the index is stalled until its rule can be used", zap.String("index", f.Rule.Name), zap.String("reason", f.Reason()))
	}
	return nil
}

// Attach registers every active physical index with the source.
func (m *Manager) Attach(ctx context.Context, source Source) error {
	m.deps.source = source
	for _, x := range m.indexes {
		if err := x.commit(ctx, x.Entry().Clone()); err != nil {
			return err
		}
		if err := x.countParkedInNext(ctx); err != nil { // the first status needs it to explain a held removal
			return err
		}
		if err := x.blockIfMisfit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Run tidies up after replacements, and notices indexes that have been deleted, until the context ends.
func (m *Manager) Run(ctx context.Context) error {
	context.AfterFunc(ctx, m.end)
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { m.reports.followErrors(ctx) })
	following.Go(func() { m.reports.serveCeilings(ctx) })
	following.Go(func() { m.watchMisfits(ctx) })
	following.Go(func() { m.checkAfterLocks(ctx) })
	tick := time.NewTicker(reconcileEvery)
	defer tick.Stop()
	for reported := ""; ; {
		// A failure here holds up no configured index, so it is not reported as theirs.
		cause.Looped(ctx, "taking removed indexes out of their aliases", m.abandoned.withdraw(ctx, m.indexes))
		err := errors.Join(m.tidy(ctx), reconcileAll(ctx, m.deps, m.indexes))
		cause.Attempted(ctx, err)
		cause.Looped(ctx, "checking the indexes", err)
		if err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			m.deps.logger.Warn("checking the indexes failed; trying again", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		case <-m.deps.wake:
		}
	}
}

func (m *Manager) tidy(ctx context.Context) (err error) {
	for _, x := range m.indexes {
		if len(x.Entry().Dropped) > 0 {
			err = errors.Join(err, x.edit(ctx, func(e *catalog.Entry) error { return x.releaseDropped(ctx, e) }))
		}
		err = errors.Join(err, x.blockIfMisfit(ctx)) // a deleted index may have been replaced
		x.blockIfMismatched(ctx)
		x.followNewView(ctx)
		_, failure := x.Live().Parked.Count(ctx)
		err = errors.Join(err, failure, x.countParkedInNext(ctx), x.blockIfViewReplaced(ctx))
	}
	return errors.Join(err, m.reports.clearErrors(ctx), m.reports.rereadSuspects(ctx))
}

// ErrUnknownIndex is a name that is not configured.
var ErrUnknownIndex = errors.New("there is no such index")

// Named gives the index of a configured name.
func (m *Manager) Named(name string) (*Index, error) {
	if x := m.byName[name]; x != nil {
		return x, nil
	}
	for _, f := range m.misfits {
		if f.Rule.Name == name {
			return nil, fmt.Errorf("%w: the index %q is stalled: %s", ErrRefused, name, f.Reason())
		}
	}
	return nil, fmt.Errorf("%w: %q%s", ErrUnknownIndex, name, config.Nearest(name, m.Names()))
}

// Names lists the configured indexes. Those that could not be opened come last.
func (m *Manager) Names() (names []string) {
	for _, x := range m.indexes {
		names = append(names, x.name)
	}
	for _, f := range m.Unopened() {
		names = append(names, f.Rule.Name)
	}
	return names
}

// Select gives the index of that name, or all for "".
func (m *Manager) Select(name string) ([]*Index, error) {
	if name == "" {
		return m.indexes, nil
	}
	x, err := m.Named(name)
	return []*Index{x}, err
}

// Indexes gives those that are open, in the order of their rules.
func (m *Manager) Indexes() []*Index { return m.indexes }

// WriterErrors gives the last error of each writer in another process, by physical index. It does not wait.
func (m *Manager) WriterErrors() map[string]string { return m.reports.errors.Last() }
