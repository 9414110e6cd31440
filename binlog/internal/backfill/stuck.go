package backfill

import (
	"context"
	"slices"
	"sync"
	"time"

	"tailrace/binlog/internal/sinks"
	"tailrace/internal/pace"
)

const (
	// stuckAfter is how long an index may fail or stand still before it no longer holds up the others of its topic.
	stuckAfter = 3 * time.Second
	// backlogEvery spaces the looks at whether its backlog falls.
	backlogEvery = 250 * time.Millisecond
)

// stuckSinks tells an index that is blocked, closed or failing from one that is only slow. The zero value is ready.
type stuckSinks struct {
	mu sync.Mutex
	// troubledSince says, by a sink's name, since when it has made no progress although another of its topic was ready.
	troubledSince map[string]time.Time
}

// await calls wait for all sinks of a topic at once, and returns those for which it has succeeded and those that are
// stuck. None is stuck until another is ready: an outage of the whole engine is waited out.
func (s *stuckSinks) await(ctx context.Context, members []*sinks.Sink, wait func(context.Context, *sinks.Sink) error) (ready, stuck []*sinks.Sink, err error) {
	oneIsReady := make(chan struct{})
	noteReady := sync.OnceFunc(func() { close(oneIsReady) })
	failures := make([]error, len(members))
	var running sync.WaitGroup
	for i, sink := range members {
		waiting, cancel := context.WithCancel(ctx)
		running.Go(func() {
			defer cancel()
			failures[i] = wait(waiting, sink)
			if failures[i] == nil {
				s.noteProgress(sink)
				noteReady()
			}
		})
		running.Go(func() {
			select {
			case <-oneIsReady:
				if s.standsStill(waiting, sink) {
					cancel()
				}
			case <-waiting.Done():
			}
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	for i, sink := range members {
		switch {
		case failures[i] == nil:
			ready = append(ready, sink)
		case slices.Contains(failures, nil) && s.noteNoProgress(sink) >= stuckAfter:
			stuck = append(stuck, sink)
		default:
			return nil, nil, failures[i]
		}
	}
	return ready, stuck, nil
}

// standsStill returns true once a sink's backlog has not fallen for stuckAfter, and false when the context ends.
func (s *stuckSinks) standsStill(ctx context.Context, sink *sinks.Sink) bool {
	for last := int64(0); ; {
		backlog, err := sink.Index.Backlog(ctx)
		switch {
		case err != nil: // the queue has failed, which says nothing of the index
		case backlog < last:
			s.noteProgress(sink)
		case last > 0 && s.noteNoProgress(sink) >= stuckAfter:
			return true
		}
		last = backlog
		if pace.Sleep(ctx, backlogEvery) != nil {
			return false
		}
	}
}

func (s *stuckSinks) noteProgress(sink *sinks.Sink) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.troubledSince, sink.Name)
}

// noteNoProgress returns how long the sink has made no progress.
func (s *stuckSinks) noteNoProgress(sink *sinks.Sink) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.troubledSince == nil {
		s.troubledSince = map[string]time.Time{}
	}
	if s.troubledSince[sink.Name].IsZero() {
		s.troubledSince[sink.Name] = time.Now()
	}
	return time.Since(s.troubledSince[sink.Name])
}
