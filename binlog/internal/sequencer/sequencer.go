// Package sequencer is the one writer of the log. It puts the stream's records and the pages of copies in one order,
// gives each record its version, and stores the binlog position with each batch.
//
// Whoever appends holds the append lock. Lock returns a *Tx, and each function that needs the lock takes one. An append
// may wait a long time for room in the log, so nothing that reports on the log or frees room in it takes this lock.
package sequencer

import (
	"context"
	"sync"
	"sync/atomic"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// Options are what a Sequencer works with.
type Options struct {
	Log      queue.Queue
	Topics   []change.TopicSpec
	Sinks    *sinks.Registry
	Progress *progress.Tracker
	// Carries returns the size of the largest record that a topic takes. Nil is no limit.
	Carries func(topic string) int
	// Overlap lets Submit append in the background.
	Overlap bool
}

// A Sequencer owns the append lock and all that it guards.
type Sequencer struct {
	log      queue.Queue
	progress *progress.Tracker
	topics   []*Topic

	overlap   bool
	submitted sync.WaitGroup

	lock pace.Slots
	tx   Tx

	// These two are read without the lock.
	storedVersion atomic.Uint64
	transactions  atomic.Int64
}

// Open creates the topics, and loads the position and the keys of large rows.
func Open(ctx context.Context, options Options) (*Sequencer, error) {
	s := &Sequencer{log: options.Log, progress: options.Progress, overlap: options.Overlap, lock: make(pace.Slots, 1)}
	s.tx.sequencer = s
	for _, spec := range options.Topics {
		s.topics = append(s.topics, &Topic{
			Name: spec.Topic, Spec: &spec, Sinks: options.Sinks.Group(spec.Topic), carries: options.Carries,
			plans: make([][]*plan.Plan, len(spec.Inputs)), routes: map[change.Op]*queue.Route{}, large: map[string]uint64{},
		})
	}
	for _, step := range []func(context.Context) error{s.openTopics, s.loadCheckpoint, s.loadLarge} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

const runsPrefix = "runs/"

// chooseQueues has the keys of a new topic of built documents added in runs. An older topic goes on as it was, because a
// key must not change its queue while messages wait.
func (s *Sequencer) chooseQueues(ctx context.Context, t *Topic, isNew bool) (err error) {
	key := runsPrefix + t.Name
	switch {
	case !t.Spec.KeysOnly:
	case isNew:
		t.inRuns, err = true, stored.Put(ctx, s.log, key, true)
	default:
		var marks map[string]bool
		marks, err = stored.Load[bool](ctx, s.log, key)
		t.inRuns = marks[""]
	}
	return err
}

// openTopics creates each topic with its work topic, and lets go of the work of a topic that is no longer written.
func (s *Sequencer) openTopics(ctx context.Context) error {
	const prefix = "feed/"
	known, err := stored.Load[bool](ctx, s.log, prefix)
	if err != nil {
		return err
	}
	for _, t := range s.topics {
		if err := s.chooseQueues(ctx, t, !known[t.Name]); err != nil {
			return err
		}
		if known[t.Name] {
			delete(known, t.Name)
		} else if err := stored.Put(ctx, s.log, prefix+t.Name, true); err != nil {
			return err
		}
		if err := s.log.EnsureTopic(ctx, t.Name, 0); err != nil {
			return err
		}
		if err := s.log.EnsureTopic(ctx, WorkTopic(t.Name), 1); err != nil {
			return err
		}
		if err := s.log.EnsureGroup(ctx, WorkGroup(t.Name), WorkTopic(t.Name)); err != nil {
			return err
		}
	}
	for topic := range known {
		if err := s.log.DeleteGroup(ctx, WorkGroup(topic)); err != nil {
			return err
		}
		if err := stored.Delete(ctx, s.log, prefix+topic, runsPrefix+topic); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sequencer) loadCheckpoint(ctx context.Context) error {
	checkpoints, err := stored.Load[Checkpoint](ctx, s.log, positionKey)
	checkpoint := checkpoints[""]
	s.tx.Cursor.Checkpoint, s.tx.lead = checkpoint, checkpoint.Lead
	s.tx.skipTo(checkpoint.Version)
	s.storedVersion.Store(checkpoint.Version)
	s.progress.Restore(checkpoint.CaughtUp)
	return err
}

// Lock takes the append lock, and waits until all that the stream has submitted is appended. The Tx is valid until its Unlock.
func (s *Sequencer) Lock(ctx context.Context) (*Tx, error) {
	if err := s.lock.Take(ctx); err != nil {
		return nil, err
	}
	if s.tx.queued || s.tx.background.running() {
		_ = s.tx.Flush(ctx) // the batch stays, and the holder's own append reports the failure
	}
	s.tx.readClock()
	return &s.tx, nil
}

// Topics returns every topic, in the order of the specs.
func (s *Sequencer) Topics() []*Topic { return s.topics }

// Topic returns the topic of that name, or nil.
func (s *Sequencer) Topic(name string) *Topic {
	for _, t := range s.topics {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// StoredVersion returns the highest version that has been handed to the log.
func (s *Sequencer) StoredVersion() uint64 { return s.storedVersion.Load() }

// Transactions counts those that the stream has begun on its present connection.
func (s *Sequencer) Transactions() int64 { return s.transactions.Load() }

// ResumeAt returns the binlog position after the last whole transaction. It takes no lock, since only the stream
// changes that position. So once the stream runs, nobody else may call it.
func (s *Sequencer) ResumeAt() wire.Position { return s.tx.Cursor.Checkpoint.Position }

// NewVersion returns a version above floor, such that every row of the topic that is read from now on gets a higher
// one, also after a crash. A copy uses it to tell the documents that it has written from those that are left over.
func (s *Sequencer) NewVersion(ctx context.Context, t *Topic, floor uint64) (uint64, error) {
	tx, err := s.Lock(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.Unlock()
	// A re-read that is under way would give a row from before this moment a version from after it.
	for _, w := range t.windows {
		w.invalidated = w.invalidated || w.rereading
	}
	tx.skipTo(floor)
	version := tx.nextVersion()
	return version, tx.Save(ctx)
}

// AppendKeys appends a record without a row for each key.
func (s *Sequencer) AppendKeys(ctx context.Context, t *Topic, keys []string, template change.Record) error {
	tx, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer tx.Unlock()
	for _, key := range keys {
		record := template
		tx.add(t, t.route(record.Op), []byte(key), &record)
		if record.Op == change.Rebuild {
			t.noteWrite([]byte(key), writtenToAll)
		}
	}
	return tx.Flush(ctx)
}
