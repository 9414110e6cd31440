package store

import (
	"sync"
	"sync/atomic"
)

// Hold is a topic's PullRequestHoldService: it parks pulls that found nothing, and an arrival wakes each of them once.
// A pull notes Arrivals before it reads, and Park refuses if the count has moved since, so no wake-up is lost and
// nothing has to sweep.
type Hold struct {
	arrivals atomic.Uint64

	mu     sync.Mutex
	parked []*Pull
}

// A Pull is something that can be parked on one topic.
type Pull struct {
	// Wake must not block, nor call the Hold.
	Wake  func()
	place int // 1 + its index in parked, or 0
}

// Arrivals counts the times that messages of the topic were dispatched.
func (h *Hold) Arrivals() uint64 { return h.arrivals.Load() }

// Park holds a pull until the next arrival. It reports false if there has been one since seen: read again.
func (h *Hold) Park(pull *Pull, seen uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.arrivals.Load() != seen {
		return false
	}
	if pull.place == 0 {
		h.parked = append(h.parked, pull)
		pull.place = len(h.parked)
	}
	return true
}

// Unpark withdraws a pull, if it is parked.
func (h *Hold) Unpark(pull *Pull) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if pull.place == 0 {
		return
	}
	last := len(h.parked) - 1
	h.parked[pull.place-1], h.parked[last].place = h.parked[last], pull.place
	h.parked[last], h.parked, pull.place = nil, h.parked[:last], 0
}

// Arrive wakes every parked pull.
func (h *Hold) Arrive() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.arrivals.Add(1)
	for _, pull := range h.parked {
		pull.place = 0
		pull.Wake()
	}
	clear(h.parked)
	h.parked = h.parked[:0]
}
