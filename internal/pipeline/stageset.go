package pipeline

import (
	"context"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/check"
	"tailrace/internal/pipeline/discovery"
	"tailrace/internal/pipeline/operation"
	"tailrace/internal/pipeline/pause"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/pipeline/tenants"
	"tailrace/internal/pipeline/topics"
	"tailrace/lagmon"
	"tailrace/queue"
)

// A stageSet holds the stages that are built from the rules, and so must be replaced when the rules change.
type stageSet struct {
	settings *config.Config
	rules    []config.Index
	tenants  *tenants.Set
	source   *successiveSource
	indexes  *indexer.Manager
	// newTables is nil if the rules are all in the file. grown receives a value once it has found a table or a tenant.
	newTables interface{ Await(context.Context) error }
	grown     chan struct{}
	// tidy is the part of the start that no index has to wait for. It runs once released is closed. The first set has none.
	tidy     func(context.Context)
	released chan struct{}

	// launch sets these. life ends when the stages begin to stop, and failure may be read once they have.
	life    context.Context
	stop    context.CancelFunc
	stopped chan struct{}
	failure error
}

// startStages waits for the servers, and opens the first stages of a session.
func (s *sourceSession) startStages(ctx context.Context) (*stageSet, error) {
	p, waitingFor := s.process, s.current.SetStarting
	settings := p.reloads.Running()
	err := p.awaitKafka(ctx, func() error {
		lastUsage, err := topics.Stored(ctx, s.log)
		if err != nil {
			return err
		}
		return s.log.RecoverNeeded(ctx, func(topic string) bool { return lastUsage.Needs(settings, topic) })
	}, func(err error) { waitingFor("starting: " + err.Error()) })
	if err != nil {
		return nil, err
	}
	waitingFor("starting: waiting for MySQL at " + settings.Source.Address)
	if err := p.db.AwaitFit(ctx, s.log, discovery.NeededTables(settings), p.Logger); err != nil {
		return nil, err
	}
	first, err := s.findRules(ctx, settings, nil)
	if err != nil {
		return nil, err
	}
	if err := pause.Publish(ctx, s.log, false); err != nil {
		return nil, err
	}
	return s.openStages(ctx, first, nil)
}

// openStages connects a source to the indexes, and makes them current. earlier are the stages that have stopped, or nil.
func (s *sourceSession) openStages(ctx context.Context, b *blueprint, earlier *stageSet) (*stageSet, error) {
	p, settings, waitingFor := s.process, b.settings, s.current.SetStarting
	waitingFor("starting: checking the indexes, and waiting for the search engine")
	lastUsage, err := topics.Stored(ctx, s.log)
	if err != nil {
		return nil, err
	}
	options := indexer.ManagerOptions{
		Log: s.log, Engine: p.engine, Database: p.db, Rules: b.rules, Checked: b.checked, SpotCheck: settings.SpotCheck, Logger: p.Logger,
		SealSecret: settings.SealSecret,
	}
	if options.LastTables, err = binlog.StoredTables(ctx, s.log); err != nil {
		return nil, err
	}
	var earlierSource *successiveSource
	if earlier != nil {
		options.Replaces, earlierSource = earlier.indexes, earlier.source
	}
	indexes, err := indexer.OpenManager(ctx, options)
	if err != nil {
		return nil, err
	}
	specs, err := indexes.Topics()
	if err != nil {
		return nil, err
	}
	if earlier == nil && settings.Discover == nil {
		check.LogSlowRules(ctx, p.db, b.tenants.Samples(b.rules), p.Logger)
	}
	source, err := s.openSource(ctx, settings, indexes, specs)
	if err != nil {
		return nil, err
	}
	set := &stageSet{
		settings: settings, rules: b.rules, tenants: b.tenants, source: succeed(earlierSource, source), indexes: indexes,
		grown: make(chan struct{}, 1), released: make(chan struct{}),
	}
	if earlier == nil {
		s.retireTopics(ctx, lastUsage, specs)
	} else {
		set.tidy = func(ctx context.Context) {
			s.retireTopics(ctx, lastUsage, specs)
			if settings.Discover == nil {
				check.LogSlowRules(ctx, p.db, b.tenants.Samples(b.checked.Changed()), p.Logger)
			}
		}
	}
	running := &stages.Running{Source: set.source, Indexes: indexes, Reading: &source.Reading, Copying: &source.Copying}
	if settings.Discover != nil {
		watcher := discovery.NewWatcher(settings, p.db, b.rules)
		set.newTables, running.RequireNoNewTable, running.ListWaiting = watcher, watcher.RequireNoNewTable, watcher.Amend
	} else if tenants.HasTemplates(settings) {
		watcher := tenants.NewWatcher(b.tenants, p.db)
		set.newTables, running.RequireNoNewTable, running.ListWaiting = watcher, watcher.RequireNoNewTable, watcher.Amend
	}
	s.pauses.HandOver(running)
	return set, nil
}

// openSource gives a source that has every index as a sink.
func (s *sourceSession) openSource(ctx context.Context, settings *config.Config, indexes *indexer.Manager, specs []change.TopicSpec) (*binlog.Source, error) {
	p, onKafka := s.process, settings.Queue.Kafka != nil
	var lost []lagmon.Lane
	if !onKafka { // Kafka's own tools cannot remove a group, since it is defined in the state
		lost = s.groups.Missing(ctx, indexes.Groups(true))
	}
	s.current.SetStarting("starting: making sure that no other Tailrace keeps these indexes")
	source, err := binlog.Open(ctx, binlog.Options{
		Database: p.db, Log: s.log, Topics: specs, Claims: indexes.Claims(settings.Target.URLs[0].String()), Carries: s.log.Carries,
		Awaited: s.monitor.Awaited, Logger: p.Logger, ScratchDir: settings.DataDir, Overlap: onKafka, CopyRate: &settings.Source.CopyRate,
	})
	if err != nil {
		return nil, err
	}
	if err := indexes.Attach(ctx, source); err != nil {
		return nil, err
	}
	return source, s.groups.Recopy(ctx, indexes, lost)
}

func (s *sourceSession) retireTopics(ctx context.Context, lastUsage topics.Usage, written []change.TopicSpec) {
	isWritten := func(topic string) bool {
		return slices.ContainsFunc(written, func(spec change.TopicSpec) bool { return spec.Topic == topic })
	}
	if err := topics.RetireUnused(ctx, s.log, lastUsage, isWritten, s.process.Logger); err != nil && ctx.Err() == nil {
		s.process.Logger.Warn("unused topics could not be removed; the next reload or start tries again", zap.Error(err))
	}
}

// launch has the stages work until ctx ends, one of them fails, or they are stopped.
func (s *sourceSession) launch(ctx context.Context, set *stageSet) {
	ctx, set.stop = context.WithCancel(ctx)
	group, running := errgroup.WithContext(ctx)
	set.life, set.stopped = running, make(chan struct{})
	background := func(work func()) {
		group.Go(func() error {
			work()
			return nil
		})
	}
	group.Go(func() error { return set.source.Run(running) })
	group.Go(func() error { return s.log.Run(running, set.source.Recopy) })
	group.Go(func() error { return ignoreCancel(set.indexes.Run(s.failures.IndexManager.Track(running))) })
	group.Go(func() error {
		return ignoreCancel(operation.VerifyOnSchedule(running, set.indexes, set.settings.Verify, &s.verifiedAt, s.process.Logger))
	})
	background(func() { set.indexes.WatchUsability(running, s.view.SetUnusable) })
	background(func() { limitGarbage(running, set.indexes.Status) })
	if embedded, ok := s.primary.(*queue.Broker); ok {
		background(func() { s.groups.DropStuckBacklogs(running, s.view, set.indexes, embedded) })
	}
	if set.newTables != nil {
		background(func() {
			if set.newTables.Await(running) == nil {
				set.grown <- struct{}{}
			}
		})
	}
	if set.tidy != nil {
		background(func() {
			<-set.released
			set.tidy(running)
		})
	}
	go func() { // the supervisor waits for stopped
		defer close(set.stopped)
		defer set.stop()
		set.failure = group.Wait()
	}()
}
