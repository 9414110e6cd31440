package fakemysql

import (
	"time"

	"tailrace/integration/sim/fakemysql/internal/database"
)

// A version is the database after some number of transactions.
type version struct {
	state        database.State
	transactions int64
	visibleAt    time.Time
}

// A history is the version that SELECT sees, and the later ones that so far are only in the binlog. It needs no timer,
// since it looks at the clock whenever it is asked.
type history struct {
	visible version
	pending []version
}

func (h *history) current() version {
	for len(h.pending) > 0 && time.Until(h.pending[0].visibleAt) <= 0 {
		h.visible, h.pending = h.pending[0], h.pending[1:]
	}
	return h.visible
}

func (h *history) latest() version {
	if len(h.pending) == 0 {
		return h.visible
	}
	return h.pending[len(h.pending)-1]
}

// add holds a version back until the one before it is visible, since MySQL commits in the order of its binlog.
func (h *history) add(next version) {
	if earlier := h.latest().visibleAt; next.visibleAt.Before(earlier) {
		next.visibleAt = earlier
	}
	h.pending = append(h.pending, next)
}

func (h *history) revealAll() {
	h.visible, h.pending = h.latest(), nil
	if now := time.Now(); h.visible.visibleAt.After(now) {
		h.visible.visibleAt = now
	}
}
