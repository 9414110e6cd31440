package lookups

import (
	"context"
	"sync"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// workers are those of one topic. Cascades and large fan-outs go to the slow one, so that they do not hold up single rows.
type workers struct {
	quick, slow worker
	searchedAt  time.Time // when the slow one last began to search for the children of cascades
}

// A worker handles its tasks in order, on a goroutine that exists only while there are some.
type worker struct {
	mu      sync.Mutex
	waiting []task
	busy    bool
	cancel  context.CancelCauseFunc // of the attempt under way
	waits   cause.Tracker
	client  pace.Client // of the connections to MySQL
}

// A task is the unfinished part of a delivery.
type task struct {
	delivery queue.Delivery
	items    []item
}

type item struct {
	index int // in the delivery
	op    change.Op
	input int
	key   string
}

func (w *worker) post(background *sync.WaitGroup, t task, handle func([]task)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = append(w.waiting, t)
	if w.busy {
		return
	}
	w.busy = true
	background.Go(func() {
		for tasks := w.take(); tasks != nil; tasks = w.take() {
			handle(tasks)
		}
	})
}

func (w *worker) take() []task {
	w.mu.Lock()
	defer w.mu.Unlock()
	tasks := w.waiting
	w.waiting, w.busy = nil, tasks != nil
	return tasks
}

// takeMore is for the handler, to add to the tasks that it has.
func (w *worker) takeMore() []task {
	w.mu.Lock()
	defer w.mu.Unlock()
	tasks := w.waiting
	w.waiting = nil
	return tasks
}

// begin notes how to cancel the attempt that is starting.
func (w *worker) begin(cancel context.CancelCauseFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel = cancel
}

func (w *worker) interrupt(why error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancel != nil {
		w.cancel(why)
	}
}

// release hands deliveries back: as done, or to be delivered again.
func release(tasks []task, done bool) {
	for _, t := range tasks {
		if done {
			t.delivery.Done()
		} else {
			t.delivery.Abandon()
		}
	}
}
