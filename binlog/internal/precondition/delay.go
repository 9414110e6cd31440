package precondition

import (
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	// inFlight is the least delay of a replica, which cannot know of a transaction that is still on the network.
	inFlight = 10 * time.Millisecond
	// reconnectGrace is how long a replica that has just reconnected may take to receive anything.
	reconnectGrace = time.Second
	// maxReceipts bounds what is remembered of a replica that is far behind.
	maxReceipts = 1024
)

// Delay measures how late a replica is. Seconds_Behind_Source is not enough: it counts in whole seconds, so it is 0 for
// the first second, and it is 0 at times while parallel workers are blocked. So Delay remembers what the replica had
// received at each observation. Once it has applied that, it has all that its primary committed before that moment.
//
// The zero value is ready.
type Delay struct {
	receipts []receipt // not applied yet, the oldest first
	// caughtUp is a moment before which every transaction of the primary is applied.
	caughtUp    time.Time
	interrupted time.Time
	// unknown is set until a member of a group has applied the backlog that it was first seen with, whose age nothing tells.
	unknown bool
}

// A receipt is what a replica had received at one moment.
type receipt struct {
	at       time.Time
	channels []Channel
	group    mysql.GTIDSet // nil outside Group Replication
}

// Interrupt notes that replication is not running. What the replica has received says nothing of its primary then.
func (d *Delay) Interrupt(now time.Time) { d.interrupted = now }

// Observe takes the facts of a running replica, which were asked for at the given time, and gives its delay.
func (d *Delay) Observe(now time.Time, f *Facts) time.Duration {
	var reported time.Duration
	for _, channel := range f.Channels {
		reported = max(reported, channel.Behind)
	}
	if d.caughtUp.IsZero() { // of what came before the first observation, only the replica's own estimate tells
		d.caughtUp, d.unknown = now.Add(-reported-time.Second), f.Group != nil
	}
	latest := receipt{at: now, channels: f.Channels}
	var executed mysql.GTIDSet
	if f.Group != nil {
		// A set that cannot be parsed is nil, and leaves nothing to wait for.
		latest.group, executed = parseGTIDs(f.Group.Received), parseGTIDs(f.Head.Executed)
	}
	uncertified := f.Group != nil && f.Group.Queued > 0 // those have no GTID yet
	if now.Sub(d.interrupted) >= reconnectGrace && !uncertified {
		d.remember(latest)
	}
	applied := slices.IndexFunc(d.receipts, func(r receipt) bool { return !r.isApplied(f.Channels, executed) })
	if applied < 0 {
		applied = len(d.receipts)
	}
	if applied > 0 {
		d.caughtUp, d.unknown = d.receipts[applied-1].at, false
		d.receipts = slices.Delete(d.receipts, 0, applied)
	}
	// The replica's own estimate is the larger one when it is slow to receive.
	return max(now.Sub(d.caughtUp)+inFlight, reported)
}

// Known reports whether the last observation gave the whole delay.
func (d *Delay) Known() bool { return !d.unknown }

func parseGTIDs(text string) mysql.GTIDSet {
	set, err := mysql.ParseMysqlGTIDSet(text)
	if err != nil {
		return nil
	}
	return set
}

func (d *Delay) remember(latest receipt) {
	if len(d.receipts) == maxReceipts { // with fewer receipts the delay can only come out higher
		for i := range maxReceipts / 2 {
			d.receipts[i] = d.receipts[2*i]
		}
		d.receipts = d.receipts[:maxReceipts/2]
	}
	d.receipts = append(d.receipts, latest)
}

func (r receipt) isApplied(channels []Channel, executed mysql.GTIDSet) bool {
	if r.group != nil && executed != nil && !executed.Contain(r.group) {
		return false
	}
	for i, channel := range channels {
		// After a change of primary the old positions mean nothing, and all that is received now has to be applied.
		goal := channel.Received
		if i < len(r.channels) && r.channels[i].Received.Server == goal.Server && r.channels[i].Received.Before(goal) {
			goal = r.channels[i].Received
		}
		if channel.Applied.Before(goal) {
			return false
		}
	}
	return true
}
