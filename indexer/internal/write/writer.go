package write

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/render"
	"tailrace/indexer/internal/seal"
	"tailrace/internal/cause"
	"tailrace/internal/pace"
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
	pool     *Pool
	log      queue.Queue
	index    catalog.PhysicalIndex
	pipeline string // as the index's stamp must name it
	layout   *document.Layout
	renderer *render.Renderer
	parking  *parking
	logger   *zap.Logger
	consumer queue.Consumer
	cancel   context.CancelFunc
	working  sync.WaitGroup
	lost     atomic.Bool // its consumer has stopped by itself

	started   time.Time
	inherited inheritedMessages
	odds      comparisonOdds
	storage   atomic.Pointer[knownStorage] // nil until a built document has been compared
	lane      slowLane
	// The writer is a client of the process's bulk slots, of its build slots, and of its connections to MySQL.
	bulks, builds, mysql pace.Client

	waits       cause.Tracker
	ceiling     atomic.Uint64 // the index is known to have at least this version ceiling
	hasOwnField atomic.Bool   // the index is known to map document.OwnField

	mu      sync.Mutex
	queues  []writerQueue
	next    int // the queue to look at first
	workers int
	pacing  pacing
	status  Status
	// warnedAt spaces the warnings about an engine that fails every other request.
	warnedAt time.Time
	warned   bool // of the present failure
}

type writerQueue struct {
	waiting []queue.Delivery
	taken   bool
}

func (pool *Pool) start(ctx context.Context, p catalog.PhysicalIndex) (*writer, error) {
	layout, err := document.NewLayout(p.Rule)
	if err != nil {
		return nil, err
	}
	o := pool.options
	pipeline, err := catalog.LoadPipelineName(ctx, o.Log)
	if err != nil {
		return nil, err
	}
	w := &writer{
		pool: pool, log: o.Log, index: p, pipeline: pipeline, layout: layout,
		renderer: render.New(o.Log, o.Database, p.Name, layout), parking: newParking(o.Log, p.Name),
		logger: o.Logger.With(zap.String("index", p.Rule.Name)), pacing: newPacing(), started: time.Now(),
	}
	if layout.Built() || p.IsRouted() {
		if w.inherited, err = findInherited(ctx, o.Log, p.Group, p.Topic); err != nil {
			return nil, err
		}
	}
	working, cancel := context.WithCancel(pace.WithClient(w.waits.Track(ctx), &w.mysql))
	w.cancel = cancel
	// The listener may be called before Subscribe returns, and the workers that it starts need w.consumer.
	subscribed := make(chan struct{})
	defer close(subscribed)
	w.consumer, err = o.Log.Subscribe(ctx, queue.Subscription{
		Group: p.Group, Topic: p.Topic, Mode: o.Consumer.Mode, Lease: o.Consumer.InvisibleTime, Rate: o.Consumer.Rate,
		Allocation: queue.Allocation{
			Strategy: o.Consumer.Allocate, Queues: o.Consumer.Queues, Room: o.Consumer.Room, Rooms: o.Consumer.Rooms,
			QueueRooms: o.Consumer.QueueRooms, Within: o.Consumer.Within, VirtualNodes: o.Consumer.VirtualNodes,
		},
		Listener: func(d queue.Delivery) {
			<-subscribed
			w.receive(working, d)
		},
		OnError: func(error) { w.lost.Store(true) },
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
	w.lane.finish(w.lane.take(), false)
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
		w.startWorker(ctx)
	}
}

// startWorker adds a worker unless there are enough.
func (w *writer) startWorker(ctx context.Context) {
	if w.workers < w.pacing.workers && ctx.Err() == nil {
		w.workers++
		w.working.Go(func() { w.work(ctx) })
	}
}

func (w *writer) newWorker() worker {
	return worker{
		shaper: w.layout.NewShaper(w.index.Forms()), sealer: seal.New(w.index.SealKey),
		bulkSlot: w.pool.bulks.For(&w.bulks), buildSlot: w.pool.builds.For(&w.builds),
	}
}

func (w *writer) work(ctx context.Context) {
	worker := w.newWorker()
	firstSlot := worker.bulkSlot
	if w.layout.Built() {
		firstSlot = worker.buildSlot
	}
	// The slot comes first, so that what arrives while all are taken joins this batch.
	for w.pool.options.Gate.Pass(ctx) == nil && firstSlot.Take(ctx) == nil {
		b := newBatch(w, worker)
		if !w.take(ctx, b) {
			b.release()
			return
		}
		w.finish(b, w.run(ctx, b))
		b.release()
	}
}

// run reports whether the batch was written. After an error that no retry can cure, it waits for the pool to stop.
func (w *writer) run(ctx context.Context, b *batch) (done bool) {
	err := b.run(ctx)
	if err != nil && ctx.Err() == nil && !isLeaseLost(err) {
		select {
		case w.pool.fatal <- err:
		default:
		}
		<-ctx.Done()
	}
	return err == nil
}

// take fills a batch from the queues that no other batch is working on. If it finds nothing, the worker ends.
func (w *writer) take(ctx context.Context, b *batch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := 0
	for step := 0; step < len(w.queues) && w.workers <= w.pacing.workers; step++ {
		q := &w.queues[w.next%len(w.queues)]
		if !q.taken && len(q.waiting) > 0 {
			if size >= w.pacing.bytes {
				w.startWorker(ctx)
				break
			}
			count := 0
			for ; count < len(q.waiting) && size < w.pacing.bytes; count++ {
				for _, message := range q.waiting[count].Messages() {
					size += len(message.Body)
				}
			}
			b.deliveries = append(b.deliveries, q.waiting[:count]...)
			clear(q.waiting[:count])
			q.waiting, q.taken = q.waiting[count:], true
		}
		w.next++
	}
	if len(b.deliveries) == 0 {
		w.workers--
	} else if w.lane.divert(b.deliveries) && ctx.Err() == nil {
		w.working.Go(func() { w.workInLane(ctx) })
	}
	return len(b.deliveries) > 0
}

// finish releases a batch's deliveries. After a failure it also abandons the later deliveries of the same queues, which
// would otherwise be written before the failed ones.
func (w *writer) finish(b *batch, done bool) {
	queues := make([]int, len(b.deliveries))
	for i, d := range b.deliveries {
		queues[i] = d.Queue()
		release(d, done)
	}
	var later []queue.Delivery
	w.mu.Lock()
	for _, number := range queues {
		q := &w.queues[number]
		q.taken = false
		if !done {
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
	if w.pool.options.Remote && problem != was && ctx.Err() == nil {
		_ = stored.Put(ctx, w.log, catalog.WriterErrorPrefix+w.index.Name, problem) // if this fails, the lag still shows that something is wrong
	}
}

// readyIndex does what has to come before a bulk request whose highest version is version.
func (w *writer) readyIndex(ctx context.Context, version uint64, needsOwnField bool) error {
	o := &w.pool.options
	if err := o.Meta.RequireStamp(ctx, w.index.Name, w.pipeline); err != nil {
		return err
	}
	if needsOwnField { // or the engine would guess a mapping for it
		err := o.Client.PutMapping(ctx, w.index.Name, engine.Object{"properties": document.OwnProperties()})
		if refusal, refused := errors.AsType[*engine.Error](err); refused && strings.Contains(refusal.Explain(), document.OwnField) {
			return fmt.Errorf("the index %s maps the field %s otherwise than Tailrace needs, as when the engine has guessed the mapping of a deleted index. "+
				"To fix it: tailrace reindex %s", w.index.Name, document.OwnField, w.index.Rule.Name)
		} else if err != nil {
			return err
		}
		w.hasOwnField.Store(true)
	}
	// A pipeline that has lost its data directory starts its versions above the ceiling. A document above that could
	// not be replaced, so the ceiling is raised before the write.
	if version > w.ceiling.Load() {
		ceiling, err := w.raiseCeiling(ctx, version)
		if err != nil {
			return err
		}
		w.ceiling.Store(ceiling)
	}
	return nil
}

// requireSourceServer keeps an indexer in another process from writing documents that it has built from another MySQL
// server than the source follows. Even a replica of that server may lack the change that a message stands for.
func (w *writer) requireSourceServer() error {
	db, followed := w.pool.options.Database, w.index.Stamp.Server
	if !w.pool.options.Remote || followed == "" {
		return nil
	}
	reached := db.Server()
	if reached.ID == followed {
		return nil
	}
	db.Close() // after a failover, a new connection to the same address reaches the right server
	return fmt.Errorf("an indexer builds documents from the MySQL server %s at %s, and the source follows %s. "+
		"To fix it: give the indexer the same source.url as the source", reached.ID, reached.Address, followed)
}

// bulkLimit gives the most bytes that one request should hold now.
func (w *writer) bulkLimit() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pacing.bytes + w.pacing.bytes/2 // a batch may have taken a little more than its share
}

// recordBulk counts a request of size bytes, and fits the next ones to how it went.
func (w *writer) recordBulk(result *outcome, size int, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.EngineBusy += took
	w.status.Written += uint64(result.accepted)
	switch {
	case result.overloaded:
		w.status.Rejections++
		w.pacing.overloaded()
	case result.tooLarge:
		w.pacing.tooLarge(size)
	case result.err == nil:
		w.pacing.succeeded(took)
	case result.unanswered: // a proxy may cut a large request without a word
		w.pacing.shrink()
	}
}
