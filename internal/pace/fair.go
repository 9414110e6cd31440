package pace

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// slowUse is how long a client may hold a slot before it counts as slow.
	slowUse = 500 * time.Millisecond
	// quickUses is how many quick uses in a row show that a slow client is quick again.
	quickUses = 2
	// loanRatio is how many times longer than its own last use a slow client waits for the others. See NewLendingSlots.
	loanRatio = 5
)

// A Client is one piece of work that uses FairSlots, on any number of goroutines. The zero value is ready.
type Client struct {
	// standing is negative for a slow client, positive for a quick one, and 0 while that is not known.
	standing atomic.Int64
	servedAt atomic.Uint64 // the number of its last turn
	lastUse  atomic.Int64  // how long it last held a slot, as a time.Duration
}

func (c *Client) isSlow() bool { return c != nil && c.standing.Load() < 0 }

// Excuse ends a client's standing as slow. The caller has taken the slow part of its work away from it.
func (c *Client) Excuse() {
	if c.isSlow() {
		c.standing.Store(0)
	}
}

type clientKey struct{}

// WithClient gives a context whose work counts as this client's. A nil client is the process's own small queries.
func WithClient(ctx context.Context, c *Client) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

// ClientOf gives the client that WithClient has put into the context, or nil.
func ClientOf(ctx context.Context) *Client {
	c, _ := ctx.Value(clientKey{}).(*Client)
	return c
}

// FairSlots bound how many goroutines do something at once, and share the slots among clients.
//
// A free slot goes to the waiting client that was served longest ago, however many goroutines each has waiting. A slot
// cannot be taken back, so taking turns is not enough: slow clients together also leave one slot to the others, and a new
// client does not take the last slot while it has another.
type FairSlots struct {
	size  int
	lends bool

	mu      sync.Mutex
	held    []*Slot
	waiting []*Slot
	turns   uint64
	// nextLoan is when the last slot may be lent again.
	nextLoan time.Time
}

// NewFairSlots makes that many slots.
func NewFairSlots(size int) *FairSlots { return &FairSlots{size: size} }

// NewLendingSlots makes FairSlots for uses that may hang, which would leave the other slow clients without a turn. A slow
// client borrows the last slot once all the others have been held for five times as long as its own last use. The slot is
// then left to the quick clients for five times as long as the loan has lasted.
func NewLendingSlots(size int) *FairSlots { return &FairSlots{size: size, lends: true} }

// Size is the number of slots.
func (f *FairSlots) Size() int { return f.size }

// A Slot is one goroutine's handle, through which it holds at most one of the slots at a time.
type Slot struct {
	slots   *FairSlots
	client  *Client
	granted chan struct{}
	since   time.Time
	// standing is what its client had when it was granted.
	standing int64
	borrowed bool
}

// For makes a handle for a client, which may be nil.
func (f *FairSlots) For(client *Client) *Slot {
	return &Slot{slots: f, client: client, granted: make(chan struct{}, 1)}
}

// Take waits for a slot, unless the handle holds one already.
func (s *Slot) Take(ctx context.Context) error {
	f := s.slots
	f.mu.Lock()
	if slices.Contains(f.held, s) {
		f.mu.Unlock()
		return nil
	}
	f.waiting = append(f.waiting, s)
	f.grant()
	f.mu.Unlock()
	if s.await(ctx) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !remove(&f.waiting, s) { // it was granted meanwhile
		<-s.granted
		remove(&f.held, s)
		f.grant()
	}
	return ctx.Err()
}

// await reports whether the slot was granted before the context ended.
func (s *Slot) await(ctx context.Context) bool {
	f := s.slots
	for {
		var again <-chan time.Time
		if f.lends && len(s.granted) == 0 { // a loan becomes due while nothing is released
			again = time.After(slowUse)
		}
		select {
		case <-s.granted:
			return true
		case <-ctx.Done():
			return false
		case <-again:
			f.mu.Lock()
			f.grant()
			f.mu.Unlock()
		}
	}
}

// Force takes a slot at once, even if none is free. Others then wait until the excess has been released too.
func (s *Slot) Force() {
	f := s.slots
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.held, s) {
		f.hold(s)
	}
}

// Release frees the slot, if the handle holds one. Any goroutine may call it.
func (s *Slot) Release() {
	f := s.slots
	f.mu.Lock()
	defer f.mu.Unlock()
	if !remove(&f.held, s) {
		return
	}
	took := time.Since(s.since)
	if s.client != nil {
		s.client.lastUse.Store(int64(took))
	}
	if s.borrowed {
		f.nextLoan = time.Now().Add(loanRatio * took)
	}
	switch {
	case s.client == nil:
	case took <= slowUse:
		s.client.standing.Add(1)
	case s.standing > 0: // a pause of the server or of this process makes a quick client look slow once
		s.client.standing.Store(0)
	default:
		s.client.standing.Store(-quickUses)
	}
	f.grant()
}

// grant hands out the free slots. The caller holds the lock.
func (f *FairSlots) grant() {
	for len(f.held) < f.size {
		next := f.next()
		if next == nil {
			return
		}
		remove(&f.waiting, next)
		borrowed := next.client.isSlow() && f.isLastSlotKept()
		f.hold(next)
		next.borrowed = borrowed
		next.granted <- struct{}{}
	}
}

func (f *FairSlots) hold(s *Slot) {
	f.turns++
	f.held, s.since, s.borrowed = append(f.held, s), time.Now(), false
	if s.client != nil {
		s.standing = s.client.standing.Load()
		s.client.servedAt.Store(f.turns)
	}
}

// next chooses among the waiters, and gives nil if none may have a slot now.
func (f *FairSlots) next() (chosen *Slot) {
	kept := f.isLastSlotKept()
	for _, s := range f.waiting {
		switch {
		case s.client == nil:
			return s
		case s.client.isSlow() && kept && !f.mayBorrow(s.client):
		case s.client.standing.Load() == 0 && len(f.held) == f.size-1 && f.holds(s.client):
		case chosen == nil || s.client.servedAt.Load() < chosen.client.servedAt.Load():
			chosen = s
		}
	}
	return chosen
}

// isLastSlotKept reports whether slow uses hold all the slots that they may.
func (f *FairSlots) isLastSlotKept() bool {
	slow := 0
	for _, s := range f.held {
		if s.standing < 0 || time.Since(s.since) > slowUse {
			slow++
		}
	}
	return slow > 0 && slow >= f.size-1
}

func (f *FairSlots) mayBorrow(client *Client) bool {
	patience := max(loanRatio*time.Duration(client.lastUse.Load()), slowUse)
	mayEndSoon := func(s *Slot) bool { return s.client == client || time.Since(s.since) < patience }
	return f.lends && !time.Now().Before(f.nextLoan) && !slices.ContainsFunc(f.held, mayEndSoon)
}

func (f *FairSlots) holds(client *Client) bool {
	return slices.ContainsFunc(f.held, func(s *Slot) bool { return s.client == client })
}

func remove(list *[]*Slot, s *Slot) bool {
	at := slices.Index(*list, s)
	if at >= 0 {
		*list = slices.Delete(*list, at, at+1)
	}
	return at >= 0
}
