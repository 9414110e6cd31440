package stages

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"tailrace/internal/pace"
	"tailrace/internal/pipeline/errkind"
	"tailrace/lagmon"
)

// replacePatience is how long stages that have been stopped still stand for the pipeline, while their successors start.
// The lag counts that time. After it, the status says what the start is waiting for.
const replacePatience = 4 * time.Second

// ErrReplaced is the cause with which a context from Hold ends when the stages are replaced.
var ErrReplaced = errors.New("the stages are being replaced")

// Current holds the stages that are running now, or the reason why there are none. The zero value is starting.
type Current struct {
	mu         sync.Mutex
	running    *Running
	holders    *holders // nil from Withdraw until SetRunning
	withdrawn  time.Time
	waitingFor string
}

// holders are the calls that work with one Running.
type holders struct {
	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup
}

// SetStarting records what the start is waiting for. Get returns that text as its error while no stages run.
func (c *Current) SetStarting(waitingFor string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waitingFor = waitingFor
}

// SetRunning makes the stages available.
func (c *Current) SetRunning(running *Running) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running, c.holders = running, new(holders)
	c.holders.life, c.holders.end = context.WithCancel(context.Background())
}

// Withdraw ends the contexts that Hold has given out, and waits until all are released. Call it before the stages stop.
func (c *Current) Withdraw() {
	c.mu.Lock()
	held := c.holders
	c.holders, c.withdrawn = nil, time.Now()
	c.mu.Unlock()
	held.end()
	held.calls.Wait()
}

// Last returns the newest stages, even if they have stopped, or nil before the first.
func (c *Current) Last() *Running {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running
}

// Get returns the stages for a call that only reads, or an error that is lagmon.ErrStarting. They may have just stopped.
func (c *Current) Get() (*Running, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get()
}

func (c *Current) get() (*Running, error) {
	if c.holders != nil || c.running != nil && time.Since(c.withdrawn) < replacePatience {
		return c.running, nil
	}
	return nil, errkind.Mark(errors.New(cmp.Or(c.waitingFor, "starting")), lagmon.ErrStarting)
}

// Hold is Get for a call that may change something, or that needs the stages to work. Otherwise an old index manager
// could overwrite what its successor has stored. It waits out a replacement. The stages are not replaced until release
// is called, and the context ends when they are to be.
func (c *Current) Hold(ctx context.Context) (_ context.Context, running *Running, release func(), err error) {
	var held *holders
	err = pace.Poll(ctx, func() (_ bool, err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if held = c.holders; held != nil {
			held.calls.Add(1)
		}
		running, err = c.get()
		return held != nil, err
	})
	if err != nil {
		return nil, nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(held.life, func() { cancel(ErrReplaced) })
	return ctx, running, func() {
		stop()
		cancel(nil)
		held.calls.Done()
	}, nil
}

// Use holds the stages for some work. If that fails because they are replaced, it is done again with their successors.
func (c *Current) Use(ctx context.Context, work func(context.Context, *Running) error) error {
	for {
		held, running, release, err := c.Hold(ctx)
		if err != nil {
			return err
		}
		func() {
			defer release()
			err = work(held, running)
		}()
		if err == nil || !errors.Is(context.Cause(held), ErrReplaced) {
			return err
		}
	}
}
