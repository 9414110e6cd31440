package write

import (
	"sync"

	"tailrace/queue"
)

// A part is some of a delivery's messages, as a delivery of their own.
type part struct {
	*whole
	messages []queue.Message
	indexes  []int // of its messages in the whole
}

// A whole is a delivery that is released once both its parts are.
type whole struct {
	queue.Delivery
	mu        sync.Mutex // the parts are with different goroutines
	released  int
	abandoned bool
}

// split divides a delivery into the messages that match and the rest.
func split(d queue.Delivery, matches func(queue.Message) bool) (matching, rest queue.Delivery) {
	shared := &whole{Delivery: d}
	yes, no := &part{whole: shared}, &part{whole: shared}
	for i, message := range d.Messages() {
		into := no
		if matches(message) {
			into = yes
		}
		into.messages, into.indexes = append(into.messages, message), append(into.indexes, i)
	}
	return yes, no
}

func (p *part) Messages() []queue.Message { return p.messages }

// Held is true for an empty part. The other part may have finished the whole, which is then no longer held.
func (p *part) Held() bool { return len(p.messages) == 0 || p.Delivery.Held() }

func (p *part) Finish(index int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Delivery.Finish(p.indexes[index])
}

func (p *part) Done() {
	for index := range p.indexes {
		p.Finish(index)
	}
	p.leave(false)
}

func (p *part) Abandon() { p.leave(true) }

func (w *whole) leave(abandoned bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released, w.abandoned = w.released+1, w.abandoned || abandoned
	if w.released == 2 {
		release(w.Delivery, !w.abandoned)
	}
}

// release hands a delivery back: as done, or to be delivered again.
func release(d queue.Delivery, done bool) {
	if done {
		d.Done()
	} else {
		d.Abandon()
	}
}
