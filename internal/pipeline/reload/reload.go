// Package reload keeps the configuration that a process runs, and replaces it when an operator asks. It decides whether a
// configuration may be tried, and leaves the trying to the supervisor.
package reload

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/pace"
)

// errNoSource refuses a reload in a process whose stages are not running.
var errNoSource = errors.New("Tailrace is starting, or is not the active source") //nolint:staticcheck // it starts with a name

// An Apply makes the stages run a configuration. If it fails, they run the earlier one.
type Apply func(ctx context.Context, next *config.Config) error

// Options are what a Controller works with.
type Options struct {
	Config *config.Config
	// Signals has a value for each SIGHUP. It may be nil.
	Signals <-chan os.Signal
	// Auto has the file reloaded whenever it changes.
	Auto bool
	// SetLogLevel may be nil.
	SetLogLevel func(level string)
	Logger      *zap.Logger
}

// A Controller lasts as long as the process, so that a reload outlives a failed queue and a lost election.
type Controller struct {
	options Options
	running atomic.Pointer[config.Config]
	apply   atomic.Pointer[Apply]
	// deferred is set while a signal waits for the stages to run, and started tells that they do.
	deferred atomic.Bool
	started  chan struct{}
	file     fileWatcher

	// reloading is held while running is replaced, and guards the fields below.
	reloading pace.Lock
	// known is the id of the newest reload in Kafka that running is not older than.
	known  string
	joined bool
}

// New makes a Controller, which hears no signal until Run.
func New(options Options) *Controller {
	c := &Controller{options: options, started: make(chan struct{}, 1)}
	c.running.Store(options.Config)
	c.file.running, c.file.asked = c.Running, make(chan chan struct{})
	return c
}

// Running gives the configuration that is in force.
func (c *Controller) Running() *config.Config { return c.running.Load() }

// Serve sends reloads to apply until stop is called.
func (c *Controller) Serve(apply Apply) (stop func()) {
	c.apply.Store(&apply)
	select {
	case c.started <- struct{}{}:
	default:
	}
	return func() { c.apply.Store(nil) }
}

// Run acts on signals, and compares the file with what runs, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { c.file.run(ctx) })
	if c.options.Auto {
		watching.Go(func() { c.followFile(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.options.Signals:
		case <-c.started:
			if !c.deferred.Load() {
				continue
			}
		}
		_ = c.reloadOrDefer(ctx) // it logs each outcome
	}
}

// reloadOrDefer is Reload for a caller that does not ask again. If the stages do not run yet, Run does that for it.
func (c *Controller) reloadOrDefer(ctx context.Context) error {
	_, err := c.Reload(ctx)
	if c.deferred.Store(errors.Is(err, errNoSource)); c.deferred.Load() {
		c.options.Logger.Info("only the active source reloads the indexes; this process does so when it runs as that")
	}
	return err
}

// Reload reads the configuration again, and gives the keys that have changed. It takes all of them or none. The error
// is a *config.Error if the configuration is at fault.
func (c *Controller) Reload(ctx context.Context) (changed []string, err error) {
	if err := c.reloading.Lock(ctx); err != nil {
		return nil, err
	}
	defer c.reloading.Unlock()
	changed, err = c.replace(context.WithoutCancel(ctx)) // the stages go on with it if the caller leaves
	switch {
	case errors.Is(err, errNoSource):
		return nil, err
	case err != nil:
		c.options.Logger.Error("the reload was refused, and the earlier configuration stays in force", zap.Error(err))
	default:
		c.options.Logger.Info("reloaded the configuration", zap.Strings("changed", changed))
	}
	c.file.noteReload(err)
	return changed, err
}

func (c *Controller) replace(ctx context.Context) (changed []string, err error) {
	running := c.Running()
	next, err := running.LoadAgain()
	if err != nil {
		return nil, err
	}
	if keys := config.NeedRestart(running, next); len(keys) > 0 {
		return nil, &config.Error{File: next.File, Err: fmt.Errorf(
			"%s cannot be reloaded, so nothing was changed; restart Tailrace, or undo that and reload again", strings.Join(keys, ", "))}
	}
	changed = config.Differences(running, next)
	if slices.ContainsFunc(changed, func(key string) bool { return key != "log.level" && key != "alerts" }) {
		if apply := c.apply.Load(); apply == nil {
			c.take(next.With(running.Pipeline()))
			return nil, errNoSource
		} else if err := (*apply)(ctx, next); err != nil {
			return nil, err
		}
	}
	c.take(next)
	return changed, nil
}

func (c *Controller) take(next *config.Config) {
	c.running.Store(next)
	if c.options.SetLogLevel != nil {
		c.options.SetLogLevel(next.Log.Level)
	}
}
