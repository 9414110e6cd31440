// Package ownership decides which pipeline may write an index. It does no I/O.
//
// Each index carries the Stamp of the pipeline that last took it, and that pipeline stores a copy. Comparing the two
// tells a pipeline that nothing has happened, that someone else has written the index, or that it is not its to write.
package ownership

import (
	"fmt"
	"time"

	"tailrace/internal/change"
)

// HandOverTime is how long a pipeline waits before it writes an index that it has taken by force. The previous owner
// writes only within TrustTime of having seen its own stamp, so it has stopped by then.
const (
	HandOverTime = change.HandOverTime
	TrustTime    = HandOverTime - time.Second
)

// A Source is the server and the database that an index is filled from.
type Source struct {
	Server   string `json:"server"`
	Database string `json:"database"`
	// Address is only shown to people. A server may move to another.
	Address string `json:"address"`
}

// Same reports whether both are one database on one server.
func (s Source) Same(other Source) bool {
	return s.Server == other.Server && s.Database == other.Database
}

func (s Source) String() string {
	return fmt.Sprintf("the database %q on the server %s at %s", s.Database, s.Server, s.Address)
}

// A Stamp is what an index records of its owner.
type Stamp struct {
	Source
	// Pipeline is a random name for the stored state: a data directory, or the state's topic in Kafka.
	Pipeline string `json:"pipeline"`
	// Rule is a hash of the rule that makes the documents.
	Rule string `json:"rule"`
	// Term rises with each new stamp on the index.
	Term int `json:"term"`
	// Started is when the stamping process started, and ForcedAt when an operator had it take the index over. Both are
	// Unix milliseconds.
	Started  int64 `json:"started"`
	ForcedAt int64 `json:"forced_at,omitempty"`
}

// A Claimant is a pipeline that wants to write an index.
type Claimant struct {
	// Now is the stamp that it would write, without a term.
	Now Stamp
	// Last is the stamp that it last saw as its own. It is zero if there was none.
	Last Stamp
	// HasOwned is set if this process has owned the index, and Lost if the pipeline has been refused since it last did.
	HasOwned, Lost bool
}

// A Verdict is what a claimant has to do.
type Verdict int

// The verdicts.
const (
	// Keep means that the index has the claimant's own stamp.
	Keep Verdict = iota
	// Sign means that the documents are right, and the stamp is missing or out of date.
	Sign
	// Reclaim means that the index is the claimant's, but is not as it left it. It has to be copied again.
	Reclaim
	// Refuse means that another pipeline owns the index.
	Refuse
)

// Judge decides on an index that has this stamp, or none.
func Judge(found *Stamp, c Claimant) Verdict {
	switch {
	case found == nil && c.Last.Term == 0: // a new index, or one from before stamps
		return Sign
	case found == nil || found.Term < c.Last.Term: // the engine has come back with older files
		return Reclaim
	}
	samePipeline, sameSource := found.Pipeline == c.Now.Pipeline, found.Same(c.Now.Source)
	switch {
	case samePipeline && sameSource && found.Rule == c.Now.Rule:
		return Keep
	case *found == c.Last: // a failover, or a changed rule
		return Sign
	case !sameSource && (!samePipeline || c.Lost):
		return Refuse
	case c.HasOwned && c.Last.Term > 0 && (found.ForcedAt != 0 || found.Started < c.Now.Started):
		// Two running processes both have a claim, as when a server was cloned with its id. If each took the index back
		// they would copy it for ever, so the younger one yields. A claimant that has not stored a stamp yet has nothing
		// to yield: it may only have met its predecessor's stamp again, in an engine that was restored.
		return Refuse
	}
	return Reclaim
}

// Next gives the stamp that replaces the one that was found.
func (c Claimant) Next(found *Stamp) Stamp {
	next := c.Now
	next.Term = c.Last.Term + 1
	if found != nil {
		next.Term = max(next.Term, found.Term+1)
	}
	return next
}

// HandOverLeft gives how much longer the previous owner of an index that was taken by force may still write it.
func (s Stamp) HandOverLeft(now time.Time) time.Duration {
	left := time.UnixMilli(s.ForcedAt).Add(HandOverTime).Sub(now)
	if left < 0 || left > HandOverTime { // the second only follows from a clock that was set back
		return 0
	}
	return left
}
