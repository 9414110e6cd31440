// Package pipeline assembles the stages into a running process.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/lagmon"
	"tailrace/queue"
)

// A Role is the part of the pipeline that a process runs.
type Role string

// The roles.
const (
	All     Role = "all"
	Source  Role = "source"
	Indexer Role = "indexer"
)

// drainTimeout keeps a shutdown within the ten seconds that Docker grants.
const drainTimeout = 7 * time.Second

// Options say what to run.
type Options struct {
	Config  *config.Config
	Role    Role
	Version string
	Logger  *zap.Logger
}

// A process holds what outlasts a term as the source.
type process struct {
	Options
	db      *binlog.Database
	engine  *indexer.Engine
	writers *indexer.Writers // nil in the role source
	seat    string           // lets it replace its own predecessor in Kafka's groups; may be empty
	probes  probes
}

// A home is the queue that holds the state: the embedded broker, or Kafka while this process leads it.
type home interface {
	queue.Queue
	Failed() <-chan struct{}
	Err() error
}

// A pipeline is one term as the source: for as long as the embedded broker is open, or this process leads in Kafka.
type pipeline struct {
	*process
	home    home
	log     *queue.Router
	monitor *lagmon.Monitor

	started  atomic.Pointer[started]
	starting atomic.Pointer[string] // what the start is waiting for

	pausing sync.Mutex
	paused  map[string]time.Time

	upkeep upkeep
	tally  *tally

	newTables newTables
}

// started holds the stages that need the servers to have answered.
type started struct {
	source *binlog.Source
	keeper *indexer.Keeper
}

// errRestart ends a run that should be followed by another at once.
var errRestart = errors.New("restarting")

// Run works until the context ends, then drains and returns nil. It fails only on what waiting cannot cure.
func Run(ctx context.Context, options Options) error {
	for {
		err := runOnce(ctx, options)
		switch {
		case ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled) || errors.Is(err, errRestart)):
			options.Logger.Info("stopped")
			return nil
		case errors.Is(err, queue.ErrDamaged) && options.Config.Queue.Kafka == nil && options.Role != Indexer:
			if err := setAside(options, err); err != nil {
				return err
			}
		case !errors.Is(err, errRestart):
			return err
		}
	}
}

func runOnce(ctx context.Context, options Options) error {
	engine, err := indexer.Connect(ctx, options.Config.Target)
	if err != nil {
		return err
	}
	defer engine.Close()
	p := &process{Options: options, engine: engine, db: binlog.Connect(options.Config.Source)}
	defer p.db.Close()
	if p.Role != Indexer {
		defer p.startProbes(ctx)()
	}
	switch {
	case p.Config.Queue.Kafka != nil:
		return p.runOnKafka(ctx)
	case p.Role == Indexer:
		return p.runIndexer(ctx)
	}
	return p.runEmbedded(ctx)
}

func (p *process) hireWriters(log queue.Queue, remote bool) {
	p.writers = indexer.NewWriters(indexer.WriterOptions{
		Log: log, Engine: p.engine, Database: p.db, Consumer: p.Config.Consumer, Remote: remote, Logger: p.Logger,
	})
}

// newPipeline keeps the monitor's files in monitorDir, or with an empty one keeps none.
func (p *process) newPipeline(home home, monitorDir string) (_ *pipeline, err error) {
	line := &pipeline{process: p, home: home, paused: map[string]time.Time{}, tally: newTally()}
	line.log = queue.NewRouter(home, queue.RouterOptions{
		Source: true, Reach: p.reach, Logger: p.Logger, OnAppend: func(took time.Duration) { line.monitor.ObserveAppend(took) },
	})
	line.monitor, err = lagmon.New(lagmon.Options{
		Pipeline: (*watched)(line), Controls: (*controls)(line), Dir: monitorDir, HiddenStages: line.log.HiddenStages(),
		Token: p.Config.Token, Loopback: isLoopback(p.Config.Listen), Version: p.Version, Logger: p.Logger,
		Dependencies: line.dependencies, Inspect: line.inspect,
	})
	return line, err
}

// A task runs until its context ends.
type task func(context.Context) error

// run is the source until ctx ends or the queue fails. It also runs serve throughout, and write once it has started.
func (p *pipeline) run(ctx context.Context, serve, write task) error {
	p.probes.term.Store(p)
	defer p.probes.term.Store(nil)
	// The source stops with ctx. The rest goes on until what it has appended is written.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, running := errgroup.WithContext(lasting)
	group.Go(func() error { return serve(running) })
	group.Go(func() error { return p.monitor.Run(running) })
	group.Go(func() error {
		select {
		case <-p.home.Failed():
		case <-p.log.Failed():
		case <-running.Done():
			return nil
		}
		return errRestart
	})
	group.Go(func() error {
		defer stop()
		reading, cancel := context.WithCancel(running)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		stages, err := p.start(p.upkeep.start.Track(reading))
		if err != nil {
			return cmp.Or(ctx.Err(), err) // a start that is called off has not failed, whatever it was waiting out
		}
		if write != nil {
			group.Go(func() error { return ignoreCancel(write(p.upkeep.writers.Track(running))) })
		}
		err = p.read(reading, stages)
		if ctx.Err() != nil {
			p.drain(running, stages)
		}
		return err
	})
	err := group.Wait()
	failure := cmp.Or(p.home.Err(), p.log.Err())
	if err = errors.Join(err, p.log.Close()); failure == nil {
		return err
	}
	return p.afterFailure(ctx, failure)
}

// afterFailure decides whether a queue that has failed is opened again.
func (p *process) afterFailure(ctx context.Context, failure error) error {
	switch {
	case isFinal(failure):
		return failure
	case errors.Is(failure, queue.ErrDeposed):
		p.Logger.Warn("no longer the source: another was elected, or Kafka was out of reach", zap.Error(failure))
	default:
		p.Logger.Error("the queue has failed; opening it again", zap.Error(failure))
		_ = pace.Sleep(ctx, time.Second)
	}
	return fmt.Errorf("%w after the queue failed: %w", errRestart, failure)
}

func isFinal(err error) bool {
	return errors.Is(err, queue.ErrKafkaRefused) || errors.Is(err, queue.ErrNewerFormat) || errors.Is(err, queue.ErrInvalid)
}

// awaitKafka repeats a step until it succeeds, or fails in a way that waiting cannot cure.
func (p *process) awaitKafka(ctx context.Context, step func() error, failed func(error)) error {
	var refusal error
	err := pace.Retry(ctx, func() (err error) {
		if err = step(); isFinal(err) {
			refusal, err = err, nil
		}
		return err
	}, func(err error) {
		p.Logger.Warn("waiting for Kafka", zap.Error(err))
		failed(err)
	})
	return cmp.Or(err, refusal)
}

func ignoreCancel(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// start waits for the servers, checks the rules against them, and connects the source to the indexes.
func (p *pipeline) start(ctx context.Context) (*started, error) {
	waitingFor := func(what string) { p.starting.Store(&what) }
	err := p.awaitKafka(ctx, func() error { return p.log.Recover(ctx) }, func(err error) { waitingFor("starting: " + err.Error()) })
	if err != nil {
		return nil, err
	}
	waitingFor("starting: waiting for MySQL at " + p.Config.Source.Address)
	if err := p.db.AwaitFit(ctx, p.log, neededTables(p.Config), p.Logger); err != nil {
		return nil, err
	}
	rules, err := p.rules(ctx)
	if err != nil {
		return nil, err
	}
	waitingFor("starting: checking the indexes, and waiting for the search engine")
	lastTables, err := binlog.StoredTables(ctx, p.log)
	if err != nil {
		return nil, err
	}
	keeper, err := indexer.OpenKeeper(ctx, indexer.KeeperOptions{
		Log: p.log, Engine: p.engine, Database: p.db, Rules: rules, LastTables: lastTables, SpotCheck: p.Config.SpotCheck, Logger: p.Logger,
	})
	if err != nil {
		return nil, err
	}
	feeds, err := keeper.Feeds()
	if err != nil {
		return nil, err
	}
	lost := p.missingLanes(ctx, keeper.Groups(true))
	claims := keeper.Claims(p.Config.Target.URLs[0].String())
	waitingFor("starting: making sure that no other Tailrace keeps these indexes")
	source, err := binlog.Open(ctx, binlog.Options{Database: p.db, Log: p.log, Feeds: feeds, Claims: claims, Carries: p.log.Carries, Logger: p.Logger})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(keeper.Attach(ctx, source), publishPause(ctx, p.log, false)); err != nil {
		return nil, err
	}
	p.warnOfLost(lost)
	if err := recopyLanes(ctx, keeper, lost); err != nil {
		return nil, err
	}
	stages := &started{source, keeper}
	p.started.Store(stages)
	return stages, nil
}

func (p *pipeline) read(ctx context.Context, stages *started) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return stages.source.Run(running) })
	group.Go(func() error { return p.log.Run(running, stages.source.Recopy) })
	group.Go(func() error { return ignoreCancel(stages.keeper.Run(p.upkeep.keeper.Track(running))) })
	group.Go(func() error { return p.watchUsability(running, stages) })
	group.Go(func() error { return ignoreCancel(p.verifyOnSchedule(running, stages.keeper)) })
	group.Go(func() error { return ignoreCancel(p.watchForTables(running, stages.keeper)) })
	return group.Wait()
}

// drain lets the writers finish the backlog, unless they are stuck or it is long. What is left is safe in the log.
func (p *pipeline) drain(ctx context.Context, stages *started) {
	if p.writers == nil || len((*watched)(p).Paused()) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	_ = pace.Poll(ctx, func() (bool, error) { // a timeout leaves the rest for the next start
		for _, index := range stages.keeper.Status() {
			if status, running := p.writers.Status(index.Group); !running || status.Problem != "" {
				continue
			}
			offsets, err := p.log.Offsets(ctx, index.Group, index.Topic)
			for _, queue := range offsets {
				if queue.Finished < queue.Appended {
					return false, err
				}
			}
		}
		return true, nil
	})
}
