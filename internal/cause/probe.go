package cause

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	askEvery   = time.Second
	askAgainIn = 250 * time.Millisecond
	askTimeout = 10 * time.Second
	// longestSilence is how long a dependency may be silent before that is a problem. It outlasts a pause for garbage collection.
	longestSilence = 4 * time.Second
)

// Health is what a Probe has found. Both fields are empty until its first question has an outcome.
type Health struct {
	OK bool
	// Problem says what is wrong, with the fix if the error has one.
	Problem string
}

// A Probe keeps asking one dependency a trivial question, so that its failure shows while no work needs it, and long
// before the work's own requests time out.
type Probe struct {
	// Name is the subject of a sentence, such as "the search engine".
	Name string
	Ask  func(context.Context) error
	// Heard gives the time of the last success in ordinary work, which makes a question needless. It may be nil.
	Heard func() time.Time

	mu          sync.Mutex
	succeededAt time.Time
	// askedAt is when the first question since the last success was put, and zero if none has been.
	askedAt time.Time
	failure error
	// failedAt holds the times of the failure before the last, and of the last.
	failedAt [2]time.Time
}

// Run asks until the context ends.
func (p *Probe) Run(ctx context.Context) {
	for {
		pause := askEvery
		if time.Since(p.heardAt()) >= askEvery && p.ask(ctx) != nil {
			pause = askAgainIn
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (p *Probe) heardAt() time.Time {
	if p.Heard == nil {
		return time.Time{}
	}
	return p.Heard()
}

func (p *Probe) ask(ctx context.Context) error {
	heardAt := p.heardAt()
	p.mu.Lock()
	if p.askedAt.IsZero() || heardAt.After(p.askedAt) {
		p.askedAt = time.Now()
	}
	p.mu.Unlock()

	bounded, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err := p.Ask(bounded)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.succeededAt, p.askedAt = time.Now(), time.Time{}
	case bounded.Err() != nil: // Health words the silence
		p.failure = nil
	default:
		p.failure, p.failedAt = err, [2]time.Time{p.failedAt[1], time.Now()}
	}
	return err
}

// Health returns at once. One failure is forgiven, since an idle connection may have been closed.
func (p *Probe) Health() Health {
	goodAt := p.heardAt()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.succeededAt.After(goodAt) {
		goodAt = p.succeededAt
	}
	switch {
	case p.failure != nil && p.failedAt[0].After(goodAt):
		return Health{Problem: Explain(p.failure)}
	case p.askedAt.After(goodAt) && time.Since(p.askedAt) >= longestSilence:
		return Health{Problem: fmt.Sprintf("%s has not answered for %s", p.Name, time.Since(p.askedAt).Truncate(time.Second))}
	}
	return Health{OK: !goodAt.IsZero()}
}
