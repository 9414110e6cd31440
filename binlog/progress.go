package binlog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/binlog/internal/wire"
)

// maxSamples bounds the heads that a stalled stream remembers.
const maxSamples = 4096

var (
	errStreamDown  = errors.New("the binlog stream is not connected")
	errOtherServer = errors.New("another server now answers at MySQL's address")
	errHeadFell    = errors.New("MySQL's binlog has become shorter")
)

// progress says how far the stream has come, to those who wait for it.
type progress struct {
	changes atomic.Uint64

	mu      sync.Mutex
	cut     context.CancelCauseFunc // ends the stream's connection; nil while there is none
	at      wire.Place              // all before it is appended
	held    bool                    // but for rows that wait for their table's definition
	problem string
	waiters []waiter

	newest   sample
	pending  []sample
	passed   uint64
	caughtUp time.Time // when the last head that the stream has passed was sampled

	// wanted numbers the requests for an inspection of the tables, and done is the last one that has been met.
	wanted, done uint64
}

type sample struct {
	ticket uint64
	head   wire.Place
	at     time.Time
	// inspection is the request that must have been met before the sample passes.
	inspection uint64
}

type waiter struct {
	head wire.Place
	done chan error
}

// connected starts a session. When it does not continue the last one, the old heads mean nothing in it, and the
// present one stands in for them.
func (p *progress) connected(cut context.CancelCauseFunc, head wire.Place, continues bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.problem, p.at = cut, "", wire.Place{Server: head.Server}
	for i := range p.pending {
		if !continues || p.pending[i].head.Server != head.Server {
			p.pending[i].head, p.newest.head = head, wire.Place{}
		}
	}
}

func (p *progress) disconnected(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.problem = nil, cause.Error()
	for _, w := range p.waiters {
		w.done <- errStreamDown
	}
	p.waiters = nil
}

func (p *progress) advance(at wire.Place, held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut == nil {
		return
	}
	p.at, p.held = at, held
	p.waiters = slices.DeleteFunc(p.waiters, func(w waiter) bool {
		if at.Before(w.head) {
			return false
		}
		w.done <- nil
		return true
	})
	p.passSamples()
}

func (p *progress) passSamples() {
	for p.cut != nil && !p.held && len(p.pending) > 0 && !p.at.Before(p.pending[0].head) && p.pending[0].inspection <= p.done {
		p.passed, p.caughtUp = p.pending[0].ticket, p.pending[0].at
		p.pending = p.pending[1:]
	}
}

// awaitInspection holds later samples back until the next inspection has ended. If the stream itself has met the cause,
// the pending samples may include it, and are held back too. One that is held already is not held for longer.
func (p *progress) awaitInspection(pendingToo bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted++
	for i := range p.pending {
		if pendingToo && p.pending[i].inspection <= p.done {
			p.pending[i].inspection = p.wanted
		}
	}
}

func (p *progress) inspectionsWanted() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.wanted
}

func (p *progress) inspected(request uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = request
	p.passSamples()
}

// noteServer is requireServer for a caller that does not hold the lock.
func (p *progress) noteServer(id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requireServer(id)
}

// place is where the stream stands, for a later call of record.
func (p *progress) place() wire.Place {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.at
}

// record gives a head its ticket. The stream stood at before when the head was asked for.
func (p *progress) record(head, before wire.Place, askedAt time.Time) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.requireServer(head.Server); errors.Is(err, errOtherServer) {
		return 0, err
	}
	if p.cut != nil && before.Server == head.Server && head.Before(before) && head.Before(p.at) {
		p.cut(errHeadFell)
		return 0, errHeadFell
	}
	// A ticket repeats only if it still stands for all that is owed, which a definition being read would add to.
	if head == p.newest.head && p.newest.inspection == p.wanted && (len(p.pending) > 0 || p.cut != nil && !p.held) {
		if len(p.pending) == 0 {
			p.caughtUp = askedAt
		}
		return p.newest.ticket, nil
	}
	p.newest = sample{p.newest.ticket + 1, head, askedAt, p.wanted}
	if len(p.pending) == maxSamples { // a dropped ticket passes with the next, which is late and never early
		for i := range maxSamples / 2 {
			p.pending[i] = p.pending[2*i]
		}
		p.pending = p.pending[:maxSamples/2]
	}
	p.pending = append(p.pending, p.newest)
	p.passSamples()
	return p.newest.ticket, nil
}

// requireServer drops the stream when another connection has reached another server, so that all start afresh.
func (p *progress) requireServer(id string) error {
	switch {
	case p.cut == nil:
		return errStreamDown
	case id != p.at.Server:
		p.cut(errOtherServer)
		return errOtherServer
	}
	return nil
}

// await returns once the stream has appended all that precedes a head.
func (p *progress) await(ctx context.Context, head wire.Place) error {
	done := make(chan error, 1)
	p.mu.Lock()
	if err := p.requireServer(head.Server); err != nil || !p.at.Before(head) {
		p.mu.Unlock()
		return err
	}
	p.waiters = append(p.waiters, waiter{head, done})
	p.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// owedSince is a time at or before the commit of whatever the stream meets next.
func (p *progress) owedSince() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.caughtUp.IsZero() {
		return time.Now()
	}
	return p.caughtUp
}
