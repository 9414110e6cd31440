package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/copier"
	"tailrace/binlog/internal/emit"
	"tailrace/binlog/internal/executed"
	"tailrace/binlog/internal/inspector"
	"tailrace/binlog/internal/lookups"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/resolver"
	"tailrace/binlog/internal/runner"
	"tailrace/binlog/internal/sampler"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/setup"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/stream"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/verify"
	"tailrace/binlog/internal/visibility"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// Options are what a Source works with.
type Options struct {
	Database *Database
	Log      queue.Queue
	Topics   []change.TopicSpec
	// Deprecated: Use Topics.
	Feeds []change.Feed
	// Claims name what only one source may write. Each is held as a named lock on the server, which locks no table.
	Claims []string
	// Carries gives the largest record that a topic takes. A larger row travels as its key. Nil is no limit.
	Carries func(topic string) int
	// Overlap has the binlog read on while a batch is being appended. It suits a log whose appends cross a network.
	Overlap bool
	// Awaited reports whether someone is waiting for the indexes to equal their tables. The documents of a dropped table
	// are then kept for a shorter time, and cascades do not wait for each other. It may be nil.
	Awaited func() bool
	// CopyRate takes the place of the Database's, unless it is nil.
	CopyRate *int
	// ScratchDir is where a file may be made that ends with the Source. The default is the directory for temporary files.
	ScratchDir string
	Logger     *zap.Logger
}

func (o Options) allTopics() []change.TopicSpec {
	specs := slices.Clone(o.Topics)
	for _, feed := range o.Feeds {
		specs = append(specs, feed.Spec())
	}
	return specs
}

// A Source is the one writer of a log: it sets the order of all changes, and gives them their versions.
type Source struct {
	// Reading and Copying let an operator pause the stream and the copies.
	Reading, Copying pace.Gate

	log       queue.Queue
	claims    *sampler.Claims
	sinks     *sinks.Registry
	sequencer *sequencer.Sequencer
	stream    *stream.Stream
	resolver  *resolver.Resolver
	inspector *inspector.Inspector
	sampler   *sampler.Sampler
	executed  *executed.Lookup
	reader    *backfill.Reader
	lookups   *lookups.Service
	verifier  *verify.Verifier
	runner    *runner.Runner
	loadMaps  func(context.Context) error
	fatal     chan error
	rereads   atomic.Uint64
}

// Open loads the stored state and takes the claims. The server must be up.
func Open(ctx context.Context, options Options) (*Source, error) {
	claims, server, err := sampler.Claim(ctx, options.Database.mysql.ForSampler(), options.Claims)
	if err != nil {
		return nil, exportError(err)
	}
	s := &Source{log: options.Log, claims: claims, fatal: make(chan error, 1)}
	// An attempt stores nothing, so one that loses its connection to MySQL can simply be made again.
	isFinal := func(err error) bool {
		_, needsOperator := errors.AsType[*upstream.ProblemError](err)
		return needsOperator || cause.PartyOf(err) != cause.MySQL
	}
	err = pace.RetryUnlessFinal(ctx, func() error { return s.assemble(ctx, options, server) }, isFinal, func(err error) {
		options.Logger.Warn("waiting for MySQL", zap.Error(err))
	})
	if err != nil {
		claims.Release()
		return nil, exportError(err)
	}
	return s, nil
}

// assemble makes the parts, from the bottom up.
func (s *Source) assemble(ctx context.Context, options Options, server wire.Server) (err error) {
	db, log, logger := options.Database.mysql, options.Log, options.Logger
	specs, topics := foldTableNames(options.allTopics(), server)
	tracker := new(progress.Tracker)
	s.sinks, err = sinks.Load(ctx, log, topics, tracker, logger)
	if err != nil {
		return err
	}
	s.sequencer, err = sequencer.Open(ctx, sequencer.Options{
		Log: log, Topics: specs, Sinks: s.sinks, Progress: tracker, Carries: options.Carries, Overlap: options.Overlap,
	})
	if err != nil {
		return err
	}
	set, err := tables.Load(ctx, log, s.sequencer, db)
	if err != nil {
		return err
	}
	s.inspector = inspector.New(db, s.sequencer, set, tracker, logger)
	monitor, err := setup.Open(ctx, setup.Options{
		DB: db, Log: log, Server: server, Resumes: s.sequencer.ResumeAt().Server != "",
		Tables: set.Names, Inspect: s.inspector.Request, Sinks: s.sinks, Logger: logger,
	})
	if err != nil {
		return err
	}
	s.stream, err = stream.Open(ctx, stream.Options{
		DB: db, Log: log, Sequencer: s.sequencer, Tables: set, Sinks: s.sinks, Progress: tracker, Setup: monitor,
		Inspector: s.inspector, Server: server, Gate: &s.Reading, Logger: logger,
	})
	if err != nil {
		return err
	}
	waiter := &visibility.Waiter{DB: db, Sequencer: s.sequencer, Progress: tracker}
	s.resolver = &resolver.Resolver{
		Sequencer: s.sequencer, Tables: set, Waiter: waiter, Progress: tracker, Emitter: emit.New(set, db.Charsets(), logger), Logger: logger,
	}
	s.sampler = sampler.New(s.claims, monitor, tracker, s.fail)
	s.executed = executed.New(db)
	s.reader = backfill.New(backfill.Options{
		DB: db, Log: log, Sequencer: s.sequencer, Tables: set, Progress: tracker, Gate: &s.Copying,
		CopyRate: *cmp.Or(options.CopyRate, new(db.Settings().CopyRate)),
	})
	s.loadMaps = func(ctx context.Context) error { return s.reader.LoadChildMaps(ctx, options.ScratchDir, logger) }
	s.lookups = lookups.New(log, s.sequencer.Topics(), s.reader, s.fail, logger)
	s.lookups.Awaited = options.Awaited
	s.verifier = verify.New(db, s.sequencer, waiter, s.reader)
	s.runner = runner.New(runner.Options{
		Sinks: s.sinks, Sequencer: s.sequencer, Auditor: s.reader, Repairer: s.verifier, Awaited: options.Awaited, Logger: logger,
		Distrust: s.reader.ForgetChildMaps,
		Copier:   &copier.Copier{DB: db, Sequencer: s.sequencer, Reader: s.reader, Logger: logger},
	})
	return nil
}

// foldTableNames returns the specs with their tables' names as the server spells them, and the names of their topics.
func foldTableNames(given []change.TopicSpec, server wire.Server) (specs []change.TopicSpec, topics []string) {
	for _, spec := range given {
		spec.Inputs = slices.Clone(spec.Inputs)
		for i := range spec.Inputs {
			spec.Inputs[i].Table = plan.Fold(server, spec.Inputs[i].Table)
		}
		specs, topics = append(specs, spec), append(topics, spec.Topic)
	}
	return specs, topics
}

// Run streams and copies until the context ends. It rides out every outage, and fails only on what waiting cannot cure.
// The indexes of earlier runs must have been added by now. The state of any other is dropped.
func (s *Source) Run(ctx context.Context) error {
	defer s.claims.Release()
	group, running := errgroup.WithContext(ctx)
	if err := s.runner.Start(running); err != nil {
		return err
	}
	group.Go(func() error { return s.stream.Run(running) })
	group.Go(func() error { return s.resolver.Run(running) })
	group.Go(func() error { return s.inspector.Run(running) })
	group.Go(func() error { return s.lookups.Run(running) })
	group.Go(func() error { return s.reader.ForgetLarge(running) })
	group.Go(func() error { return s.loadMaps(running) })
	group.Go(func() error {
		select {
		case err := <-s.fatal:
			return err
		case <-running.Done():
			return nil
		}
	})
	err := group.Wait()
	s.runner.Wait()
	s.lookups.Wait()
	s.reader.CloseChildMaps(ctx)
	if ctx.Err() == nil {
		return fmt.Errorf("reading MySQL: %w", exportError(err))
	}
	return s.stream.StoreLastPosition()
}

// fail ends Run with an error.
func (s *Source) fail(err error) {
	select {
	case s.fatal <- err:
	default:
	}
}
