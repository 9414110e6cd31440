package group

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/filter"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// How long an outside group may keep appends waiting: since its last consumer left, and on one segment.
const (
	absentTimeout = 5 * time.Second
	stuckTimeout  = time.Minute
)

// A definition is a group's entry in the catalog. It lives in the log, so it is ordered with the messages.
type definition struct {
	ID      uint64  `json:"id"`
	Start   []int64 `json:"start"`
	Outside bool    `json:"outside,omitempty"`
	Expired bool    `json:"expired,omitempty"`
}

func groupKey(topic *store.Topic, name string) string { return topic.CatalogPrefix() + "group/" + name }

// Ensure returns a group, which starts at the topic's end if it is new. An outside group expires when it is not used.
// Ensuring one as not outside makes it permanent.
func (c *Coordinator) Ensure(ctx context.Context, name, topicName string, outside bool) (g *Group, created bool, err error) {
	if err := store.CheckName("group", name); err != nil {
		return nil, false, err
	}
	var topic *store.Topic
	var def definition
	err = c.store.Amend(ctx, func(batch *record.Batch) (err error) {
		if topic, err = c.store.Topic(topicName); err != nil {
			return err
		}
		def = definition{ID: NewID(), Start: topic.Layout().Ends(), Outside: outside}
		if g = c.find(topic, name); g != nil {
			if def = g.definition(); outside || !def.Outside {
				return nil
			}
			def.Outside = false
		} else if len(c.groups()) >= maxGroups {
			return record.Invalid("the broker has its limit of %d groups; delete some", maxGroups)
		}
		return store.Define(batch, groupKey(topic, name), def)
	}, func() {
		if created = g == nil; created {
			g = c.add(topic, name, def)
		} else {
			g.redefine(def)
		}
	})
	return g, created, err
}

func (c *Coordinator) add(topic *store.Topic, name string, def definition) *Group {
	g := newGroup(c, topic, name, def)
	c.mu.Lock()
	defer c.mu.Unlock()
	if others := c.byTopic[topic]; len(others) > 0 {
		g.filters = others[0].filters
	} else {
		g.filters = new(filter.Index)
	}
	c.byTopic[topic], c.all = append(c.byTopic[topic], g), append(c.all, g)
	return g
}

// Delete forgets a group on every topic, and ends its memberships.
func (c *Coordinator) Delete(ctx context.Context, name string) error {
	named := func(g *Group) bool { return g.name == name }
	return c.store.Amend(ctx, func(batch *record.Batch) error {
		for _, g := range c.groups() {
			if named(g) {
				batch.Change(record.KindCatalogDelete, groupKey(g.topic, name), nil)
			}
		}
		return nil
	}, func() { c.retire(named) })
}

// DeleteTopic forgets a topic and its groups.
func (c *Coordinator) DeleteTopic(ctx context.Context, name string) error {
	return c.store.DeleteTopic(ctx, name, func(topic *store.Topic) {
		c.retire(func(g *Group) bool { return g.topic == topic })
		topic.Arrive()
	})
}

func (c *Coordinator) retire(doomed func(*Group) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.all {
		if !doomed(g) {
			continue
		}
		g.dismiss(deleted(g))
		g.retiredAt = c.store.Progress().Wrote
		c.retired = append(c.retired, g)
		if c.byTopic[g.topic] = slices.DeleteFunc(c.byTopic[g.topic], doomed); len(c.byTopic[g.topic]) == 0 {
			delete(c.byTopic, g.topic)
		}
	}
	c.all = slices.DeleteFunc(slices.Clone(c.all), doomed)
}

func (c *Coordinator) forgetRetired() {
	flushed := c.store.Progress().Flushed
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = slices.DeleteFunc(c.retired, func(g *Group) bool { return g.retiredAt <= flushed })
}

// expire lets go of what an outside group holds. The group itself stays, so that its consumers are told and do not
// silently start again at the end.
func (c *Coordinator) expire(g *Group, why string) {
	var def definition
	c.amendBriefly(func(batch *record.Batch) error {
		if def = g.definition(); !def.Outside || def.Expired || c.find(g.topic, g.name) != g {
			return nil
		}
		def.Expired = true
		return store.Define(batch, groupKey(g.topic, g.name), def)
	}, func() {
		g.redefine(def)
		c.options.Logger.Warn("an outside group has expired: "+why, zap.String("group", g.name), zap.String("topic", g.topic.Name))
	})
}

// blame is the holder that appends have been waiting for, and since when. It belongs to the upkeep service.
type blame struct {
	holder store.Holder
	since  time.Time
}

// relieve expires an outside group that stops the pipeline.
func (c *Coordinator) relieve(now time.Time) {
	holder := c.store.HeldBy()
	if !c.store.Starved() || holder != c.blame.holder {
		c.blame = blame{holder, now}
		return
	}
	if g := c.find(holder.Topic, holder.Group); g != nil && (g.unusedFor(now) > absentTimeout || now.Sub(c.blame.since) > stuckTimeout) {
		c.expire(g, "it held the log while the disk was full")
	}
}

// Reset moves a group to the first message stored at or after a time, and takes back what its consumers hold.
// It revives an expired group. It returns the new offsets.
func (c *Coordinator) Reset(ctx context.Context, g *Group, to time.Time) ([]int64, error) {
	targets := make([]int64, len(g.topic.Layout().Queues))
	var revived bool
	err := c.store.Pinned(ctx, func() (err error) {
		for queue := range targets {
			if targets[queue], err = c.store.OffsetAtTime(g.topic, queue, to); err != nil {
				return err
			}
		}
		revived = g.rewind(targets)
		return c.save(true, g)
	})
	if err != nil || !revived {
		return targets, err
	}
	return targets, c.store.Amend(ctx, func(batch *record.Batch) error {
		if c.find(g.topic, g.name) != g {
			return deleted(g)
		}
		return store.Define(batch, groupKey(g.topic, g.name), g.definition())
	}, nil)
}
