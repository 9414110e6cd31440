// Package alert posts a message to a webhook when trouble starts, and another when it ends.
//
// It reads only the status, which holds no row data or keys, and nothing waits for it. Of the processes of a pipeline,
// the source reports. It goes on while no process is the source, as when Kafka is down, and stops once another is.
package alert

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

const (
	lookEvery = time.Second
	// maxWaiting bounds the messages that wait for a slow receiver. Beyond it the oldest is dropped.
	maxWaiting   = 16
	stateKey     = "alerts"
	stateTimeout = 5 * time.Second
)

// reported says which kinds of trouble have had a start posted, and no end. It is stored, so that the next source
// does not post the start again, and does post the end.
type reported struct {
	Late      bool `json:"late,omitempty"`
	Attention bool `json:"attention,omitempty"`
}

// Options are what a Notifier works with.
type Options struct {
	// Settings gives those that are in force now.
	Settings func() config.Alerts
	// Name tells the reader which pipeline a message is about.
	Name string
	// OnlySource is set if no other process can be the source, so that this one reports from its start.
	OnlySource bool
	Logger     *zap.Logger
}

// A Standby tells of a process that is not the source: who was elected last, if that is known, and why no source works.
type Standby func() (leader, diagnosis string)

// A source is what a Notifier looks at while this process is the source.
type source struct {
	status func() *report.Status
	log    queue.Queue
}

// A Notifier lasts as long as the process, so that it can report on a queue that has failed.
type Notifier struct {
	options Options
	client  *http.Client
	wake    chan struct{}

	// Only the goroutine that watches uses these. loaded is set once the stored state has been read.
	episodes [kinds]episode
	loaded   bool

	mu      sync.Mutex
	source  *source
	standby Standby
	address string
	// responsible is set from when this process becomes the source until another does.
	responsible    bool
	waiting        []message
	decided, saved reported
}

// New makes a Notifier, which does nothing until Run.
func New(options Options) *Notifier {
	return &Notifier{options: options, client: newHTTPClient(), wake: make(chan struct{}, 1), responsible: options.OnlySource}
}

// SetStandby says what to look at while this process is not the source.
func (n *Notifier) SetStandby(standby Standby) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.standby = standby
}

// SetAddress gives the address by which a Standby names this process as the leader.
func (n *Notifier) SetAddress(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.address = address
}

// Follow reports on this process as the source, and keeps what has been reported in the log's state, until stop is called.
func (n *Notifier) Follow(status func() *report.Status, log queue.Queue) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.source, n.responsible = &source{status, log}, true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.source = nil
	}
}

// Run watches and posts until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { n.keepSending(ctx) })
	for pace.Sleep(ctx, lookEvery) == nil {
		if settings := n.options.Settings(); settings.Webhook != nil {
			n.look(ctx, settings.LagOver)
			select {
			case n.wake <- struct{}{}:
			default:
			}
		}
	}
}

func (n *Notifier) look(ctx context.Context, limit time.Duration) {
	status := n.currentStatus(ctx)
	if status == nil {
		return
	}
	for k := range kinds {
		e := &n.episodes[k]
		bad, over, known := judge(k, status, limit)
		if !known {
			e.goodSince = time.Time{}
		} else if e.observe(time.Now(), bad, over, limit) {
			n.enqueue(n.word(k, e.open, status.Diagnosis))
		}
	}
}

// currentStatus gives nil if it is not for this process to report.
func (n *Notifier) currentStatus(ctx context.Context) *report.Status {
	n.mu.Lock()
	source, standby, address, responsible := n.source, n.standby, n.address, n.responsible
	n.mu.Unlock()
	if source != nil {
		n.load(ctx, source.log)
		return source.status()
	}
	if !responsible || standby == nil {
		return nil
	}
	leader, diagnosis := standby()
	if leader != "" && leader != address {
		n.handOver()
		return nil
	}
	return &report.Status{State: report.Unknown, Diagnosis: diagnosis}
}

func (n *Notifier) word(k kind, started bool, diagnosis string) string {
	switch {
	case !started && k == late:
		return fmt.Sprintf("Resolved: %s has recovered. %s", n.options.Name, diagnosis)
	case !started:
		return fmt.Sprintf("Resolved: %s needs no more attention. %s", n.options.Name, diagnosis)
	case k == late:
		return fmt.Sprintf("Alert: %s is in trouble. %s", n.options.Name, diagnosis)
	}
	return fmt.Sprintf("Alert: %s needs attention. %s", n.options.Name, diagnosis)
}

// handOver leaves the reporting to another source. That one ends what was stored, and cannot know of the rest.
func (n *Notifier) handOver() {
	n.mu.Lock()
	unknownToIt := n.decided.Late && !n.saved.Late || n.decided.Attention && !n.saved.Attention
	n.responsible, n.decided, n.saved = n.source != nil, reported{}, reported{}
	n.mu.Unlock()
	n.episodes, n.loaded = [kinds]episode{}, false
	if unknownToIt {
		n.enqueue(fmt.Sprintf("Resolved: %s has handed over to another process, which reports any trouble that remains.", n.options.Name))
	}
}

// load takes over the trouble that an earlier source has reported.
func (n *Notifier) load(ctx context.Context, log queue.Queue) {
	if n.loaded {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	found, err := stored.Load[reported](ctx, log, stateKey)
	if n.loaded = err == nil; !n.loaded { // the next look tries again, and a message twice is better than none
		return
	}
	last := found[""]
	n.episodes[late].open = n.episodes[late].open || last.Late
	n.episodes[attention].open = n.episodes[attention].open || last.Attention
	n.mu.Lock()
	defer n.mu.Unlock()
	n.decided, n.saved = n.open(), last
}

func (n *Notifier) open() reported {
	return reported{Late: n.episodes[late].open, Attention: n.episodes[attention].open}
}

func (n *Notifier) enqueue(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) == maxWaiting {
		n.waiting = n.waiting[1:]
		n.options.Logger.Warn("too many alerts wait for the webhook; the oldest is dropped")
	}
	n.waiting, n.decided = append(n.waiting, message{text, time.Now()}), n.open()
}

// keepSending posts the messages in order. It stores the state only when none waits, so a message that dies with this
// process is decided again by the next.
func (n *Notifier) keepSending(ctx context.Context) {
	for ctx.Err() == nil {
		n.mu.Lock()
		waiting, source, decided, saved := n.waiting, n.source, n.decided, n.saved
		n.waiting = waiting[min(1, len(waiting)):]
		n.mu.Unlock()
		if len(waiting) > 0 {
			n.deliver(ctx, waiting[0])
			continue
		}
		if source != nil && decided != saved {
			n.save(ctx, source.log, decided)
		}
		select {
		case <-ctx.Done():
		case <-n.wake:
		}
	}
}

func (n *Notifier) save(ctx context.Context, log queue.Queue, state reported) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	if stored.Put(ctx, log, stateKey, state) == nil { // otherwise the next look wakes the sender again
		n.mu.Lock()
		defer n.mu.Unlock()
		n.saved = state
	}
}
