package lagmon

import (
	"context"
	"errors"
	"time"
)

const (
	sampleEvery   = 200 * time.Millisecond
	sampleTimeout = 5 * time.Second
)

// A sample is the source's last answer, and why the attempt after it failed if one did.
type sample struct {
	Head
	at      time.Time
	attempt uint64
	seq     uint64
	problem string
}

// delay is how late the source itself is, and negative when it cannot tell.
func (h Head) delay() time.Duration {
	if !h.Replica {
		return 0
	}
	return h.Behind
}

func (m *Monitor) keepSampling(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		m.takeSample(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-m.sampleNow:
		}
	}
}

func (m *Monitor) takeSample(ctx context.Context) {
	bounded, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	// The answer covers what was committed before the question, however long it takes to arrive.
	began, attempt := time.Now(), m.attempts.Add(1)
	head, err := m.options.Pipeline.Sample(bounded)
	// ErrStarting says nothing about MySQL. If it were recorded, it would read as an outage once the start has ended.
	if ctx.Err() != nil || errors.Is(err, ErrStarting) {
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.sample.problem = describe(bounded, err)
		return
	}
	m.sample = sample{Head: head, at: began, attempt: attempt, seq: m.source.Add(began, head.Ticket, head.delay())}
	nudge(m.followNow)
}

// describe words the outcome of a call that had a time limit. It is empty for a success.
func describe(bounded context.Context, err error) string {
	switch {
	case err == nil:
		return ""
	case bounded.Err() != nil:
		return "timed out"
	}
	return err.Error()
}
