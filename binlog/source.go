package binlog

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// Options are what a Source works with.
type Options struct {
	Database *Database
	Log      queue.Queue
	Feeds    []change.Feed
	// Claims name what only one source may feed. Each is held as a named lock on the server, which locks no table.
	Claims []string
	// Carries gives the largest record that a topic takes. A larger row travels as its key. Nil is no limit.
	Carries func(topic string) int
	Logger  *zap.Logger
}

// A Source is the one writer of a log: it sets the order of all changes, and mints their versions.
//
// Whoever appends takes turn, which guards writer, tables, and each feed's plans and watches. An append may wait a
// long time for room, so nothing that reports or frees room takes it: progress and mirrors have locks of their own,
// taken after turn.
type Source struct {
	// Reading and Copying let an operator pause the stream and the copies.
	Reading, Copying pace.Gate

	db      *Database
	log     queue.Queue
	logger  *zap.Logger
	server  wire.Server // as it was at the start: only how it spells names is used
	feeds   []*feed
	carries func(topic string) int

	turn   pace.Slots
	writer writer
	tables tables
	reader reader

	progress  progress
	sampler   sampler
	setup     setupWatch
	inspector inspector
	mirrors   mirrors

	copyRate             *rate.Limiter
	copyPages, workPages pace.Slots // bound the pages in memory
	background           sync.WaitGroup
	fatal                chan error
}

// A feed is a Feed at work.
type feed struct {
	change.Feed
	active atomic.Bool // it has a mirror

	plans     [][]*plan // by tap, in the order of table names
	unsettled int       // tables whose definitions are being read
	problem   error     // why a table cannot be followed as it is defined now
	watches   []*watch
	routes    map[change.Op]*queue.Route
	large     map[string]uint64 // by id: the version with which it last travelled as a key

	rereading pace.Slots // one re-read at a time, so that an older one cannot land after a newer
	work      workLanes
}

// Open loads the stored state and takes the claims. The server must be up.
func Open(ctx context.Context, options Options) (*Source, error) {
	s := &Source{
		db: options.Database, log: options.Log, logger: options.Logger, carries: options.Carries,
		turn:      make(pace.Slots, 1),
		copyPages: make(pace.Slots, options.Database.pool.Size()+1),
		workPages: make(pace.Slots, options.Database.pool.Size()+1),
		copyRate:  rate.NewLimiter(rate.Inf, 0),
		inspector: inspector{wake: make(chan struct{}, 1)},
		fatal:     make(chan error, 1),
	}
	if perSecond := s.db.settings.CopyRate; perSecond > 0 {
		s.copyRate = rate.NewLimiter(rate.Limit(perSecond), max(1, perSecond/10))
	}
	if err := s.sampler.open(ctx, s, options.Claims); err != nil {
		return nil, err
	}
	for _, spec := range options.Feeds {
		spec.Taps = slices.Clone(spec.Taps)
		for i := range spec.Taps {
			spec.Taps[i].Table = fold(s.server, spec.Taps[i].Table)
		}
		s.feeds = append(s.feeds, &feed{Feed: spec, plans: make([][]*plan, len(spec.Taps)), rereading: make(pace.Slots, 1), large: map[string]uint64{}})
	}
	for _, step := range []func(context.Context) error{s.openTopics, s.loadPosition, s.openSetup, s.loadPrepared, s.loadLarge, s.loadMirrors, s.loadTables} {
		if err := step(ctx); err != nil {
			s.sampler.pool.Drop()
			return nil, err
		}
	}
	return s, nil
}

// openTopics creates each feed's topics, and lets go of the work that a feed which is gone has left.
func (s *Source) openTopics(ctx context.Context) error {
	const prefix = "feed/"
	known, err := stored.Load[bool](ctx, s.log, prefix)
	if err != nil {
		return err
	}
	for _, f := range s.feeds {
		if known[f.Topic] {
			delete(known, f.Topic)
		} else if err := stored.Put(ctx, s.log, prefix+f.Topic, true); err != nil {
			return err
		}
		if err := s.log.EnsureTopic(ctx, f.Topic, 0); err != nil {
			return err
		}
		if err := s.log.EnsureTopic(ctx, WorkTopic(f.Topic), 1); err != nil {
			return err
		}
		if err := s.log.EnsureGroup(ctx, WorkGroup(f.Topic), WorkTopic(f.Topic)); err != nil {
			return err
		}
	}
	for topic := range known {
		if err := s.log.DeleteGroup(ctx, WorkGroup(topic)); err != nil {
			return err
		}
		if err := stored.Delete(ctx, s.log, prefix+topic); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) feed(topic string) *feed {
	for _, f := range s.feeds {
		if f.Topic == topic {
			return f
		}
	}
	return nil
}

// Run streams and copies until the context ends. It rides out every outage, and fails only on what waiting cannot cure.
// Mirrors that were there before must have been added by now; the others' state is dropped.
func (s *Source) Run(ctx context.Context) error {
	defer s.sampler.pool.Drop()
	group, running := errgroup.WithContext(ctx)
	if err := s.startMirrors(running); err != nil {
		return err
	}
	group.Go(func() error { return s.stream(running) })
	group.Go(func() error { return s.settleTables(running) })
	group.Go(func() error { return s.inspectTables(running) })
	group.Go(func() error { return s.consumeWork(running) })
	group.Go(func() error { return s.forgetLarge(running) })
	group.Go(func() error {
		select {
		case err := <-s.fatal:
			return err
		case <-running.Done():
			return nil
		}
	})
	err := group.Wait()
	s.stopMirrors()
	s.background.Wait()
	if ctx.Err() == nil {
		return fmt.Errorf("reading MySQL: %w", err)
	}
	return s.storeLastPosition()
}

func (s *Source) fail(err error) {
	select {
	case s.fatal <- err:
	default:
	}
}
