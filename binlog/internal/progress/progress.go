// Package progress tracks how far the stream has come, for those who wait for it and for the lag monitor.
//
// A head is the position at which the binlog ended at some moment. A sample is a head with an id, and it passes when
// all that precedes the head has been appended.
package progress

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
)

// maxSamples bounds the heads that a stalled stream remembers.
const maxSamples = 4096

var (
	ErrStreamDown  = errors.New("the binlog stream is not connected")
	ErrOtherServer = errors.New("another server now answers at MySQL's address")
	// ErrUnloggedGTIDs ends the stream's connection when the server has executed transactions that the binlog lacks.
	ErrUnloggedGTIDs = errors.New("MySQL has executed transactions that are not in its binlog, as after SET gtid_purged")
	errBinlogShrank  = errors.New("MySQL's binlog has become shorter")
)

// A Tracker has a lock of its own, because the append lock may be held for as long as the log is full. The zero
// Tracker is that of a stream which has never connected.
type Tracker struct {
	changes atomic.Uint64

	mu            sync.Mutex
	disconnect    context.CancelCauseFunc // ends the stream's connection; nil while there is none
	at            wire.Position           // all before it is appended
	schemaPending bool                    // except for rows that wait for their table's definition
	gtids         string                  // of all transactions that the stream has received; empty unless it follows MySQL by GTID
	problem       string
	waiters       []waiter

	newest   sample
	pending  []sample
	passed   uint64
	caughtUp time.Time // when the last head that the stream has passed was sampled

	// wanted numbers the requests for an inspection of the tables, and done is the last one that has been met.
	wanted, done uint64
}

type sample struct {
	id   uint64
	head wire.Position
	at   time.Time
	// executed is the server's gtid_executed. The stream must have received all of it when it reaches the head.
	executed string
	// inspection is the request that must have been met before the sample passes.
	inspection uint64
}

type waiter struct {
	head wire.Position
	done chan error
}

// Restore sets the time up to which the stream had caught up before a restart.
func (p *Tracker) Restore(caughtUp time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.caughtUp = caughtUp
}

// Connected notes a new connection of the stream. If it does not continue the last one, the pending samples' heads
// would never be reached, so the present head replaces them.
func (p *Tracker) Connected(disconnect context.CancelCauseFunc, head wire.Position, continues bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.disconnect, p.problem, p.at, p.gtids = disconnect, "", wire.Position{Server: head.Server}, ""
	for i := range p.pending {
		if !continues || p.pending[i].head.Server != head.Server {
			p.pending[i].head, p.pending[i].executed, p.newest.head = head, "", wire.Position{}
		}
	}
}

// Disconnected notes why the stream is down, and fails all calls of Await.
func (p *Tracker) Disconnected(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.disconnect, p.problem = nil, reason.Error()
	for _, w := range p.waiters {
		w.done <- ErrStreamDown
	}
	p.waiters = nil
}

// Advance notes that the stream has appended all that precedes a position. While a schema is pending, some of those
// rows are still held back, so no sample passes.
func (p *Tracker) Advance(at wire.Position, schemaPending bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.disconnect == nil {
		return
	}
	p.at, p.schemaPending = at, schemaPending
	p.waiters = slices.DeleteFunc(p.waiters, func(w waiter) bool {
		if at.Before(w.head) {
			return false
		}
		w.done <- nil
		return true
	})
	p.passSamples()
}

// NoteGTIDs is told the transactions that the stream has received, before each call of Advance.
func (p *Tracker) NoteGTIDs(received string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gtids = received
}

// CountChanges adds to the number of records that have been appended.
func (p *Tracker) CountChanges(records int) { p.changes.Add(uint64(records)) }

func (p *Tracker) passSamples() {
	for p.disconnect != nil && !p.schemaPending && len(p.pending) > 0 && !p.at.Before(p.pending[0].head) && p.pending[0].inspection <= p.done {
		if lacksGTIDs(p.gtids, p.pending[0].executed) {
			p.disconnect(ErrUnloggedGTIDs)
			return
		}
		p.passed, p.caughtUp = p.pending[0].id, p.pending[0].at
		p.pending = p.pending[1:]
	}
}

// lacksGTIDs reports whether both sets are known, and the server has executed a transaction that was not received.
func lacksGTIDs(received, executed string) bool {
	if received == "" || received == executed {
		return false
	}
	receivedSet, receivedErr := mysql.ParseMysqlGTIDSet(received)
	executedSet, executedErr := mysql.ParseMysqlGTIDSet(executed)
	return receivedErr == nil && executedErr == nil && !receivedSet.Contain(executedSet)
}

// RequireInspection holds later samples back until the next inspection has ended. If the stream itself has met the
// cause, the pending samples may include it, so pendingToo holds those back as well. A sample that already waits for an
// inspection does not wait for a later one, or a busy table could keep it from ever passing.
func (p *Tracker) RequireInspection(pendingToo bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted++
	for i := range p.pending {
		if pendingToo && p.pending[i].inspection <= p.done {
			p.pending[i].inspection = p.wanted
		}
	}
}

// InspectionsWanted returns the number of the newest request for an inspection.
func (p *Tracker) InspectionsWanted() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.wanted
}

// Inspected notes that all requests up to this number have been met.
func (p *Tracker) Inspected(request uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = request
	p.passSamples()
}

// CheckServer fails unless the stream is connected to the server with this id. If it is connected to another one, it
// is disconnected.
func (p *Tracker) CheckServer(id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requireServer(id)
}

// Position returns where the stream stands, for a later call of RecordSample.
func (p *Tracker) Position() wire.Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.at
}

// RecordSample gives a head its sample id. The stream stood at before when the head was asked for.
func (p *Tracker) RecordSample(head wire.Head, before wire.Position, askedAt time.Time) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.requireServer(head.Server); errors.Is(err, ErrOtherServer) {
		return 0, err
	}
	if p.disconnect != nil && before.Server == head.Server && head.Before(before) && head.Before(p.at) {
		p.disconnect(errBinlogShrank)
		return 0, errBinlogShrank
	}
	// An id may repeat only if nothing new has to be waited for. A pending schema or inspection is something new.
	sameHead := head.Position == p.newest.head && head.Executed == p.newest.executed
	if sameHead && p.newest.inspection == p.wanted && (len(p.pending) > 0 || p.disconnect != nil && !p.schemaPending) {
		if len(p.pending) == 0 {
			p.caughtUp = askedAt
		}
		return p.newest.id, nil
	}
	p.newest = sample{id: p.newest.id + 1, head: head.Position, at: askedAt, executed: head.Executed, inspection: p.wanted}
	if len(p.pending) == maxSamples { // a dropped sample passes with the next, which is late and never early
		for i := range maxSamples / 2 {
			p.pending[i] = p.pending[2*i]
		}
		p.pending = p.pending[:maxSamples/2]
	}
	p.pending = append(p.pending, p.newest)
	p.passSamples()
	return p.newest.id, nil
}

// requireServer drops the stream when another connection has reached another server, so that all start afresh.
func (p *Tracker) requireServer(id string) error {
	switch {
	case p.disconnect == nil:
		return ErrStreamDown
	case id != p.at.Server:
		p.disconnect(ErrOtherServer)
		return ErrOtherServer
	}
	return nil
}

// Await returns once the stream has appended all that precedes a head.
func (p *Tracker) Await(ctx context.Context, head wire.Position) error {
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

// CaughtUpAt returns a time at or before the commit of whatever the stream meets next.
func (p *Tracker) CaughtUpAt() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.caughtUp.IsZero() {
		return time.Now()
	}
	return p.caughtUp
}

// Status is the state of a Tracker at one moment.
type Status struct {
	Passed   uint64 // the id of the newest sample that has passed
	Problem  string // why the stream is down
	Changes  uint64
	At, Head wire.Position
	CaughtUp time.Time // zero if no sample has ever passed
}

// Status returns at once.
func (p *Tracker) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Status{Passed: p.passed, Problem: p.problem, Changes: p.changes.Load(), At: p.at, Head: p.newest.head, CaughtUp: p.caughtUp}
}
