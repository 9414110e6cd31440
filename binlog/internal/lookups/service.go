// Package lookups consumes the work topics. Their records ask for rows to be read from MySQL, where the binlog's images
// were not enough. They are appended with the position, so they survive a crash and count as lag.
package lookups

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/retry"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/cause"
	"tailrace/queue"
)

// A Reader makes the reads. It is a *backfill.Reader.
type Reader interface {
	Reread(ctx context.Context, topic *sequencer.Topic, keys []string) error
	FanOut(ctx context.Context, topic *sequencer.Topic, input int, keys []string, whole bool) (large bool, err error)
	RereadChildren(ctx context.Context, topic *sequencer.Topic, parents []string) error
	FollowParents(ctx context.Context, topic *sequencer.Topic, input int, parents []string) error
}

// A Service consumes the work topic of each topic.
type Service struct {
	// Awaited reports whether a call of wait is under way. It may be nil, and must be set before Run.
	Awaited func() bool

	log     queue.Queue
	topics  []*sequencer.Topic
	reader  Reader
	fail    func(error)
	logger  *zap.Logger
	workers map[string]*workers // by topic; the map never changes

	background sync.WaitGroup
}

// New makes a Service. It calls fail for a record that it cannot parse.
func New(log queue.Queue, topics []*sequencer.Topic, reader Reader, fail func(error), logger *zap.Logger) *Service {
	s := &Service{log: log, topics: topics, reader: reader, fail: fail, logger: logger, workers: map[string]*workers{}}
	for _, topic := range topics {
		s.workers[topic.Name] = new(workers)
	}
	return s
}

// Run makes the reads that changes have asked for, until the context ends.
func (s *Service) Run(ctx context.Context) (err error) {
	var consumers []*subscription
	defer func() { closeConsumers(ctx, consumers...) }()
	for _, topic := range s.topics {
		consumer, err := s.subscribe(ctx, topic)
		if err != nil {
			return err
		}
		consumers = append(consumers, consumer)
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
		cause.Looped(ctx, "subscribing to the work topics", s.renewConsumers(ctx, consumers))
		if group := s.blockingGroup(); group != "" {
			for _, topic := range s.topics {
				if sequencer.WorkGroup(topic.Name) == group {
					s.workers[topic.Name].quick.interrupt(errLogFull)
					s.workers[topic.Name].slow.interrupt(errLogFull)
				}
			}
		}
	}
}

// Wait returns once the workers have ended, which they do when the context of Run has.
func (s *Service) Wait() { s.background.Wait() }

// Report says what a topic's lookups wait for, and why they fail if they do.
func (s *Service) Report(topic string) cause.Report {
	both := s.workers[topic]
	if both == nil {
		return cause.Report{}
	}
	reports := []cause.Report{both.slow.waits.Report(), both.quick.waits.Report()}
	for _, report := range reports {
		if report.Failure != nil && !retry.IsRoutine(report.Failure) {
			return report
		}
	}
	return cause.Report{WaitsFor: cmp.Or(reports[0].WaitsFor, reports[1].WaitsFor)}
}

// A subscription is the consumer of one work topic.
type subscription struct {
	queue.Consumer
	stopped atomic.Bool // by itself, as when its group was deleted
}

func (s *Service) subscribe(ctx context.Context, topic *sequencer.Topic) (consumer *subscription, err error) {
	consumer = new(subscription)
	consumer.Consumer, err = s.log.Subscribe(ctx, queue.Subscription{
		Group: sequencer.WorkGroup(topic.Name), Topic: sequencer.WorkTopic(topic.Name), OnError: func(error) { consumer.stopped.Store(true) },
		Listener: func(d queue.Delivery) {
			s.workers[topic.Name].quick.post(&s.background, task{delivery: d}, func(tasks []task) { s.doQuickWork(ctx, topic, tasks) })
		},
	})
	return consumer, err
}

func closeConsumers(ctx context.Context, consumers ...*subscription) {
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, consumer := range consumers {
		_ = consumer.Close(closing) // progress that is not stored is only done twice
	}
}

// renewConsumers replaces those that have stopped. They are in the order of the topics.
func (s *Service) renewConsumers(ctx context.Context, consumers []*subscription) (failure error) {
	for i, old := range consumers {
		if !old.stopped.Load() {
			continue
		}
		fresh, err := s.subscribe(ctx, s.topics[i])
		if err != nil {
			retry.Warn(s.logger, "subscribing to "+sequencer.WorkTopic(s.topics[i].Name), err)
			failure = err
			continue
		}
		closeConsumers(ctx, old)
		consumers[i] = fresh
	}
	return failure
}

// blockingGroup names the group that keeps a full log from making room.
func (s *Service) blockingGroup() string {
	if log := s.log.Log(); log.Waiting == "cap" || log.Waiting == "disk" {
		return log.HeldBy
	}
	return ""
}
