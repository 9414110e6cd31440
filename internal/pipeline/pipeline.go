// Package pipeline assembles the stages into a running process.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

// A pipeline is one run of the source's side, from opening the log to closing it.
type pipeline struct {
	Options
	log     queue.Queue
	broker  *queue.Broker
	db      *binlog.Database
	engine  *indexer.Engine
	monitor *lagmon.Monitor
	writers *indexer.Writers // nil in the role source

	started  atomic.Pointer[started]
	starting atomic.Pointer[string] // what the start is waiting for

	pausing sync.Mutex
	paused  map[string]time.Time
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
	if options.Role == Indexer {
		return runIndexer(ctx, options)
	}
	for {
		err := (&pipeline{Options: options, paused: map[string]time.Time{}}).run(ctx)
		switch {
		case ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
			options.Logger.Info("stopped")
			return nil
		case errors.Is(err, queue.ErrDamaged):
			if err := setAside(options, err); err != nil {
				return err
			}
		case !errors.Is(err, errRestart):
			return err
		}
	}
}

func queueDir(settings *config.Config) string { return filepath.Join(settings.DataDir, "queue") }

// setAside gives up a damaged log. All in it can be had from MySQL again.
func setAside(options Options, damage error) error {
	dir := queueDir(options.Config)
	options.Logger.Error("the data directory is damaged; setting it aside, and copying every table again",
		zap.Error(damage), zap.String("kept_as", dir+".damaged"))
	if err := errors.Join(os.RemoveAll(dir+".damaged"), os.Rename(dir, dir+".damaged")); err != nil {
		return fmt.Errorf("%w; and it cannot be set aside, so remove %s yourself: %w", damage, dir, err)
	}
	return nil
}

func (p *pipeline) run(ctx context.Context) (err error) {
	if err := p.open(ctx); err != nil {
		return err
	}
	defer func() {
		p.engine.Close()
		p.db.Close()
		if failure := p.broker.Err(); failure != nil {
			err = fmt.Errorf("%w after the broker failed: %w", errRestart, failure)
			p.Logger.Error("the broker has failed; opening it again", zap.Error(failure))
			_ = pace.Sleep(ctx, time.Second)
		}
		err = errors.Join(err, p.log.Close())
	}()
	server, err := p.listen(ctx)
	if err != nil {
		return err
	}

	// The source stops with ctx. The rest goes on until what it has appended is written.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, running := errgroup.WithContext(lasting)
	group.Go(func() error { return server.serve(running) })
	group.Go(func() error { return p.monitor.Run(running) })
	group.Go(func() error {
		select {
		case <-p.broker.Failed():
			return p.broker.Err()
		case <-running.Done():
			return nil
		}
	})
	group.Go(func() error {
		defer stop()
		reading, cancel := context.WithCancel(running)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		stages, err := p.start(reading)
		if err != nil {
			return err
		}
		if p.writers != nil {
			group.Go(func() error { return ignoreCancel(p.writers.Run(running)) })
		}
		err = p.read(reading, stages)
		if ctx.Err() != nil {
			p.drain(running, stages)
		}
		return err
	})
	return group.Wait()
}

func ignoreCancel(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (p *pipeline) open(ctx context.Context) (err error) {
	settings := p.Config
	if settings.Queue.Kafka != nil {
		return errors.New("queue.kafka is not supported by this version: remove it to use the embedded broker")
	}
	if p.engine, err = indexer.Connect(ctx, settings.Target); err != nil {
		return err
	}
	p.db = binlog.Connect(settings.Source)
	var monitor atomic.Pointer[lagmon.Monitor]
	p.broker, err = queue.Open(queue.Options{
		Dir: queueDir(settings), SyncFlush: settings.Queue.SyncFlush, TransientPool: settings.Queue.TransientPool,
		MaxDisk: settings.Queue.MaxDisk, Queues: settings.Queue.Queues, Retention: settings.Queue.Retention, Logger: p.Logger,
		OnAppend: func(took time.Duration) {
			if m := monitor.Load(); m != nil {
				m.ObserveAppend(took)
			}
		},
	})
	if err != nil {
		return err
	}
	p.log = p.broker
	p.monitor, err = lagmon.New(lagmon.Options{
		Pipeline: (*watched)(p), Controls: (*controls)(p), Dir: filepath.Join(settings.DataDir, "monitor"),
		Token: settings.Token, Loopback: isLoopback(settings.Listen), Version: p.Version, Logger: p.Logger,
	})
	if err != nil {
		return errors.Join(err, p.log.Close())
	}
	monitor.Store(p.monitor)
	if p.Role == All {
		p.writers = indexer.NewWriters(indexer.WriterOptions{Log: p.log, Engine: p.engine, Database: p.db, Consumer: settings.Consumer, Logger: p.Logger})
	}
	return nil
}

// start waits for the servers, checks the rules against them, and connects the source to the indexes.
func (p *pipeline) start(ctx context.Context) (*started, error) {
	waitingFor := func(what string) { p.starting.Store(&what) }
	waitingFor("starting: waiting for MySQL at " + p.Config.Source.Address)
	if err := p.db.Await(ctx, p.Logger); err != nil {
		return nil, err
	}
	rules, err := p.rules(ctx)
	if err != nil {
		return nil, err
	}
	waitingFor("starting: checking the indexes, and waiting for the search engine")
	keeper, err := indexer.OpenKeeper(ctx, indexer.KeeperOptions{Log: p.log, Engine: p.engine, Database: p.db, Rules: rules, Logger: p.Logger})
	if err != nil {
		return nil, err
	}
	feeds, err := keeper.Feeds()
	if err != nil {
		return nil, err
	}
	claims := keeper.Claims(p.Config.Target.URLs[0].String())
	waitingFor("starting: making sure that no other Tailrace keeps these indexes")
	source, err := binlog.Open(ctx, binlog.Options{Database: p.db, Log: p.log, Feeds: feeds, Claims: claims, Logger: p.Logger})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(keeper.Attach(ctx, source), publishPause(ctx, p.log, false)); err != nil {
		return nil, err
	}
	stages := &started{source, keeper}
	p.started.Store(stages)
	return stages, nil
}

func (p *pipeline) read(ctx context.Context, stages *started) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return stages.source.Run(running) })
	group.Go(func() error { return ignoreCancel(stages.keeper.Run(running)) })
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
