package kafka

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// A process with many consumers spaces their heartbeats by one more heartbeatEvery for each consumersPerStep of them.
	consumersPerStep = 40
	slowestHeartbeat = 2500 * time.Millisecond // under a third of the session
)

// A lease is the time during which Kafka cannot have given a member's partitions to another. Its times are counted
// from born, so they are on the monotonic clock.
type lease struct {
	born  time.Time
	until atomic.Int64

	mu       sync.Mutex
	stableAt time.Duration // no rebalance was waiting for the member then
}

func (l *lease) now() time.Duration { return time.Since(l.born) }

func (l *lease) valid() bool { return int64(l.now()) < l.until.Load() }

// renew counts from the moment of asking, before which Kafka's own session cannot have begun again. A rebalance
// removes a member that does not join in time, whatever its heartbeats.
func (l *lease) renew(asked time.Duration, rebalancing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !rebalancing {
		l.stableAt = max(l.stableAt, asked)
	}
	l.until.Store(max(l.until.Load(), int64(min(asked+session*9/10, l.stableAt+rebalanceTimeout*9/10))))
}

// A summons is a heartbeat's answer that the member has to join again.
type summons struct {
	membership
	reason error
}

// keepAlive sends heartbeats at the same moments as the process's other consumers, which saves wake-ups.
func (k *Consumer) keepAlive(life context.Context) {
	for {
		every := min(heartbeatEvery*time.Duration(1+k.cluster.consumers.Load()/consumersPerStep), slowestHeartbeat)
		if !k.lease.valid() {
			every = heartbeatEvery
		}
		if sleep(life, every-time.Duration(time.Now().UnixNano())%every) != nil {
			return
		}
		k.heartbeat(life)
	}
}

func (k *Consumer) heartbeat(ctx context.Context) {
	as, asked := k.member.current(), k.lease.now()
	if as.generation < 0 {
		return
	}
	// It waits for its answer. Otherwise heartbeats would pile up on the connection to a slow broker.
	err := k.member.heartbeat(ctx, as)
	rebalancing := errors.Is(err, kerr.RebalanceInProgress)
	if err == nil || rebalancing {
		k.lease.renew(asked, rebalancing)
		k.changed.Fire()
	}
	if rebalancing || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || IsRefusal(err) {
		select {
		case k.summoned <- summons{as, err}:
		default: // the next heartbeat gets the same answer
		}
	}
}
