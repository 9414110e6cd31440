package pipeline

import (
	"context"
	"errors"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/check"
	"tailrace/internal/pipeline/discovery"
	"tailrace/internal/pipeline/operation"
	"tailrace/internal/pipeline/pause"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/pipeline/topics"
	"tailrace/lagmon"
	"tailrace/queue"
)

// A stageSet holds the stages that are built from the rules, and so must start again when the rules change.
type stageSet struct {
	source  *binlog.Source
	indexes *indexer.Manager
	// newTables is nil unless the tables are discovered.
	newTables *discovery.Watcher
}

// startStages waits for the servers, checks the rules against them, and connects the source to the indexes.
func (s *sourceSession) startStages(ctx context.Context) (*stageSet, error) {
	p, waitingFor := s.process, s.current.SetStarting
	var lastUsage topics.Usage
	err := p.awaitKafka(ctx, func() (err error) {
		if lastUsage, err = topics.Stored(ctx, s.log); err != nil {
			return err
		}
		return s.log.RecoverNeeded(ctx, func(topic string) bool { return lastUsage.Needs(p.Config, topic) })
	}, func(err error) { waitingFor("starting: " + err.Error()) })
	if err != nil {
		return nil, err
	}
	waitingFor("starting: waiting for MySQL at " + p.Config.Source.Address)
	if err := p.db.AwaitFit(ctx, s.log, discovery.NeededTables(p.Config), p.Logger); err != nil {
		return nil, err
	}
	storedRules := func() ([]config.Index, error) { return indexer.StoredRules(ctx, s.log) }
	rules, err := discovery.RulesAtStart(ctx, p.Config, p.db, storedRules, p.Logger)
	if err != nil {
		return nil, err
	}
	waitingFor("starting: checking the indexes, and waiting for the search engine")
	lastTables, err := binlog.StoredTables(ctx, s.log)
	if err != nil {
		return nil, err
	}
	indexes, err := indexer.OpenManager(ctx, indexer.ManagerOptions{
		Log: s.log, Engine: p.engine, Database: p.db, Rules: rules, LastTables: lastTables, SpotCheck: p.Config.SpotCheck, Logger: p.Logger,
		SealSecret: p.Config.SealSecret,
	})
	if err != nil {
		return nil, err
	}
	check.LogSlowRules(ctx, p.db, p.Config, p.Logger)
	specs, err := indexes.Topics()
	if err != nil {
		return nil, err
	}
	var lost []lagmon.Lane
	if p.Config.Queue.Kafka == nil { // Kafka's own tools cannot remove a group, since it is defined in the state
		lost = s.groups.Missing(ctx, indexes.Groups(true))
	}
	claims := indexes.Claims(p.Config.Target.URLs[0].String())
	waitingFor("starting: making sure that no other Tailrace keeps these indexes")
	source, err := binlog.Open(ctx, binlog.Options{
		Database: p.db, Log: s.log, Topics: specs, Claims: claims, Carries: s.log.Carries, Awaited: s.monitor.Awaited, Logger: p.Logger,
		ScratchDir: p.Config.DataDir, Overlap: p.Config.Queue.Kafka != nil,
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(indexes.Attach(ctx, source), pause.Publish(ctx, s.log, false)); err != nil {
		return nil, err
	}
	if err := s.groups.Recopy(ctx, indexes, lost); err != nil {
		return nil, err
	}
	if err := topics.RetireUnused(ctx, s.log, lastUsage, p.Logger); err != nil {
		p.Logger.Warn("unused topics could not be removed; the next start tries again", zap.Error(err))
	}
	set := &stageSet{source: source, indexes: indexes}
	running := &stages.Running{Source: source, Indexes: indexes, Reading: &source.Reading, Copying: &source.Copying}
	if p.Config.Discover != nil {
		set.newTables = discovery.NewWatcher(p.Config, p.db, rules)
		running.RequireNoNewTable = set.newTables.RequireNoNewTable
	}
	s.current.SetRunning(running)
	return set, nil
}

// runStages works until ctx ends, a stage fails, or a new table or a changed view calls for a restart.
func (s *sourceSession) runStages(ctx context.Context, set *stageSet) error {
	p := s.process
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return set.source.Run(running) })
	group.Go(func() error { return s.log.Run(running, set.source.Recopy) })
	group.Go(func() error { return ignoreCancel(set.indexes.Run(s.failures.IndexManager.Track(running))) })
	group.Go(func() error {
		set.indexes.WatchUsability(running, s.view.SetUnusable)
		return nil
	})
	group.Go(func() error {
		limitGarbage(running, set.indexes.Status)
		return nil
	})
	group.Go(func() error {
		return ignoreCancel(operation.VerifyOnSchedule(running, set.indexes, p.Config.Verify, p.Logger))
	})
	group.Go(func() error {
		select {
		case <-running.Done():
			return nil
		case <-set.indexes.Outdated():
		}
		// A restart would undo the operator's pause.
		if err := pace.Poll(running, func() (bool, error) { return !s.pauses.Any(), nil }); err != nil {
			return ignoreCancel(err)
		}
		p.Logger.Info("a view, a table or an index that a rule uses has changed; starting again with its new definition")
		return errRestart
	})
	if embedded, ok := s.primary.(*queue.Broker); ok {
		group.Go(func() error {
			s.groups.DropStuckBacklogs(running, s.view, set.indexes, embedded)
			return nil
		})
	}
	if set.newTables != nil {
		group.Go(func() error {
			if err := set.newTables.Await(running, s.pauses.Any); err != nil {
				return ignoreCancel(err)
			}
			p.Logger.Info("a new table has appeared; starting again with it")
			return errRestart
		})
	}
	return group.Wait()
}
