package reload

import (
	"context"
	"crypto/rand"

	"tailrace/internal/config"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// On Kafka, a standby has read its own file at its own start, and may be on another machine. So the source stores what it
// reloads. A process that is elected takes those settings if they were stored after it started. Otherwise its own are newer.

const stateKey = "reloaded"

type reloaded struct {
	ID       string          `json:"id"`
	Settings config.Pipeline `json:"settings"`
}

func loadLast(ctx context.Context, log queue.Queue) (reloaded, error) {
	found, err := stored.Load[reloaded](ctx, log, stateKey)
	return found[""], err
}

// Share stores the settings that the source is about to run. Call it before the stages change anything, or a standby that
// takes over in between would undo their work.
func Share(ctx context.Context, log queue.Queue, settings *config.Config) error {
	return stored.Put(ctx, log, stateKey, reloaded{rand.Text(), settings.Pipeline()})
}

// Join notes which reload this process's own configuration is newer than. Call it when Kafka first answers.
func (c *Controller) Join(ctx context.Context, log queue.Queue) error {
	if err := c.reloading.Lock(ctx); err != nil {
		return err
	}
	defer c.reloading.Unlock()
	if c.joined {
		return nil
	}
	last, err := loadLast(ctx, log)
	c.known, c.joined = last.ID, err == nil
	return err
}

// CatchUp takes the settings of a reload that has happened since Join. Call it after each election.
func (c *Controller) CatchUp(ctx context.Context, log queue.Queue) error {
	if err := c.reloading.Lock(ctx); err != nil {
		return err
	}
	defer c.reloading.Unlock()
	last, err := loadLast(ctx, log)
	if err != nil || last.ID == c.known || last.ID == "" {
		return err
	}
	c.known = last.ID
	c.deferred.Store(false) // this process's file may be older than that reload
	if next := c.Running().With(last.Settings); len(config.Differences(c.Running(), next)) > 0 {
		c.options.Logger.Info("going on with the configuration that was last reloaded")
		c.running.Store(next)
	}
	return nil
}
