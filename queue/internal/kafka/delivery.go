package kafka

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/queue/internal/record"
)

const (
	deliveryMessages = 2048
	deliveryBytes    = 512 << 10
	// messageOverhead is about what a message takes in memory besides its key and body.
	messageOverhead = 160
)

// A partition is one that a consumer holds. The consumer's lock guards it.
type partition struct {
	progress
	consumer    *Consumer
	number      int32
	cursor      *cursor
	interrupted chan<- error // takes the first reason why a partition of the consumer cannot be read on
	decoder     decoder
	fetched     int64 // the next offset
	transaction int64 // of the newest transaction that was fetched
	newest      int64 // the time of the last record that was fetched
	pending     []record.Message
	out         []*Delivery
	leaving     bool

	changes, storedChanges   int64
	finishes, storedFinishes int64
}

// A Delivery is a run of messages from one partition.
type Delivery struct {
	partition *partition
	messages  []record.Message
	void      atomic.Bool // released, or taken back
	released  bool
}

func sizeOf(messages ...record.Message) (bytes int) {
	for i := range messages {
		bytes += len(messages[i].Key) + len(messages[i].Body) + messageOverhead
	}
	return bytes
}

func (p *partition) isFinished(offset int64) bool {
	return p.finished.Unfinished(offset, offset+1).From != offset
}

// oldest gives a time before which no unfinished message was appended.
func (p *partition) oldest() int64 {
	switch {
	case len(p.out) > 0:
		return p.out[0].messages[0].StoredAt.UnixMilli()
	case len(p.pending) > 0:
		return p.pending[0].StoredAt.UnixMilli()
	}
	return max(p.since, p.newest)
}

func (p *partition) touch() {
	p.changes++
	p.consumer.dirty.Ring()
}

func (p *partition) isThrottled() bool {
	return p.consumer.heldBytes >= maxHeldBytes || len(p.pending) > 0 && p.pending[0].Offset >= p.finished.Floor+window
}

func (p *partition) hasRoom() bool {
	k := p.consumer
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.heldBytes < maxHeldBytes
}

func (p *partition) receive(records []*kgo.Record) {
	k := p.consumer
	k.mu.Lock()
	defer k.mu.Unlock()
	if p.cursor.closed.Load() || records[len(records)-1].Offset < p.fetched {
		return
	}
	p.transaction = max(p.transaction, lastTransaction(records))
	if err := p.ingest(records); err != nil {
		p.cursor.fail(err)
	}
	k.changed.Fire()
}

func (p *partition) interrupt(err error) {
	select {
	case p.interrupted <- err:
	default:
	}
}

// ingest counts every offset as finished that starts no message to deliver: markers, aborted records and later parts.
func (p *partition) ingest(records []*kgo.Record) error {
	k := p.consumer
	p.pending = slices.Grow(p.pending, len(records))
	for _, r := range records {
		if r.Offset < p.fetched {
			continue
		}
		begun, hadParts := p.decoder.partial.Offset, p.decoder.parts > 0
		message, whole, err := p.decoder.decode(r)
		if err != nil {
			return err
		}
		if hadParts && p.decoder.parts <= 1 && (!whole || message.Offset != begun) {
			p.finished.Add(begun, begun+1) // its other parts never came
		}
		if starts := p.decoder.parts == 1 || whole && message.Offset == r.Offset; starts {
			p.finished.Add(p.fetched, r.Offset)
		} else {
			p.finished.Add(p.fetched, r.Offset+1)
		}
		if p.fetched = r.Offset + 1; whole {
			p.newest = r.Timestamp.UnixMilli()
		}
		switch {
		case !whole || p.isFinished(message.Offset):
		case !k.Filter.Match(message.Route):
			p.finished.Add(message.Offset, message.Offset+1)
		default:
			p.pending, k.heldBytes = append(p.pending, message), k.heldBytes+sizeOf(message)
		}
	}
	p.touch()
	return nil
}

// next cuts a delivery off what is pending, if any may go out.
func (p *partition) next(most int) *Delivery {
	count, bytes := 0, 0
	for count < min(len(p.pending), most) && bytes < deliveryBytes && p.pending[count].Offset < p.finished.Floor+window {
		count, bytes = count+1, bytes+sizeOf(p.pending[count])
	}
	if count == 0 || p.leaving {
		return nil
	}
	d := &Delivery{partition: p, messages: slices.Clone(p.pending[:count])}
	clear(p.pending[:count])
	p.pending, p.out, p.pulled = p.pending[count:], append(p.out, d), max(p.pulled, d.messages[count-1].Offset+1)
	p.touch()
	return d
}

func (p *partition) drop() {
	k := p.consumer
	p.cursor.closed.Store(true)
	for _, d := range p.out {
		d.void.Store(true)
	}
	k.heldBytes -= sizeOf(p.pending...)
	k.leaseLost = k.leaseLost || p.finishes != p.storedFinishes
	p.pending, p.out = nil, nil
}

// deliver calls the listener, once this process sees the state that was stored with or before the messages.
func (k *Consumer) deliver(life context.Context) {
	c, most := k.cluster, deliveryMessages
	if k.Rate > 0 {
		most = min(most, max(1, k.Rate/10))
	}
	for {
		var ready []*Delivery
		var transaction int64
		err := k.changed.Until(life, k.stop, func() bool {
			k.mu.Lock()
			defer k.mu.Unlock()
			for _, p := range k.partitions {
				if !k.lease.valid() {
					break
				}
				if d := p.next(most); d != nil {
					ready, transaction = append(ready, d), max(transaction, p.transaction)
				}
			}
			return ready != nil
		})
		for err == nil && c.reach(life, &c.state.transaction, transaction) != nil {
			err = sleep(life, heartbeatEvery)
		}
		if err != nil {
			return
		}
		for _, d := range ready {
			if !k.call(d) {
				return
			}
			if k.Rate > 0 {
				_ = sleep(life, time.Duration(len(d.messages))*time.Second/time.Duration(k.Rate))
			}
		}
	}
}

func (k *Consumer) call(d *Delivery) (goOn bool) {
	k.listening.Lock()
	defer k.listening.Unlock()
	switch {
	case k.stop.Err() != nil:
		return false
	case d.void.Load():
		d.Abandon()
	default:
		k.Listener(d)
	}
	return true
}

// Queue is the partition's number.
func (d *Delivery) Queue() int { return int(d.partition.number) }

// Messages are in the order of their offsets.
func (d *Delivery) Messages() []record.Message { return d.messages }

// Held goes by this process's own clock, so it is false at once after a long freeze.
func (d *Delivery) Held() bool { return !d.void.Load() && d.partition.consumer.lease.valid() }

// Finish marks one message as handled.
func (d *Delivery) Finish(index int) { d.handBack(d.messages[index:index+1], false) }

// Done finishes every message.
func (d *Delivery) Done() { d.handBack(d.messages, true) }

// Abandon has the unfinished messages delivered again. The partition's later deliveries are taken back too, since they
// would otherwise overtake them.
func (d *Delivery) Abandon() { d.handBack(nil, true) }

func (d *Delivery) handBack(finished []record.Message, release bool) {
	p := d.partition
	k := p.consumer
	k.mu.Lock()
	defer k.mu.Unlock()
	defer k.changed.Fire()
	switch {
	case d.released:
		return
	case len(finished) == 0:
	case d.void.Load():
		k.leaseLost = true
	default:
		// What lies between two messages of a delivery is finished already.
		p.finished.Add(finished[0].Offset, finished[len(finished)-1].Offset+1)
		p.finishes++
		p.touch()
	}
	if !release {
		return
	}
	if k.heldBytes >= maxHeldBytes {
		defer k.cluster.fetcher.changed.Fire()
	}
	d.released, k.heldBytes = true, k.heldBytes-sizeOf(d.messages...)
	if at := slices.Index(p.out, d); at >= 0 && finished == nil {
		p.takeBack(at)
	} else if at >= 0 {
		p.out = slices.Delete(p.out, at, at+1)
	}
	d.void.Store(true)
}

func (p *partition) takeBack(from int) {
	var again []record.Message
	for _, d := range p.out[from:] {
		d.void.Store(true)
		for _, message := range d.messages {
			if !p.isFinished(message.Offset) {
				again = append(again, message)
			}
		}
	}
	p.consumer.heldBytes += sizeOf(again...)
	p.pending, p.out = append(again, p.pending...), slices.Delete(p.out, from, len(p.out))
}
