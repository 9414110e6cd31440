package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tailrace/queue/internal/group"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/wire"
)

const (
	// ackInterval gathers acknowledgements that come close together into one request.
	ackInterval = 2 * time.Millisecond
	// maxAcks keeps a request within its limit even if every other message of each delivery is finished.
	maxAcks = 256
	// messageOverhead is about what a message costs in memory beside its bytes.
	messageOverhead = 128
)

// A session is one membership. The client trusts its lease for four fifths of its length from when it sent the last
// renewal, which is before the broker began to count, so Held is false before the messages can go to another.
type session struct {
	consumer *remoteConsumer
	path     string
	lease    time.Duration

	alive     context.Context
	cancel    context.CancelFunc
	toAck     notify.Bell
	renewLock chan struct{} // one renewal at a time
	renewing  chan struct{} // closed when the goroutine that renews has ended

	mu                  sync.Mutex
	trustedUntil        time.Time
	out                 map[uint64]*remoteDelivery
	revoked             []uint64
	unsent              []*remoteDelivery
	finishes, committed uint64 // a count of finishes, and how many of them the broker has stored
}

func startSession(consumer *remoteConsumer, joined wire.Joined, sent time.Time) *session {
	s := &session{
		consumer: consumer, path: fmt.Sprintf("members/%d", joined.Member), lease: milliseconds(joined.LeaseMs),
		toAck: notify.NewBell(), renewLock: make(chan struct{}, 1), renewing: make(chan struct{}), out: map[uint64]*remoteDelivery{},
	}
	s.trustedUntil = s.trustFrom(sent)
	s.alive, s.cancel = context.WithCancel(consumer.client.open)
	go s.keepRenewing()
	return s
}

func (s *session) trustFrom(sent time.Time) time.Time { return sent.Add(s.lease / 5 * 4) }

// trusted ends the session once its time is up. It asks the wall clock too, since the other one stands still while
// the machine sleeps.
func (s *session) trusted() bool {
	if now := time.Now(); now.After(s.trustedUntil) || now.Round(0).After(s.trustedUntil.Round(0)) || s.alive.Err() != nil {
		s.lose()
		return false
	}
	return true
}

func (s *session) lose() {
	if s.finishes > s.committed {
		s.consumer.lostFinish.Store(true)
		s.committed = s.finishes
	}
	s.cancel()
}

// end reports whether the session was still alive.
func (s *session) end() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.lose()
	return s.trusted()
}

func (s *session) needsCommit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trusted() && s.finishes > s.committed
}

func (s *session) keepRenewing() {
	defer close(s.renewing)
	ticker := time.NewTicker(s.lease / 5)
	defer ticker.Stop()
	for {
		commit := false
		select {
		case <-s.alive.Done():
			return
		case <-s.toAck:
		case <-ticker.C:
			commit = s.needsCommit()
		}
		pause := ackInterval
		if s.renew(s.alive, commit) != nil {
			pause = min(retryInterval, s.lease/10)
			s.toAck.Ring()
		}
		sleep(s.alive, pause)
	}
}

// renew sends all that is unsent and extends the lease.
func (s *session) renew(ctx context.Context, commit bool) error {
	select {
	case s.renewLock <- struct{}{}:
		defer func() { <-s.renewLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	unsent, finishes := s.unsent, s.finishes
	s.unsent = nil
	s.mu.Unlock()
	for {
		part := unsent[:min(len(unsent), maxAcks)]
		last := len(part) == len(unsent)
		err := s.send(ctx, part, commit && last)
		s.mu.Lock()
		if err != nil {
			for _, d := range unsent {
				d.queued = true
			}
			s.unsent = append(s.unsent, unsent...)
		} else if commit && last {
			s.committed = max(s.committed, finishes)
		}
		s.mu.Unlock()
		if unsent = unsent[len(part):]; err != nil || last {
			return err
		}
	}
}

func (s *session) send(ctx context.Context, deliveries []*remoteDelivery, commit bool) error {
	renewal := wire.Renewal{Commit: commit}
	s.mu.Lock()
	for _, d := range deliveries {
		d.queued = false
		renewal.Acks = append(renewal.Acks, d.ack())
	}
	trusted, until := s.trusted(), s.trustedUntil
	s.mu.Unlock()
	if !trusted {
		return ErrLeaseLost
	}
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	var renewed wire.Renewed
	sent := time.Now()
	err := s.consumer.client.api.Post(ctx, s.path+"/ack", renewal, &renewed)
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, ErrLeaseLost) || !s.trusted() {
		s.lose()
		return ErrLeaseLost
	}
	if err != nil {
		return err
	}
	if renewed.Lost {
		s.consumer.lostFinish.Store(true)
	}
	s.trustedUntil, s.revoked = s.trustFrom(sent), renewed.Revoked
	for _, id := range s.revoked {
		if d := s.out[id]; d != nil {
			d.giveBack()
		}
	}
	return nil
}

func (s *session) deliver(received wire.Delivery) {
	d := &remoteDelivery{session: s, Delivery: received, finished: make([]bool, len(received.Messages)), remaining: len(received.Messages)}
	for i := range d.Delivery.Messages {
		d.bytes += len(received.Messages[i].Key) + len(received.Messages[i].Body) + messageOverhead
	}
	s.mu.Lock()
	s.out[d.ID] = d
	if slices.Contains(s.revoked, d.ID) {
		d.giveBack()
	}
	held := s.trusted() && !d.givenBack
	s.mu.Unlock()
	if held {
		s.consumer.hold(d.bytes)
		s.consumer.subscription.Listener(d)
	}
}

// A remoteDelivery changes under its session's lock.
type remoteDelivery struct {
	wire.Delivery
	session *session
	bytes   int

	finished            []bool
	remaining           int
	queued              bool
	givenBack, released bool
}

func (d *remoteDelivery) Queue() int          { return d.Delivery.Queue }
func (d *remoteDelivery) Messages() []Message { return d.Delivery.Messages }
func (d *remoteDelivery) Done()               { d.release(true) }
func (d *remoteDelivery) Abandon()            { d.release(false) }

func (d *remoteDelivery) Held() bool {
	d.session.mu.Lock()
	defer d.session.mu.Unlock()
	return !d.givenBack && d.session.trusted()
}

func (d *remoteDelivery) Finish(index int) {
	d.session.mu.Lock()
	defer d.session.mu.Unlock()
	if !d.released && !d.finished[index] && d.mayFinish() {
		d.finished[index] = true
		d.remaining--
		d.changed()
	}
}

func (d *remoteDelivery) mayFinish() bool {
	if d.givenBack || d.session.alive.Err() != nil {
		d.session.consumer.lostFinish.Store(true)
		return false
	}
	d.session.finishes++
	return true
}

func (d *remoteDelivery) release(done bool) {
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

func (d *remoteDelivery) giveBack() {
	if d.remaining > 0 && !d.givenBack {
		d.givenBack = true
		d.changed()
	}
}

func (d *remoteDelivery) changed() {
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
func (d *remoteDelivery) ack() group.Ack {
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
