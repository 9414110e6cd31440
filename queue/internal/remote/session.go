package remote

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
	consumer *Consumer
	path     string
	lease    time.Duration

	alive     context.Context
	cancel    context.CancelFunc
	toAck     notify.Bell
	renewLock notify.Lock   // one renewal at a time
	renewing  chan struct{} // closed when the goroutine that renews has ended

	mu                  sync.Mutex
	trustedUntil        time.Time
	out                 map[uint64]*Delivery
	revoked             []uint64
	unsent              []*Delivery
	finishes, committed uint64 // a count of finishes, and how many of them the broker has stored
}

func startSession(consumer *Consumer, joined wire.Joined, sent time.Time) *session {
	s := &session{
		consumer: consumer, path: fmt.Sprintf("members/%d", joined.Member), lease: wire.Milliseconds(joined.LeaseMs),
		toAck: notify.NewBell(), renewing: make(chan struct{}), out: map[uint64]*Delivery{},
	}
	s.trustedUntil = s.trustFrom(sent)
	s.alive, s.cancel = context.WithCancel(consumer.pool.open)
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
		notify.Sleep(s.alive, pause)
	}
}

// renew sends all that is unsent and extends the lease.
func (s *session) renew(ctx context.Context, commit bool) error {
	if err := s.renewLock.Lock(ctx); err != nil {
		return err
	}
	defer s.renewLock.Unlock()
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
		unsent = unsent[len(part):]
		if err != nil || last {
			return err
		}
	}
}

func (s *session) send(ctx context.Context, deliveries []*Delivery, commit bool) error {
	renewal := wire.Renewal{Commit: commit}
	s.mu.Lock()
	for _, d := range deliveries {
		d.queued = false
		renewal.Acks = append(renewal.Acks, d.ack())
	}
	trusted, until := s.trusted(), s.trustedUntil
	s.mu.Unlock()
	if !trusted {
		return group.ErrLeaseLost
	}
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	var renewed wire.Renewed
	sent := time.Now()
	err := s.consumer.pool.api.Post(ctx, s.path+"/ack", renewal, &renewed)
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, group.ErrLeaseLost) || !s.trusted() {
		s.lose()
		return group.ErrLeaseLost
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
	d := &Delivery{session: s, Delivery: received, finished: make([]bool, len(received.Messages)), remaining: len(received.Messages)}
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
		s.consumer.listener(d)
	}
}
