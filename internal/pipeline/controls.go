package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/lagmon"
	"tailrace/queue"
)

// controls is the pipeline as an operator steers it.
type controls pipeline

// pauseKey tells indexers in other processes that their stage is paused.
const pauseKey = "pause/index"

func publishPause(ctx context.Context, log queue.Queue, paused bool) error {
	return stored.Put(ctx, log, pauseKey, paused)
}

func (c *controls) Pause(stage string) error  { return c.setPaused(stage, true) }
func (c *controls) Resume(stage string) error { return c.setPaused(stage, false) }

func (c *controls) setPaused(stage string, paused bool) error {
	stages, err := (*watched)(c).stages()
	if err != nil {
		return err
	}
	switch stage {
	case "read":
		setGate(&stages.source.Reading, paused)
	case "copy":
		setGate(&stages.source.Copying, paused)
	case "index":
		if c.writers != nil {
			setGate(&c.writers.Indexing, paused)
		}
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		err = publishPause(ctx, c.log, paused)
	case "commit", "dispatch", "pull":
		if err = c.log.SetPaused(stage, paused); errors.Is(err, queue.ErrInvalid) {
			err = kindError{err, lagmon.ErrBadRequest}
		}
	default:
		err = fmt.Errorf("%w: the stage %q cannot be paused", lagmon.ErrBadRequest, stage)
	}
	c.pausing.Lock()
	defer c.pausing.Unlock()
	if _, already := c.paused[stage]; !paused {
		delete(c.paused, stage)
	} else if !already && err == nil {
		c.paused[stage] = time.Now()
	}
	return err
}

func setGate(gate *pace.Gate, paused bool) {
	if paused {
		gate.Pause()
	} else {
		gate.Resume()
	}
}

// A kindError gives an error the meaning of another, without its words.
type kindError struct {
	error
	kind error
}

func (k kindError) Is(target error) bool { return target == k.kind }

func forMonitor(err error) error {
	if errors.Is(err, indexer.ErrUnknownIndex) {
		return kindError{err, lagmon.ErrNotFound}
	}
	return err
}

func (c *controls) Parked(ctx context.Context, index string, limit int) ([]lagmon.ParkedDocument, error) {
	stages, err := (*watched)(c).stages()
	if err != nil {
		return nil, err
	}
	parked, err := stages.keeper.Parked(ctx, index, limit)
	documents := make([]lagmon.ParkedDocument, len(parked))
	for i, each := range parked {
		documents[i] = lagmon.ParkedDocument(each)
	}
	return documents, forMonitor(err)
}

func (c *controls) RetryParked(ctx context.Context, index string, ids []string) (int, error) {
	stages, err := (*watched)(c).stages()
	if err != nil {
		return 0, err
	}
	count, err := stages.keeper.Retry(ctx, index, ids)
	return count, forMonitor(err)
}

func (c *controls) Changes(ctx context.Context, index, id string) (changes []lagmon.Change, err error) {
	stages, err := (*watched)(c).stages()
	if err != nil {
		return nil, err
	}
	group, topic, mirror, err := stages.keeper.Lane(index)
	if err != nil {
		return nil, forMonitor(err)
	}
	rejected, err := stages.keeper.Rejected(ctx, index, string(change.ID([]byte(id))))
	if err != nil {
		return nil, err
	}
	matches, err := c.log.Query(ctx, topic, change.ID([]byte(id)), 0)
	for _, match := range matches {
		var record change.Record
		if err := record.Parse(match.Body); err != nil {
			return nil, err
		}
		if record.For != "" && record.For != mirror {
			continue
		}
		found := lagmon.Change{
			Op: string(record.Op), Version: record.Version, StoredAt: match.StoredAt,
			Lane: lagmon.Lane{Group: group, Topic: topic}, Queue: match.Queue, Offset: match.Offset,
			Rejected: slices.Contains(rejected, record.Version),
		}
		if record.At != 0 {
			found.CommittedAt = time.UnixMicro(record.At)
		}
		changes = append(changes, found)
	}
	return changes, err
}
