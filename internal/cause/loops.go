package cause

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// loopPatience is how long a loop has to fail before that is reported. Most errors are gone at the next attempt.
const loopPatience = 2 * time.Second

// Loops keeps the error of each background loop from a failed round until one that succeeds. The zero value is ready.
type Loops struct {
	mu      sync.Mutex
	failing map[string]failingLoop // by name
}

type failingLoop struct {
	LoopFailure
	stopped func() error // nil for as long as the loop's context lasts
}

// A LoopFailure is a loop whose last round has failed.
type LoopFailure struct {
	// Name says what the loop does, as in "reading table definitions".
	Name    string
	Problem string
	// Since is when the first of its failed rounds ended.
	Since time.Time
}

type loopsKey struct{}

// Watch gives a context whose loops report to l.
func (l *Loops) Watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, loopsKey{}, l)
}

// Looped records the outcome of a round of the named loop, if the context is watched. The error must hold no row data.
// The loop is forgotten when the context ends.
func Looped(ctx context.Context, name string, err error) {
	l, watched := ctx.Value(loopsKey{}).(*Loops)
	if !watched {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		delete(l.failing, name)
		return
	}
	failure, known := l.failing[name]
	if !known || failure.stopped() != nil {
		failure.Name, failure.Since = name, time.Now()
	}
	failure.Problem, failure.stopped = Explain(err), ctx.Err
	if l.failing == nil {
		l.failing = map[string]failingLoop{}
	}
	l.failing[name] = failure
}

// Failing lists the loops that have been failing for a while, by name. It returns at once.
func (l *Loops) Failing() (failures []LoopFailure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, failure := range l.failing {
		if failure.stopped() == nil && time.Since(failure.Since) >= loopPatience {
			failures = append(failures, failure.LoopFailure)
		}
	}
	slices.SortFunc(failures, func(a, b LoopFailure) int { return cmp.Compare(a.Name, b.Name) })
	return failures
}
