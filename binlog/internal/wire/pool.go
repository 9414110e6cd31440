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

// A Pool lends at most a fixed number of connections, and dials them as they are needed.
type Pool struct {
	dial  func(context.Context) (*Conn, error)
	slots pace.Slots

	mu         sync.Mutex
	idle       []idleConn
	generation int
	retiring   *time.Timer // closes idle connections before the server counts them as aborted
}

type idleConn struct {
	*Conn
	since time.Time
}

// NewPool makes a pool of size connections.
func NewPool(size int, dial func(context.Context) (*Conn, error)) *Pool {
	return &Pool{dial: dial, slots: make(pace.Slots, size)}
}

// Size is the most connections that the pool opens.
func (p *Pool) Size() int { return cap(p.slots) }

// With lends a connection for one call.
func (p *Pool) With(ctx context.Context, use func(*Conn) error) error {
	defer cause.Await(ctx, cause.MySQL)()
	return cause.From(cause.MySQL, p.lend(ctx, use))
}

func (p *Pool) lend(ctx context.Context, use func(*Conn) error) error {
	if err := p.slots.Take(ctx); err != nil {
		return err
	}
	defer p.slots.Release()
	conn, generation := p.takeIdle()
	if conn == nil {
		var err error
		if conn, err = p.dial(ctx); err != nil {
			return err
		}
	}
	err := use(conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn.broken || generation != p.generation {
		conn.Quit()
	} else {
		p.idle = append(p.idle, idleConn{conn, time.Now()})
		p.retire()
	}
	return err
}

// retire closes the stale connections, and comes back for the others.
func (p *Pool) retire() {
	for len(p.idle) > 0 && time.Since(p.idle[0].since) >= staleAfter {
		p.idle[0].Quit()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if len(p.idle) > 0 && p.retiring == nil {
		p.retiring = time.AfterFunc(staleAfter-time.Since(p.idle[0].since), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.retiring = nil
			p.retire()
		})
	}
}

func (p *Pool) takeIdle() (*Conn, int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retire(); len(p.idle) == 0 {
		return nil, p.generation
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last.Conn, p.generation
}

// Drop closes the idle connections now and the lent ones on their return. The pool stays usable.
func (p *Pool) Drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		conn.Quit()
	}
	if p.retiring != nil && p.retiring.Stop() {
		p.retiring = nil
	}
	p.idle = nil
	p.generation++
}
