package precondition

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/wire"
)

func second(n int) time.Time { return time.Unix(1_000_000+int64(n), 0) }

func replicaAt(primary string, received, applied uint64) *Facts {
	return &Facts{Channels: []Channel{{
		Received: wire.Position{Server: primary, File: "binlog.1", Offset: received},
		Applied:  wire.Position{Server: primary, File: "binlog.1", Offset: applied},
	}}}
}

func TestDelayCountsFromBeforeTheOldestUnappliedReceipt(t *testing.T) {
	var delay Delay
	for i, step := range []struct {
		primary           string
		received, applied uint64
		want              time.Duration
	}{
		{"a", 100, 100, 0},
		{"a", 200, 100, 1 * time.Second}, // Seconds_Behind_Source is still 0
		{"a", 300, 100, 2 * time.Second},
		{"a", 400, 200, 2 * time.Second},
		{"b", 50, 40, 3 * time.Second}, // another primary's positions say nothing of the earlier receipts
		{"b", 50, 50, 0},
	} {
		assert.Equal(t, step.want+inFlight, delay.Observe(second(i), replicaAt(step.primary, step.received, step.applied)), "step %d", i)
	}
}

func TestDelayIsAtLeastTheReplicasOwnEstimate(t *testing.T) {
	var delay Delay
	facts := replicaAt("a", 200, 100)
	facts.Channels[0].Behind = time.Hour
	assert.Greater(t, delay.Observe(second(0), facts), time.Hour)
	facts.Channels[0].Applied.Offset = 200 // it is slow to receive
	assert.Equal(t, time.Hour, delay.Observe(second(1), facts))
}

func TestReplicaThatHasJustReconnectedIsNotCaughtUp(t *testing.T) {
	var delay Delay
	idle := replicaAt("a", 100, 100)
	delay.Observe(second(0), idle)
	delay.Interrupt(second(60))
	assert.Greater(t, delay.Observe(second(60), idle), time.Minute)
	assert.Equal(t, inFlight, delay.Observe(second(61), idle))
}

func TestLongDelayIsNeverUnderstatedAndTakesBoundedMemory(t *testing.T) {
	const late = 3 * maxReceipts
	var delay Delay
	for now := range 3 * late {
		got := delay.Observe(second(now), replicaAt("a", uint64(now), uint64(max(0, now-late))))
		if !assert.GreaterOrEqual(t, got, time.Duration(min(now, late))*time.Second) || !assert.LessOrEqual(t, len(delay.receipts), maxReceipts) {
			return
		}
	}
}

func TestDelayOfAGroupsMember(t *testing.T) {
	member := func(received, executed string, queued int) *Facts {
		const group = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:"
		return &Facts{Group: &Group{Received: group + received, Queued: queued}, Head: wire.Head{Executed: group + executed}}
	}
	var delay Delay
	assert.Equal(t, inFlight, delay.Observe(second(0), member("1-5", "1-5", 0)))
	assert.Equal(t, time.Second+inFlight, delay.Observe(second(1), member("1-5", "1-5", 1)))
	assert.Equal(t, 2*time.Second+inFlight, delay.Observe(second(2), member("1-6", "1-5", 0)))
	assert.Equal(t, inFlight, delay.Observe(second(3), member("1-6", "1-6", 0)))

	var late Delay
	late.Observe(second(0), member("1-6", "1-2", 0))
	late.Observe(second(1), member("1-7", "1-5", 0))
	assert.False(t, late.Known(), "the first backlog may be of any age")
	assert.Equal(t, 2*time.Second+inFlight, late.Observe(second(2), member("1-8", "1-6", 0)))
	assert.True(t, late.Known())
}
