package marks

// Offsets count the records of one queue that have passed each point.
type Offsets struct {
	Appended, Dispatched, Pulled, Finished int64
	Throttled                              bool
	Owner                                  string
}

// A Lane is the offsets of each queue that one group reads.
type Lane []Offsets

// Log holds the two byte positions that tell commit from dispatch.
type Log struct{ Wrote, Committed int64 }

// A target is how far each queue must get. Marks share one while it does not change, so it is never modified.
type target []int64

func (t target) at(queue int) int64 {
	if queue >= 0 && queue < len(t) {
		return t[queue]
	}
	return 0
}

// target returns the lane's end, which is previous itself if nothing was appended since that was taken.
func (l Lane) target(previous target) (_ target, changed bool) {
	for queue := range l {
		changed = changed || l[queue].Appended != previous.at(queue)
	}
	if !changed {
		return previous, false
	}
	end := make(target, len(l))
	for queue := range l {
		end[queue] = l[queue].Appended
	}
	return end, true
}

// locate finds the first stage that has not reached the target, and how much is left there. Refresh means finished.
func (l Lane) locate(goal target, wrote int64, log Log) (_ Stage, left int64) {
	var undispatched, unpulled, unfinished int64
	for queue, end := range goal[:min(len(goal), len(l))] {
		if l[queue].Finished < end {
			undispatched += max(0, end-l[queue].Dispatched)
			unpulled += max(0, end-l[queue].Pulled)
			unfinished += end - l[queue].Finished
		}
	}
	switch {
	case undispatched > 0 && log.Committed < wrote:
		return Commit, wrote - log.Committed
	case undispatched > 0:
		return Dispatch, undispatched
	case unpulled > 0:
		return Pull, unpulled
	case unfinished > 0:
		return Index, unfinished
	}
	return Refresh, 0
}

// rewound reports whether offsets are being used again, as after a move to another broker.
func (l Lane) rewound(before Lane) bool {
	for queue := range before {
		if queue >= len(l) || l[queue].Appended < before[queue].Appended {
			return true
		}
	}
	return false
}

// A Backlog counts the records of a lane by what they wait for.
type Backlog struct {
	Undispatched, Unpulled, Unfinished int64
	Throttled                          bool
}

// Total counts every record that is not finished.
func (b Backlog) Total() int64 { return b.Undispatched + b.Unpulled + b.Unfinished }

// Backlog adds up the lane's queues.
func (l Lane) Backlog() (sum Backlog) {
	for _, queue := range l {
		pulled := max(queue.Pulled, queue.Finished)
		dispatched := max(queue.Dispatched, pulled)
		sum.Undispatched += max(0, queue.Appended-dispatched)
		sum.Unpulled += dispatched - pulled
		sum.Unfinished += pulled - queue.Finished
		sum.Throttled = sum.Throttled || queue.Throttled
	}
	return sum
}
