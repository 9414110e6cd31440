package wire

import (
	"context"
	"slices"
	"sync"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

// staleAfter is shorter than the idle timeouts of servers and proxies, whose cuts would each fail a query.
const staleAfter = 10 * time.Second

// A Pool lends at most a fixed number of connections, and dials them as they are needed. It shares them fairly among the
// callers' pace.Client values.
type Pool struct {
	dial  func(context.Context) (*Conn, error)
	slots *pace.FairSlots

	mu         sync.Mutex
	idle       []idleConn
	generation int
	// retiring closes idle connections before the server counts them as aborted. It is set while there are any.
	retiring *time.Timer
}

type idleConn struct {
	*Conn
	since time.Time
}

// NewPool makes a pool of size connections.
func NewPool(size int, dial func(context.Context) (*Conn, error)) *Pool {
	return &Pool{dial: dial, slots: pace.NewFairSlots(size)}
}

// Size is the most connections that the pool opens.
func (p *Pool) Size() int { return p.slots.Size() }

// With lends a connection for one call.
func (p *Pool) With(ctx context.Context, use func(*Conn) error) error {
	defer cause.Await(ctx, cause.MySQL)()
	return cause.From(cause.MySQL, p.lend(ctx, use))
}

func (p *Pool) lend(ctx context.Context, use func(*Conn) error) error {
	slot := p.slots.For(pace.ClientOf(ctx))
	if err := slot.Take(ctx); err != nil {
		return err
	}
	defer slot.Release()
	conn, generation := p.takeIdle()
	if conn == nil {
		var err error
		if conn, err = p.dial(ctx); err != nil {
			return err
		}
	}
	err := use(conn)
	// A session keeps the limits that the server had when it began, and the operator may raise them by the next attempt.
	if IsExhausted(err) || !p.keep(conn, generation) {
		conn.Quit()
	}
	return err
}

// keep adds a connection to the idle ones, unless it is broken or was lent before a call of Drop.
func (p *Pool) keep(conn *Conn, generation int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn.broken || generation != p.generation {
		return false
	}
	p.idle = append(p.idle, idleConn{conn, time.Now()})
	if p.retiring == nil {
		p.retiring = time.AfterFunc(staleAfter, p.closeStale)
	}
	return true
}

// closeStale closes the connections that have been idle for too long, and sets the timer for the others.
func (p *Pool) closeStale() {
	var stale []idleConn
	p.mu.Lock()
	for len(p.idle) > 0 && time.Since(p.idle[0].since) >= staleAfter {
		stale = append(stale, p.idle[0])
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if len(p.idle) > 0 {
		p.retiring.Reset(staleAfter - time.Since(p.idle[0].since))
	} else {
		p.stopTimer()
	}
	p.mu.Unlock()
	quitAll(stale)
}

func (p *Pool) stopTimer() {
	if p.retiring != nil {
		p.retiring.Stop()
		p.retiring = nil
	}
}

// takeIdle returns the connection that was used last, or nil if there is none or it is stale.
func (p *Pool) takeIdle() (*Conn, int) {
	p.closeStale() // after a freeze, the timer may not have run yet
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil, p.generation
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last.Conn, p.generation
}

// Drop closes the idle connections now and the lent ones on their return. The pool stays usable.
func (p *Pool) Drop() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.generation++
	p.stopTimer()
	p.mu.Unlock()
	quitAll(idle)
}

// quitAll writes to the network, so it is called without the pool's lock.
func quitAll(conns []idleConn) {
	for _, conn := range conns {
		conn.Quit()
	}
}
