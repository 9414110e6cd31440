package indexer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/internal/cause"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	largestBulkBytes  = 2 << 20
	smallestBulkBytes = 32 << 10
	warnEvery         = 30 * time.Second
)

// A writer consumes one topic into one index. Each queue is with one worker at a time, which keeps a key's writes in
// order; workers exist only while there is work, and each takes all that has gathered, up to a bulk's size.
type writer struct {
	all      *Writers
	log      queue.Queue
	target   target
	pipeline string // as the index's stamp must name it
	layout   *document.Layout
	builder  *builder
	parked   *view[parked]
	logger   *zap.Logger
	consumer queue.Consumer
	cancel   context.CancelFunc
	working  sync.WaitGroup
	lost     atomic.Bool // its consumer has stopped by itself

	waits      cause.Tracker
	rejections ringCursor
	ceiling    atomic.Uint64
	linked     atomic.Bool // the index is known to map our own field

	mu      sync.Mutex
	queues  []writerQueue
	next    int // the queue to look at first
	workers int
	pacing  pacing
	status  WriterStatus
	// warnedAt spaces the warnings about an engine that fails every other request.
	warnedAt time.Time
	warned   bool // of the present failure
}

type writerQueue struct {
	waiting []queue.Delivery
	taken   bool
}

func (ws *Writers) start(ctx context.Context, t target) (*writer, error) {
	layout, err := document.NewLayout(t.Rule)
	if err != nil {
		return nil, err
	}
	o := ws.options
	pipeline, err := loadPipelineName(ctx, o.Log)
	if err != nil {
		return nil, err
	}
	w := &writer{
		all: ws, log: o.Log, target: t, pipeline: pipeline, layout: layout, builder: newBuilder(o.Log, o.Database, t.Name, layout), parked: parkedIn(o.Log, t.Name),
		logger: o.Logger.With(zap.String("index", t.Rule.Name)), pacing: pacing{bytes: largestBulkBytes, workers: maxBulks},
	}
	working, cancel := context.WithCancel(w.waits.Track(ctx))
	w.cancel = cancel
	w.mu.Lock() // the workers need the consumer, and the listener may be called at once
	defer w.mu.Unlock()
	w.consumer, err = o.Log.Subscribe(ctx, queue.Subscription{
		Group: t.Group, Topic: t.Topic, Mode: o.Consumer.Mode, Lease: o.Consumer.InvisibleTime, Rate: o.Consumer.Rate,
		Allocation: queue.Allocation{
			Strategy: o.Consumer.Allocate, Queues: o.Consumer.Queues, Room: o.Consumer.Room, Rooms: o.Consumer.Rooms,
			QueueRooms: o.Consumer.QueueRooms, Within: o.Consumer.Within, VirtualNodes: o.Consumer.VirtualNodes,
		},
		Listener: func(d queue.Delivery) { w.receive(working, d) },
		OnError:  func(error) { w.lost.Store(true) },
	})
	if err != nil {
		cancel()
	}
	return w, err
}

func (w *writer) stop() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.working.Wait()
	closing, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = w.consumer.Close(closing) // progress that is not stored is only sent twice
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, q := range w.queues {
		for _, d := range q.waiting {
			d.Abandon()
		}
	}
}

func (w *writer) receive(ctx context.Context, d queue.Delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queues) <= d.Queue() {
		w.queues = append(w.queues, writerQueue{})
	}
	q := &w.queues[d.Queue()]
	q.waiting = append(q.waiting, d)
	if !q.taken {
		w.hire(ctx)
	}
}

// hire adds a worker unless there are enough.
func (w *writer) hire(ctx context.Context) {
	if w.workers < w.pacing.workers && ctx.Err() == nil {
		w.workers++
		w.working.Go(func() { w.work(ctx) })
	}
}

func (w *writer) work(ctx context.Context) {
	shaper := w.layout.NewShaper(w.target.Booleans)
	for {
		// The slot comes first, so that what arrives while all are taken joins this bulk.
		if w.all.Indexing.Pass(ctx) != nil || w.all.bulks.Take(ctx) != nil {
			return
		}
		j := newJob(w, shaper)
		if !w.take(ctx, j) {
			j.release()
			return
		}
		err := j.run(ctx)
		if err != nil && ctx.Err() == nil && !isLeaseLost(err) {
			select {
			case w.all.fatal <- err:
			default:
			}
			<-ctx.Done()
		}
		w.settle(j, err == nil)
		j.release()
	}
}

// take gives a job what waits in queues that no other has. Without any, the worker ends.
func (w *writer) take(ctx context.Context, j *job) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := 0
	for step := 0; step < len(w.queues) && w.workers <= w.pacing.workers; step++ {
		q := &w.queues[w.next%len(w.queues)]
		if !q.taken && len(q.waiting) > 0 {
			if size >= w.pacing.bytes {
				w.hire(ctx)
				break
			}
			count := 0
			for ; count < len(q.waiting) && size < w.pacing.bytes; count++ {
				for _, message := range q.waiting[count].Messages() {
					size += len(message.Body)
				}
			}
			j.deliveries = append(j.deliveries, q.waiting[:count]...)
			clear(q.waiting[:count])
			q.waiting, q.taken = q.waiting[count:], true
		}
		w.next++
	}
	if len(j.deliveries) == 0 {
		w.workers--
	}
	return len(j.deliveries) > 0
}

// settle releases a job's deliveries. After a failure their queues' later ones go back too, to keep the order.
func (w *writer) settle(j *job, done bool) {
	queues := make([]int, len(j.deliveries))
	for i, d := range j.deliveries {
		if queues[i] = d.Queue(); done {
			d.Done()
		} else {
			d.Abandon()
		}
	}
	var later []queue.Delivery
	w.mu.Lock()
	for _, number := range queues {
		q := &w.queues[number]
		if q.taken = false; !done {
			later, q.waiting = append(later, q.waiting...), nil
		}
	}
	w.mu.Unlock()
	for _, d := range later {
		d.Abandon()
	}
}

// report notes why writes fail, or with nil that they go through.
func (w *writer) report(ctx context.Context, err error) {
	cause.Attempted(ctx, err)
	problem := cause.Explain(err)
	w.mu.Lock()
	was := w.status.Problem
	w.status.Problem = problem
	switch {
	case ctx.Err() != nil:
	case problem == "" && w.warned:
		w.warned = false
		w.logger.Info("writes go through again")
	case problem != "" && !w.warned && time.Since(w.warnedAt) >= warnEvery:
		w.warned, w.warnedAt = true, time.Now()
		w.logger.Warn("writes fail; trying again until they go through", zap.String("error", problem))
	}
	w.mu.Unlock()
	if w.all.options.Remote && problem != was && ctx.Err() == nil {
		_ = stored.Put(ctx, w.log, troublePrefix+w.target.Name, problem) // the lag shows without it
	}
}
