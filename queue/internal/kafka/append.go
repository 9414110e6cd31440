package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
)

const (
	// groupBytes is where a transaction stops taking further appends.
	groupBytes = 8 << 20
	// Grace is how long an append that has begun goes on after its context has ended.
	Grace = 4 * time.Second
)

// An Appender stores batches in the order in which they come. All that wait while one transaction runs share the next.
type Appender struct {
	cluster       *Cluster
	client        *kgo.Client
	fault         *notify.Fault
	transactional bool
	requests      chan *request
	transaction   int64
	began         atomic.Pointer[time.Time] // of the step under way

	mu   sync.Mutex
	ends map[string][]int64 // by Kafka's topic: past the last record of each partition
}

func (c *Cluster) newAppender(life context.Context, fault *notify.Fault, background *sync.WaitGroup, transactional bool) (*Appender, error) {
	options := []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.ProduceRequestTimeout(5 * time.Second), kgo.UnknownTopicRetries(30),
	}
	if transactional {
		options = append(options, kgo.TransactionalID(c.options.Name+"-source"), kgo.TransactionTimeout(requestTimeout),
			kgo.ConcurrentTransactionsBackoff(2*time.Millisecond), kgo.StopProducerOnDataLossDetected())
	}
	client, err := c.options.connect(life, options...)
	if err != nil {
		return nil, err
	}
	a := &Appender{cluster: c, client: client, fault: fault, transactional: transactional, requests: make(chan *request), ends: map[string][]int64{}}
	background.Go(func() {
		defer client.Close()
		a.run(life)
	})
	return a, nil
}

// Append returns once Kafka has the batch and this process sees its changes of state.
func (a *Appender) Append(ctx context.Context, batch *record.Batch) error {
	if batch.Messages() > 0 && !a.transactional {
		return record.Invalid("on Kafka, only the active source appends messages")
	}
	r, err := a.cluster.encode(batch)
	if err != nil {
		return err
	}
	if r.bytes > maxStateBytes && !a.transactional {
		return fmt.Errorf("%w: changes of state of %d bytes, over the limit of %d outside a transaction", record.ErrTooLarge, r.bytes, maxStateBytes)
	}
	return a.submit(ctx, r)
}

func (a *Appender) change(ctx context.Context, changes ...change) error {
	r, err := a.cluster.encodeChanges(changes)
	if err != nil {
		return err
	}
	return a.submit(ctx, r)
}

// submit does not leave a transaction's outcome open: a caller would append the batch again. It fails the leader session instead.
func (a *Appender) submit(ctx context.Context, r *request) error {
	if err := a.fault.Err(); err != nil || len(r.records) == 0 {
		return err
	}
	r.done = make(chan error, 1)
	select {
	case a.requests <- r:
	case <-ctx.Done():
		return ctx.Err()
	case <-a.fault.Done():
		return a.fault.Err()
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
	}
	if !a.transactional {
		return ctx.Err()
	}
	select {
	case err := <-r.done:
		return err
	case <-time.After(Grace):
		return a.fault.Set(errors.New("a transaction was given up while Kafka did not answer"))
	}
}

func (a *Appender) run(life context.Context) {
	for {
		var group []*request
		select {
		case r := <-a.requests:
			group = append(group, r)
		case <-life.Done():
			return
		}
		// Without a transaction only one batch of Kafka's is stored whole, so each append goes by itself.
		for size, more := group[0].bytes, a.transactional; more && size < groupBytes; {
			select {
			case r := <-a.requests:
				group, size = append(group, r), size+r.bytes
			default:
				more = false
			}
		}
		err := a.fault.Err()
		if err == nil {
			if err = a.store(life, group); err != nil {
				err = fmt.Errorf("appending to Kafka: %w", err)
			}
			if errors.Is(err, kerr.ProducerFenced) {
				err = fmt.Errorf("%w: %w", ErrDeposed, err)
			}
		}
		if err != nil && a.transactional {
			_ = a.fault.Set(err) // nothing may follow a batch whose outcome is unknown
		}
		for _, r := range group {
			r.done <- err
		}
	}
}

func (a *Appender) store(ctx context.Context, group []*request) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	a.began.Store(new(time.Now()))
	defer a.began.Store(nil)
	c := a.cluster
	if a.transactional {
		if err := a.client.BeginTransaction(); err != nil {
			return err
		}
		// The clock keeps the numbers above those in old records, should the state be lost.
		a.transaction = max(a.transaction+1, c.state.transaction.Load()+1, time.Now().UnixMicro())
		stamp := strconv.AppendInt([]byte{format, ' '}, a.transaction, 36)
		for _, r := range group {
			for _, headers := range r.headers {
				headers[0].Value = stamp
			}
		}
		group[len(group)-1].add(&kgo.Record{Topic: c.stateTopic(), Key: []byte(transactionKey), Value: append([]byte{format}, stamp[2:]...)})
	}
	failure, now := notify.NewFault(), time.Now()
	promise := func(_ *kgo.Record, err error) {
		if err != nil {
			_ = failure.Set(err)
		}
	}
	var last *kgo.Record // of the state
	for _, r := range group {
		for _, last = range r.records {
			last.Timestamp = now
			a.client.Produce(ctx, last, promise)
		}
	}
	if err := errors.Join(a.client.Flush(ctx), failure.Err()); err != nil {
		return err
	}
	if a.transactional {
		if err := a.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
		a.noteEnds(group)
	}
	return c.state.moved.Until(ctx, c.Fault, func() bool { return c.state.next.Load() > last.Offset })
}

// Stalled reports whether an append has waited for Kafka for longer than a healthy one takes.
func (a *Appender) Stalled() bool {
	began := a.began.Load()
	return began != nil && time.Since(*began) > 500*time.Millisecond
}

func (a *Appender) noteEnds(group []*request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var topic string
	var ends []int64
	for _, r := range group {
		for _, each := range r.records {
			if each.Topic != topic {
				topic, ends = each.Topic, a.ends[each.Topic]
			}
			if int(each.Partition) < len(ends) {
				ends[each.Partition] = max(ends[each.Partition], each.Offset+1)
			}
		}
	}
}

// endsOf gives offsets that are past every append that has returned. The one writer asks Kafka only once.
func (a *Appender) endsOf(ctx context.Context, topic string, queues int) ([]int64, error) {
	c := a.cluster
	topic = c.inKafka(topic)
	if !a.transactional {
		return c.listOffsets(ctx, c.admin.ListEndOffsets, topic, queues)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// Under the lock, no transaction can end between the answer and its use.
	if len(a.ends[topic]) != queues {
		ends, err := c.listOffsets(ctx, c.admin.ListEndOffsets, topic, queues)
		if err != nil {
			return nil, err
		}
		a.ends[topic] = ends
	}
	return append([]int64(nil), a.ends[topic]...), nil
}

func (a *Appender) forget(topic string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.ends, topic)
	a.client.PurgeTopicsFromClient(topic)
}
