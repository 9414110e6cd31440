package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tailrace/queue/internal/record"
)

// receiveBytes is about the most that one Receive returns.
const receiveBytes = 2 << 20

// Member finds a remote member. One that is unknown has lost its lease, perhaps to a restart.
func (c *Coordinator) Member(id uint64) (*Member, error) {
	if err := c.store.Err(); err != nil {
		return nil, err
	}
	value, _ := c.remote.Load(id)
	if m, found := value.(*Member); found {
		return m, nil
	}
	return nil, fmt.Errorf("%w; join again", ErrLeaseLost)
}

// A Request asks for a remote member's next deliveries.
type Request struct {
	// After is the last delivery that the member has got, or negative if it does not say. Later ones were lost on
	// their way, and are taken back.
	After int64
	// Messages asks for a single delivery of at most so many. Zero means as much as is ready.
	Messages int
	Wait     time.Duration
}

// Receive is a long poll. It renews the lease, and waits for half of it at most. The caller Unrefs each delivery.
func (m *Member) Receive(ctx context.Context, request Request) ([]*Delivery, error) {
	receiver, lease := m.resume(request)
	timeout := time.NewTimer(min(request.Wait, lease/2))
	defer timeout.Stop()
	var taken []*Delivery
	for bytes := 0; ; {
		woken := m.woken.Next()
		d, err := m.take(receiver)
		if d != nil {
			taken, bytes = append(taken, d), bytes+d.load.bytes+64*d.load.messages
			if request.Messages == 0 && bytes < receiveBytes {
				continue
			}
		}
		if len(taken) > 0 || errors.Is(err, errSuperseded) {
			return taken, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-woken:
		case <-timeout.C:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (m *Member) resume(request Request) (receiver uint64, lease time.Duration) {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	if request.After >= 0 {
		lost := func(id uint64, _ struct{}) bool { return id > uint64(request.After) }
		for id, d := range m.out {
			if lost(id, struct{}{}) {
				d.detach()
			}
		}
		maps.DeleteFunc(m.revoked, lost)
	}
	m.renewedAt, m.deliveryMessages = time.Now(), request.Messages
	m.receiver++
	m.woken.Fire()
	return m.receiver, m.lease
}

// An Ack says what a remote member has done with a delivery. Sending one twice does no harm.
type Ack struct {
	Delivery uint64 `json:"delivery"`
	// Finished holds ranges of indexes into the delivery, each from its first up to and not including its second.
	Finished [][2]int `json:"finished,omitempty"`
	Done     bool     `json:"done,omitempty"`
	Abandon  bool     `json:"abandon,omitempty"`
}

// Renew applies acknowledgements and extends the lease, to a new length unless that is zero. It returns the deliveries
// that the member must stop acting on. A member that has lost its lease changes nothing.
func (m *Member) Renew(acks []Ack, lease time.Duration) (revoked []uint64, err error) {
	if lease != 0 {
		if err := checkLease(lease); err != nil {
			return nil, err
		}
	}
	if revoked, err = m.renew(acks, lease); err == nil && lease != 0 {
		err = m.group.Commit()
	}
	return revoked, err
}

func (m *Member) renew(acks []Ack, lease time.Duration) ([]uint64, error) {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	if m.left != nil {
		return nil, m.left
	}
	for _, ack := range acks {
		if err := m.check(ack); err != nil {
			return nil, err
		}
	}
	for _, ack := range acks {
		m.apply(ack)
	}
	if m.renewedAt = time.Now(); lease != 0 {
		m.lease = lease
		m.group.dirty.Store(true)
	}
	return slices.Sorted(maps.Keys(m.revoked)), nil
}

func (m *Member) check(ack Ack) error {
	if ack.Delivery == 0 || ack.Delivery > m.lastDelivery {
		return record.Invalid("this consumer was given no delivery %d", ack.Delivery)
	}
	for _, r := range ack.Finished {
		if d := m.out[ack.Delivery]; d != nil && (r[0] < 0 || r[0] > r[1] || r[1] > len(d.messages)) {
			return record.Invalid("delivery %d has %d messages, and so none from %d to %d", d.ID, len(d.messages), r[0], r[1])
		}
	}
	return nil
}

func (m *Member) apply(ack Ack) {
	d := m.out[ack.Delivery]
	_, revoked := m.revoked[ack.Delivery]
	if ack.Done || ack.Abandon {
		delete(m.revoked, ack.Delivery)
	}
	if d == nil {
		m.lostFinish = m.lostFinish || revoked && (ack.Done || len(ack.Finished) > 0)
		return
	}
	if ack.Done {
		d.finish(0, len(d.messages))
	}
	for _, r := range ack.Finished {
		d.finish(r[0], r[1])
	}
	if ack.Abandon {
		d.giveBack()
	}
	if d.remaining == 0 {
		delete(m.revoked, d.ID)
	}
}
