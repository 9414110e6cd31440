// Package pipeline is the supervisor: it starts the parts of a process, restarts them after a failure, and stops them in
// order. Every other job has a package of its own below this one.
//
// Three lifetimes nest. A process holds the connections to MySQL and the search engine. A sourceSession holds the queue,
// the monitor and the HTTP routes, for as long as this process is the source. A stageSet holds the binlog source and
// the index manager, which the session's other parts reach only through stages.Current.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/disk"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/alert"
	"tailrace/internal/pipeline/front"
	"tailrace/internal/pipeline/probes"
	"tailrace/internal/pipeline/reload"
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
	// Config is the configuration at the start. What can be reloaded must be read from the reload.Controller instead.
	Config  *config.Config
	Role    Role
	Version string
	Logger  *zap.Logger
	// Reloads has a value for each SIGHUP, and SetLogLevel changes the Logger's level. Either may be nil.
	Reloads     <-chan os.Signal
	SetLogLevel func(level string)
	// AutoReload has the file reloaded whenever it changes.
	AutoReload bool
	// Sandbox is nil except in the simulator.
	Sandbox *Sandbox

	// queueWorked is set once the queue has answered. Run sets the pointer, so it outlasts a process.
	queueWorked *atomic.Bool
	// alerts is set by Run too.
	alerts *alert.Notifier
}

// A Sandbox stands in for the data directory and the listener of a process with the embedded broker, so that the whole
// process can run in memory. The monitor then keeps no files.
type Sandbox struct {
	Disk disk.FS
	// Serve answers requests with the routes until the context ends. An error stops the process at once.
	Serve func(ctx context.Context, routes http.Handler) error
}

// A process holds the connections that last from one restart to the next, whether or not it is the source.
type process struct {
	Options
	reloads *reload.Controller
	db      *binlog.Database
	engine  *indexer.Engine
	writers *indexer.Writers // nil in the role source
	probes  *probes.Set
	loops   cause.Loops
	// instanceID lets the process replace its own predecessor in Kafka's groups. It may be empty.
	instanceID string
}

// errRestart ends a session whose queue has failed, and that should be followed by another.
var errRestart = errors.New("restarting")

// Run works until the context ends, then drains and returns nil. It fails only on what waiting cannot cure.
func Run(ctx context.Context, options Options) error {
	options.queueWorked = new(atomic.Bool)
	reloads := reload.New(reload.Options{
		Config: options.Config, Signals: options.Reloads, Auto: options.AutoReload, SetLogLevel: options.SetLogLevel, Logger: options.Logger,
	})
	listening, stop := context.WithCancel(ctx)
	var listener sync.WaitGroup
	defer listener.Wait()
	defer stop()
	listener.Go(func() { reloads.Run(listening) })
	options.alerts = newNotifier(options, reloads)
	listener.Go(func() { options.alerts.Run(listening) })
	for {
		err := runOnce(ctx, options, reloads)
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

func runOnce(ctx context.Context, options Options, reloads *reload.Controller) error {
	engine, err := indexer.Connect(ctx, options.Config.Target)
	if err != nil {
		return err
	}
	defer engine.Close()
	p := &process{Options: options, reloads: reloads, engine: engine, db: binlog.Connect(options.Config.Source)}
	defer p.db.Close()
	ctx = p.loops.Watch(ctx)
	defer p.checkSecretFiles(ctx)()
	p.probes = probes.New(p.db, engine, diskProbeFile(options))
	if p.Role != Indexer {
		stopProbes := p.probes.Start(ctx)
		defer stopProbes()
	}
	switch {
	case p.Config.Queue.Kafka != nil:
		return p.runOnKafka(ctx)
	case p.Role == Indexer:
		return p.runIndexer(ctx)
	}
	return p.runEmbedded(ctx)
}

func (p *process) createWriters(log queue.Queue, remote bool) {
	p.writers = indexer.NewWriters(indexer.WriterOptions{
		Log: log, Engine: p.engine, Database: p.db, Consumer: p.Config.Consumer, Remote: remote, Logger: p.Logger,
	})
}

// afterFailure decides whether a queue that has failed is opened again.
func (p *process) afterFailure(ctx context.Context, failure error) error {
	switch {
	case errors.Is(failure, queue.ErrKafkaLogin): // the password or a certificate may be in the middle of a rotation
		p.queueWorked.Store(true)
		p.Logger.Error("Kafka refuses the login; trying again", zap.Error(failure))
		_ = pace.Sleep(ctx, time.Second)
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

// isFinal reports whether waiting cannot cure a failure of the queue. An ACL can be corrected without a restart.
func isFinal(err error) bool {
	if errors.Is(err, queue.ErrKafkaDenied) {
		return false
	}
	return errors.Is(err, queue.ErrKafkaRefused) || errors.Is(err, queue.ErrNewerFormat) || errors.Is(err, queue.ErrInvalid)
}

func (p *process) listen(ctx context.Context, handler http.Handler) (*front.Server, error) {
	return front.Listen(ctx, p.Config, handler, p.Logger)
}

// awaitKafka repeats a step until it succeeds, or fails in a way that waiting cannot cure.
func (p *process) awaitKafka(ctx context.Context, step func() error, failed func(error)) error {
	// A login that is refused at the start is a mistake. One that has worked is waited for, as during a rotation.
	final := func(err error) bool {
		return isFinal(err) && (!errors.Is(err, queue.ErrKafkaLogin) || !p.queueWorked.Load())
	}
	err := pace.RetryUnlessFinal(ctx, step, final, func(err error) {
		p.Logger.Warn("waiting for Kafka", zap.Error(err))
		failed(err)
	})
	if err == nil {
		p.queueWorked.Store(true)
	}
	return err
}
