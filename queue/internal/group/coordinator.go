// Package group shares a topic among the consumers of a group and tracks what they have finished. Consumers in this
// process and in others are members alike: the broker keeps their process queues, applies flow control, rebalances,
// and fences a member that has lost its messages.
//
// Locks are taken in this order: the journal's, Coordinator.mu, Group.mu. The store's append lock may come first.
package group

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/disk"
	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// Errors that callers test for.
var (
	ErrLeaseLost    = errors.New("the consumer has lost its lease")
	ErrGroupExpired = errors.New("the group has expired")
	ErrConflict     = errors.New("the consumer disagrees with its group")
)

const (
	tickInterval = 200 * time.Millisecond
	keptEpochs   = 256
	maxGroups    = 1 << 16
)

// Options configure a coordinator. None may be left out.
type Options struct {
	SyncFlush    bool
	JournalBytes int64
	// Expiry is how long an outside group may go unused.
	Expiry time.Duration
	Logger *zap.Logger
}

// A Coordinator holds every group. It is safe for concurrent use.
type Coordinator struct {
	store   *store.Store
	options Options
	journal *offsets.Journal
	epochs  []offsets.Epoch

	mu      sync.RWMutex
	byTopic map[*store.Topic][]*Group
	all     []*Group // replaced, never changed in place
	retired []*Group // deleted, but a power cut could still bring them back
	remote  sync.Map // of *Member, by ID

	unfinished atomic.Int64 // messages that deliveries hold, over all groups
	paused     atomic.Bool
	blame      blame

	upkeep sync.WaitGroup
}

// NewID returns a random number that is not zero, and that JSON carries exactly.
func NewID() uint64 { return 1 + rand.Uint64N(1<<53-1) }

// Open loads the groups of a recovered store, begins a new epoch, and runs until the store stops.
func Open(dir *disk.Dir, s *store.Store, options Options) (*Coordinator, error) {
	c := &Coordinator{store: s, options: options, byTopic: map[*store.Topic][]*Group{}}
	end := s.Progress().Wrote
	stored, found, err := offsets.Load(dir, end)
	if err != nil {
		return nil, err
	}
	if !found && end > 0 {
		return nil, record.Damaged("the offsets file is missing")
	}
	for _, topic := range s.Topics() {
		for key, value := range s.Catalog().Under(groupKey(topic, "")) {
			var def definition
			if json.Unmarshal([]byte(value), &def) != nil {
				return nil, record.Damaged("the definition of a group is unreadable")
			}
			g := c.add(topic, key[len(groupKey(topic, "")):], def)
			if err := g.restore(stored.Groups[def.ID]); err != nil {
				return nil, err
			}
		}
	}
	c.epochs = stored.Epochs[max(0, len(stored.Epochs)-keptEpochs):]
	c.epochs = append(c.epochs, offsets.Epoch{ID: NewID(), Start: end})
	// This puts the offsets, cut back to the log, on disk before any of them can be given out again.
	if c.journal, err = offsets.Create(dir, c.epochs, options.JournalBytes, c.encodeAll); err != nil {
		return nil, err
	}
	c.upkeep.Go(c.upkeepService)
	return c, nil
}

// Close stores the progress and ends every membership. The store must be stopped, and not yet closed.
func (c *Coordinator) Close() error {
	c.upkeep.Wait()
	var err error
	if c.store.Fault.Err() == nil {
		err = c.Persist()
	}
	err = errors.Join(err, c.journal.Close())
	for _, g := range c.groups() {
		g.dismiss(store.ErrClosed)
	}
	return err
}

// Pause holds every pull, or lets them go on.
func (c *Coordinator) Pause(paused bool) {
	c.paused.Store(paused)
	for _, g := range c.groups() {
		g.mu.Lock()
		g.kick()
		g.mu.Unlock()
	}
}

// Paused reports whether pulls are held.
func (c *Coordinator) Paused() bool { return c.paused.Load() }

// Epoch names this run of the broker.
func (c *Coordinator) Epoch() uint64 { return c.epochs[len(c.epochs)-1].ID }

// Translate turns an offset from an earlier epoch into one that skips nothing in this: it goes back to where the log
// was cut if it lay beyond, and to the oldest message if the epoch is unknown.
func (c *Coordinator) Translate(topic *store.Topic, queue int, epoch uint64, offset int64) (int64, error) {
	if epoch == 0 || epoch == c.Epoch() {
		return offset, nil
	}
	var cut int64
	if i := slices.IndexFunc(c.epochs, func(e offsets.Epoch) bool { return e.ID == epoch }); i >= 0 {
		cut = c.epochs[i+1].Start
	}
	atCut, err := c.store.OffsetAtPosition(topic, queue, cut)
	return min(offset, atCut), err
}

func (c *Coordinator) groups() []*Group {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.all
}

func (c *Coordinator) find(topic *store.Topic, name string) *Group {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, g := range c.byTopic[topic] {
		if g.name == name {
			return g
		}
	}
	return nil
}

// Find returns a group on a topic.
func (c *Coordinator) Find(name, topicName string) (*Group, error) {
	if err := c.store.Err(); err != nil {
		return nil, err
	}
	topic, err := c.store.Topic(topicName)
	if err != nil {
		return nil, err
	}
	if g := c.find(topic, name); g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("group %q on topic %q: %w", name, topicName, store.ErrNotFound)
}

// Needing implements store.Consumers.
func (c *Coordinator) Needing(stretches iter.Seq[store.Stretch]) (name string, topic *store.Topic) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for stretch := range stretches {
		for _, g := range c.byTopic[stretch.Topic] {
			// An outside group comes first: it is the one that can be made to let go.
			if needs, outside := g.needs(stretch); needs && outside {
				return g.name, g.topic
			} else if needs && name == "" {
				name, topic = g.name, g.topic
			}
		}
	}
	return name, topic
}

// Persist implements store.Consumers.
func (c *Coordinator) Persist() error { return c.save(true, c.groups()...) }

func (c *Coordinator) save(sync bool, groups ...*Group) error {
	err := c.journal.Update(func(dst []byte) []byte {
		empty := len(dst)
		for _, g := range groups {
			if g.dirty.Load() {
				dst = g.encode(dst, false)
			}
		}
		if len(dst) > empty && !c.options.SyncFlush { // with SyncFlush, every append is on disk before it returns
			dst = offsets.AppendLogEnd(dst, c.store.Progress().Committed)
		}
		return dst
	})
	if err == nil && sync {
		err = c.journal.Sync()
	}
	switch {
	case errors.Is(err, offsets.ErrClosed):
		return store.ErrClosed
	case err != nil && !disk.IsFull(err):
		return c.store.Fault.Set(err)
	}
	return err
}

func (c *Coordinator) encodeAll(dst []byte) []byte {
	c.mu.RLock()
	for _, g := range slices.Concat(c.all, c.retired) {
		dst = g.encode(dst, true)
	}
	c.mu.RUnlock()
	// Unlike an update, the full copy cannot be left out at recovery, so the log has to reach the disk first.
	_ = c.store.FlushCommitted() // a failure has stopped the broker
	return dst
}

// upkeepService does all that depends on time, on one ticker, so that an idle group has no timer of its own.
func (c *Coordinator) upkeepService() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for c.store.Err() == nil {
		select {
		case <-c.store.Stopping():
			return
		case <-ticker.C:
		}
		now, groups := time.Now(), c.groups()
		for _, g := range groups {
			if unused := g.tick(now); unused > c.options.Expiry {
				c.expire(g, fmt.Sprintf("no consumer has used it for %v", unused.Round(time.Second)))
			}
		}
		c.relieve(now)
		c.forgetRetired()
		_ = c.save(false, groups...) // a full disk is tried again, and anything else is the store's fault
	}
	for _, g := range c.groups() {
		if err := c.store.Fault.Err(); err != nil {
			g.dismiss(err)
		}
	}
}

// amendBriefly is for the upkeep service, which must not hang on a paused commit.
func (c *Coordinator) amendBriefly(build func(*record.Batch) error, applied func()) {
	ctx, cancel := context.WithTimeout(context.Background(), tickInterval)
	defer cancel()
	_ = c.store.Amend(ctx, build, applied) // the next tick tries again
}
