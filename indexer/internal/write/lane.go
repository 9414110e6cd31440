package write

import (
	"context"
	"slices"
	"sync"
	"time"

	"tailrace/internal/pace"
	"tailrace/queue"
)

const (
	// longestRest bounds the pause after a batch of the slow lane.
	longestRest = time.Second
	// longBatch is how long a batch of the lane may run before much quicker documents stop joining the lane.
	longBatch = time.Second
)

// A slowLane takes the messages of an index's costly documents out of their queues, and writes them on a worker of its
// own. Otherwise one giant document that keeps changing would delay every document that shares a queue with it.
//
// The messages stay unfinished until they are written, so they count as lag and survive a crash.
type slowLane struct {
	mu      sync.Mutex
	costly  costlyDocuments
	waiting []queue.Delivery
	// unfinished counts each document's messages in the lane. While it has any, its later ones must follow them. Of two
	// builds at once, the one with the higher version could read the older rows.
	unfinished map[string]int
	busy       bool
	takenAt    time.Time // of the batch that is running, or zero

	mysql pace.Client
}

// divert moves the messages of costly documents into the lane, and leaves the rest in the deliveries. It returns true if
// the lane needs a worker.
func (l *slowLane) divert(deliveries []queue.Delivery) (needsWorker bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.costly.known) == 0 && len(l.unfinished) == 0 {
		return false
	}
	// While the machine is busy, ordinary documents look costly too. They must not then wait behind a giant.
	var tooQuick time.Duration
	if running := time.Since(l.takenAt); !l.takenAt.IsZero() && running > longBatch {
		tooQuick = running / 2
	}
	belongs := func(m queue.Message) bool {
		return l.costly.takesOver(m.Key, tooQuick) || l.unfinished[string(m.Key)] > 0
	}
	for i, d := range deliveries {
		if !slices.ContainsFunc(d.Messages(), belongs) {
			continue
		}
		var slow queue.Delivery
		slow, deliveries[i] = split(d, belongs)
		l.waiting = append(l.waiting, slow)
		l.count(slow, 1)
	}
	needsWorker = !l.busy && len(l.waiting) > 0
	l.busy = l.busy || needsWorker
	return needsWorker
}

func (l *slowLane) count(d queue.Delivery, step int) {
	if l.unfinished == nil {
		l.unfinished = map[string]int{}
	}
	for _, message := range d.Messages() {
		id := string(message.Key)
		l.unfinished[id] += step
		if l.unfinished[id] == 0 {
			delete(l.unfinished, id)
		}
	}
}

// take gives all that is waiting. If there is nothing, the worker ends.
func (l *slowLane) take() (deliveries []queue.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	deliveries, l.waiting, l.busy = l.waiting, nil, len(l.waiting) > 0
	if l.busy {
		l.takenAt = time.Now()
	}
	return deliveries
}

func (l *slowLane) isBusy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unfinished) > 0
}

// finish releases deliveries that take has given.
func (l *slowLane) finish(deliveries []queue.Delivery, done bool) {
	l.mu.Lock()
	l.takenAt = time.Time{}
	for _, d := range deliveries {
		l.count(d, -1)
	}
	l.mu.Unlock()
	for _, d := range deliveries {
		release(d, done)
	}
}

// note takes the time that one build of these documents took. It reports whether the lane will take any of them.
func (l *slowLane) note(items []*item, took time.Duration) (takesAny bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if took < slowBuild && len(l.costly.known) == 0 {
		return false
	}
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = string(it.id)
	}
	l.costly.note(ids, took, time.Now())
	return slices.ContainsFunc(items, func(it *item) bool { return l.costly.has(it.id) })
}

// arrange divides the lane's documents into builds: first each suspect alone, and then the costly ones together.
func (l *slowLane) arrange(items []*item) (builds [][]*item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var together []*item
	for _, it := range items {
		if l.costly.needsTest(it.id, time.Now()) {
			builds = append(builds, []*item{it})
		} else {
			together = append(together, it)
		}
	}
	return append(builds, together)
}

// workInLane is the lane's worker. It rests after each batch, so that a hot document does not keep MySQL busy all the time.
func (w *writer) workInLane(ctx context.Context) {
	ctx = pace.WithClient(ctx, &w.lane.mysql)
	worker := w.newWorker()
	for w.pool.options.Gate.Pass(ctx) == nil {
		deliveries := w.lane.take()
		if len(deliveries) == 0 {
			return
		}
		b, started := newBatch(w, worker), time.Now()
		b.deliveries, b.inLane = append(b.deliveries, deliveries...), true
		w.lane.finish(deliveries, w.run(ctx, b))
		b.release()
		_ = pace.Sleep(ctx, min(time.Since(started), longestRest)) // the gate tells if the context has ended
	}
}
