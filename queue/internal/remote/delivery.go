package remote

import (
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

// A Delivery implements queue.Delivery, which describes its methods. It changes under its session's lock.
type Delivery struct {
	wire.Delivery
	session *session
	bytes   int

	finished            []bool
	remaining           int
	queued              bool
	givenBack, released bool
}

func (d *Delivery) Queue() int                 { return d.Delivery.Queue }
func (d *Delivery) Messages() []record.Message { return d.Delivery.Messages }
func (d *Delivery) Done()                      { d.release(true) }
func (d *Delivery) Abandon()                   { d.release(false) }

func (d *Delivery) Held() bool {
	d.session.mu.Lock()
	defer d.session.mu.Unlock()
	return !d.givenBack && d.session.trusted()
}

func (d *Delivery) Finish(index int) {
	d.session.mu.Lock()
	defer d.session.mu.Unlock()
	if !d.released && !d.finished[index] && d.mayFinish() {
		d.finished[index] = true
		d.remaining--
		d.changed()
	}
}

func (d *Delivery) mayFinish() bool {
	if d.givenBack || d.session.alive.Err() != nil {
		d.session.consumer.lostFinish.Store(true)
		return false
	}
	d.session.finishes++
	return true
}

func (d *Delivery) release(done bool) {
	d.session.mu.Lock()
	defer d.session.mu.Unlock()
	if d.released {
		return
	}
	if d.remaining > 0 && done && d.mayFinish() {
		d.remaining = 0
		d.changed()
	}
	d.giveBack()
	d.released, d.Delivery.Messages = true, nil
	d.session.consumer.hold(-d.bytes)
}

func (d *Delivery) giveBack() {
	if d.remaining > 0 && !d.givenBack {
		d.givenBack = true
		d.changed()
	}
}

func (d *Delivery) changed() {
	s := d.session
	if d.remaining == 0 || d.givenBack {
		delete(s.out, d.ID)
	}
	if !d.queued {
		d.queued, s.unsent = true, append(s.unsent, d)
		s.toAck.Ring()
	}
}

// ack says all that has happened to the delivery so far, so that a lost request needs no memory of its own.
func (d *Delivery) ack() group.Ack {
	ack := group.Ack{Delivery: d.ID, Done: d.remaining == 0, Abandon: d.givenBack}
	for i := 0; i < len(d.finished) && !ack.Done; i++ {
		if !d.finished[i] {
			continue
		}
		if last := len(ack.Finished) - 1; last >= 0 && ack.Finished[last][1] == i {
			ack.Finished[last][1]++
		} else {
			ack.Finished = append(ack.Finished, [2]int{i, i + 1})
		}
	}
	return ack
}
