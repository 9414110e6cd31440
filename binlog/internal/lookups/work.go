package lookups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/retry"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

const (
	// cascadesEvery spaces the searches for the children of cascades, since each needs a refresh of the topic's indexes.
	// It is the engine's default refresh interval.
	cascadesEvery = time.Second
	// manyCascades are worth a search at once. While they wait, flow control may hold back the next ones.
	manyCascades = 500
)

var errLogFull = errors.New("the log is full of reads that wait for room in it")

// attempt repeats work until it succeeds, and returns false if the source is stopping. If the log is full and this work
// keeps its oldest segment from being deleted, the work could never append its result. It is then dropped, and a copy is
// scheduled instead, which needs no room in the log.
func (s *Service) attempt(ctx context.Context, topic *sequencer.Topic, w *worker, work func(context.Context) error) bool {
	working, cancel := context.WithCancelCause(pace.WithClient(w.waits.Track(ctx), &w.client))
	defer cancel(nil)
	defer cause.Attempted(working, nil) // work that is given up no longer fails
	w.begin(cancel)
	if s.blockingGroup() == sequencer.WorkGroup(topic.Name) {
		cancel(errLogFull)
	}
	err := retry.Do(working, s.logger, "reading rows again for "+topic.Name, func() error {
		if err := working.Err(); err != nil || !topic.Sinks.Active() || topic.Sinks.AwaitsFailingCopy() || topic.Withholds() {
			return err
		}
		return work(working)
	})
	if err != nil && ctx.Err() == nil {
		err = topic.Sinks.Schedule(ctx, jobs.Job{Reason: errLogFull.Error(), Stale: true, All: true})
	}
	// The request is finished next. What it has led to must be in the log's files by then, or a crash could lose both.
	return err == nil && s.log.Commit(ctx) == nil
}

// doQuickWork reads single rows and small fan-outs, and passes the rest of each task on to the slow worker.
func (s *Service) doQuickWork(ctx context.Context, topic *sequencer.Topic, tasks []task) {
	keysByInput := make([][]string, len(topic.Spec.Inputs))
	for i := range tasks {
		var record change.Record
		for index, message := range tasks[i].delivery.Messages() {
			if err := record.Parse(message.Body); err != nil || record.Input >= len(topic.Spec.Inputs) {
				s.fail(fmt.Errorf("the topic %s at offset %d: %w", message.Topic, message.Offset, errors.Join(change.ErrMalformed, err)))
				release(tasks, false)
				return
			}
			each := item{index, record.Op, record.Input, record.RawKey(message.Key)}
			tasks[i].items = append(tasks[i].items, each)
			if each.op == change.Reread {
				keysByInput[each.input] = append(keysByInput[each.input], each.key)
			}
		}
	}
	large := make([]bool, len(topic.Spec.Inputs))
	done := s.attempt(ctx, topic, &s.workers[topic.Name].quick, func(ctx context.Context) (err error) {
		if err := s.reader.Reread(ctx, topic, lists.Distinct(keysByInput[0])); err != nil {
			return err
		}
		for input := 1; input < len(topic.Spec.Inputs) && err == nil; input++ {
			large[input], err = s.reader.FanOut(ctx, topic, input, lists.Distinct(keysByInput[input]), false)
		}
		return err
	})
	if !done {
		release(tasks, false)
		return
	}
	for _, t := range tasks {
		t.items = slices.DeleteFunc(t.items, func(item item) bool {
			finished := item.op == change.Reread && !large[item.input]
			if finished {
				t.delivery.Finish(item.index)
			}
			return finished
		})
		if len(t.items) == 0 {
			t.delivery.Done()
		} else {
			s.workers[topic.Name].slow.post(&s.background, t, func(tasks []task) { s.doSlowWork(ctx, topic, tasks) })
		}
	}
}

// gatherCascades lets cascades that come in quick succession share one refresh and one search. It returns the tasks with
// those that have arrived meanwhile. They all stay unfinished, so the delay counts as lag.
func (s *Service) gatherCascades(ctx context.Context, both *workers, tasks []task) []task {
	cascades := countCascades(tasks)
	if cascades == 0 {
		return tasks
	}
	_ = pace.Poll(ctx, func() (bool, error) { // the work that follows notices an ended context
		more := both.slow.takeMore()
		tasks, cascades = append(tasks, more...), cascades+countCascades(more)
		return cascades >= manyCascades || time.Since(both.searchedAt) >= cascadesEvery || s.Awaited != nil && s.Awaited(), nil
	})
	both.searchedAt = time.Now()
	return tasks
}

func countCascades(tasks []task) (count int) {
	for _, t := range tasks {
		for _, item := range t.items {
			if item.op == change.Cascade {
				count++
			}
		}
	}
	return count
}

func (s *Service) doSlowWork(ctx context.Context, topic *sequencer.Topic, tasks []task) {
	tasks = s.gatherCascades(ctx, s.workers[topic.Name], tasks)
	keysOf := func(op change.Op, input int) (keys []string) {
		for _, t := range tasks {
			for _, item := range t.items {
				if item.op == op && (item.input == input || op == change.Cascade) {
					keys = append(keys, item.key)
				}
			}
		}
		return lists.Distinct(keys)
	}
	release(tasks, s.attempt(ctx, topic, &s.workers[topic.Name].slow, func(ctx context.Context) error {
		if err := s.reader.RereadChildren(ctx, topic, keysOf(change.Cascade, 0)); err != nil {
			return err
		}
		for input := range topic.Spec.Inputs {
			if err := s.reader.FollowParents(ctx, topic, input, keysOf(change.Follow, input)); err != nil {
				return err
			}
			if _, err := s.reader.FanOut(ctx, topic, input, keysOf(change.Reread, input), true); err != nil {
				return err
			}
		}
		return nil
	}))
}
