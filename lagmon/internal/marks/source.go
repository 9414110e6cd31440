package marks

import (
	"slices"
	"time"
)

const maxUnread = 1024

// A Mark stands for the changes committed between two samples of the source.
type Mark struct {
	Wait
	Seq      uint64
	SampleID uint64
	// At is when the sample began.
	At time.Time
}

// absorb makes one mark of two: as old as the older and as demanding as the later, so lag can only come out higher.
func (m *Mark) absorb(later Mark) {
	m.Wait = m.Older(later.Wait)
	m.Seq, m.SampleID = later.Seq, later.SampleID
}

// Source holds the marks that the binlog reader has yet to pass.
type Source struct {
	unread []Mark
	seq    uint64
	// passed is the sample id of the last mark that Pass returned.
	passed uint64
	// horizon is the moment before which every commit is covered by a mark. It is zero until one is known.
	horizon time.Time
}

// Resume starts from a moment at which an earlier process had everything searchable.
func (s *Source) Resume(caughtUp time.Time) { s.horizon = caughtUp }

// Add records a sample that began at the given time, and returns its mark's number.
// Behind is the source's own delay as a replica, and negative when it cannot tell.
func (s *Source) Add(at time.Time, sampleID uint64, behind time.Duration) uint64 {
	s.seq++
	mark := Mark{Seq: s.seq, SampleID: sampleID, At: at}
	reach := at.Add(-max(behind, 0))
	// After a gap in the samples the changes may date from its very start.
	mark.Wait = Wait{Since: reach, MovedAt: at}.Older(s.Unsampled())
	if behind >= 0 {
		s.horizon = reach
	}

	if last := len(s.unread) - 1; last >= 0 && s.unread[last].SampleID == sampleID {
		s.unread[last].absorb(mark)
		return s.seq
	}
	s.unread = append(s.unread, mark)
	if len(s.unread) > maxUnread {
		i := closestPair(len(s.unread), func(i int) time.Time { return s.unread[i].Since })
		s.unread[i].absorb(s.unread[i+1])
		s.unread = slices.Delete(s.unread, i+1, i+2)
	}
	return s.seq
}

// Pass removes the marks up to a sample id and returns them as one, for the indexes to follow.
func (s *Source) Pass(sampleID uint64) (passed Mark, ok bool) {
	count := 0
	for ; count < len(s.unread) && s.unread[count].SampleID <= sampleID; count++ {
		if count == 0 {
			passed = s.unread[0]
		} else {
			passed.absorb(s.unread[count])
		}
	}
	s.unread = slices.Delete(s.unread, 0, count)
	s.passed = max(s.passed, passed.SampleID)
	return passed, count > 0
}

// Pending counts the marks that Pass has not returned yet.
func (s *Source) Pending() int { return len(s.unread) }

// Unread is the oldest mark that the reader has not passed.
func (s *Source) Unread() (oldest Wait) {
	for _, mark := range s.unread {
		// A sample that repeats a passed sample id holds no changes, unless it is the first and so stands for the past.
		if mark.SampleID > s.passed || s.passed == 0 {
			oldest = oldest.Older(mark.Wait)
		}
	}
	return oldest
}

// Unsampled stands for whatever was committed after the last sample, or has yet to reach a replica.
func (s *Source) Unsampled() Wait {
	if s.horizon.IsZero() {
		return Wait{Unknown: true}
	}
	return Wait{Since: s.horizon.Add(Step), MovedAt: s.horizon}
}
