// Package pause lets an operator pause and resume the stages, in this process and in remote indexers.
package pause

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"tailrace/internal/pace"
	"tailrace/internal/pipeline/errkind"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/stored"
	"tailrace/lagmon"
	"tailrace/queue"
)

const (
	// stateKey tells indexers in other processes that their stage is paused.
	stateKey       = "pause/index"
	publishTimeout = 5 * time.Second
)

// A Queue stores the pause of the stage "index", and can pause its own stages.
type Queue interface {
	queue.Queue
	SetPaused(stage string, paused bool) error
}

// A Controller pauses and resumes stages by name, and remembers since when each has been paused.
type Controller struct {
	current  *stages.Current
	log      Queue
	indexing *pace.Gate

	mu     sync.Mutex
	paused map[string]time.Time
}

// NewController makes a Controller. indexing is the gate of this process's writers, or nil if it has none.
func NewController(current *stages.Current, log Queue, indexing *pace.Gate) *Controller {
	return &Controller{current: current, log: log, indexing: indexing, paused: map[string]time.Time{}}
}

// Pause holds a stage until Resume or a restart.
func (c *Controller) Pause(stage string) error { return c.setPaused(stage, true) }

// Resume lets a paused stage go on.
func (c *Controller) Resume(stage string) error { return c.setPaused(stage, false) }

// Paused gives the time at which each paused stage was paused.
func (c *Controller) Paused() map[string]time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.paused)
}

// Any reports whether any stage is paused.
func (c *Controller) Any() bool { return len(c.Paused()) > 0 }

func (c *Controller) setPaused(stage string, paused bool) error {
	if _, starting := c.current.Get(); starting != nil && c.current.Last() == nil { // later stages may need a resume to start
		return starting
	}
	var err error
	switch stage {
	case "read", "copy":
		c.setGate(stage, paused)
	case "index":
		if c.indexing != nil {
			c.indexing.SetPaused(paused)
		}
		ctx, cancel := context.WithTimeout(context.Background(), publishTimeout)
		defer cancel()
		err = Publish(ctx, c.log, paused)
	case "commit", "dispatch", "pull":
		err = c.log.SetPaused(stage, paused)
		if errors.Is(err, queue.ErrInvalid) {
			err = errkind.Mark(err, lagmon.ErrBadRequest)
		}
	default:
		err = fmt.Errorf("%w: the stage %q cannot be paused", lagmon.ErrBadRequest, stage)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, already := c.paused[stage]; !paused {
		delete(c.paused, stage)
	} else if !already && err == nil {
		c.paused[stage] = time.Now()
	}
	return err
}

func (c *Controller) setGate(stage string, paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.current.Last(); stage == "read" {
		last.Reading.SetPaused(paused)
	} else {
		last.Copying.SetPaused(paused)
	}
}

// HandOver makes stages that have not started yet the current ones, with the pauses of those that they replace.
func (c *Controller) HandOver(next *stages.Running) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.current.Last(); last != nil {
		next.Reading.SetPaused(last.Reading.Paused())
		next.Copying.SetPaused(last.Copying.Paused())
	}
	c.current.SetRunning(next)
}

// Publish tells indexers in other processes whether the stage "index" is paused.
func Publish(ctx context.Context, log queue.Queue, paused bool) error {
	return stored.Put(ctx, log, stateKey, paused)
}

// Follow keeps a gate as Publish last set it, until ctx ends.
func Follow(ctx context.Context, log queue.Queue, gate *pace.Gate) error {
	for version := uint64(0); ; {
		err := pace.Retry(ctx, func() error {
			next, err := log.WatchState(ctx, stateKey, version)
			if err != nil {
				return err
			}
			paused, err := stored.Load[bool](ctx, log, stateKey)
			if err == nil {
				version = next
				gate.SetPaused(paused[""])
			}
			return err
		}, func(error) {}) // the writers report an unreachable broker
		if err != nil {
			return err
		}
	}
}
