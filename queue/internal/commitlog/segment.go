package commitlog

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"tailrace/internal/disk"
)

const segmentSuffix = ".log"

// FileName names a file by the position at which its segment starts.
func FileName(start int64, suffix string) string { return fmt.Sprintf("%020d%s", start, suffix) }

// ParseName undoes FileName.
func ParseName(name, suffix string) (start int64, ok bool) {
	start, err := strconv.ParseInt(strings.TrimSuffix(name, suffix), 10, 64)
	return start, err == nil && start >= 0 && name == FileName(start, suffix)
}

// A Segment is one mapped file of the log. It stays mapped until its last reference is released, even once deleted.
type Segment struct {
	Start int64

	dir       *disk.Dir
	data      []byte
	file      disk.File    // open until the segment is sealed and flushed
	named     bool         // its name has been synced
	end       atomic.Int64 // zero until sealed
	refs      atomic.Int32
	companion []byte

	fetching               sync.Mutex
	fetchedFrom, fetchedTo int // the last stretch that Prefetch brought in
}

func newSegment(dir *disk.Dir, start int64, data []byte, file disk.File) *Segment {
	s := &Segment{Start: start, dir: dir, data: data, file: file}
	s.refs.Store(1)
	return s
}

// Name is the name of the segment's file.
func (s *Segment) Name() string { return FileName(s.Start, segmentSuffix) }

// End returns the position after the segment's last frame, once it is sealed.
func (s *Segment) End() (end int64, sealed bool) {
	end = s.end.Load()
	return end, end != 0
}

// Bytes returns the segment from its start up to a committed position, or to its end if that comes first.
func (s *Segment) Bytes(upTo int64) []byte {
	if end, sealed := s.End(); sealed {
		upTo = min(upTo, end)
	}
	return s.data[:upTo-s.Start]
}

// Attach ties another mapping, the segment's index, to the segment's lifetime. The caller holds a reference.
func (s *Segment) Attach(mapped []byte) { s.companion = mapped }

// Forget takes the segment's pages out of the process's resident memory. They come back when they are read.
func (s *Segment) Forget() {
	s.fetching.Lock()
	s.fetchedFrom, s.fetchedTo = 0, 0
	s.fetching.Unlock()
	s.dir.Forget(s.data)
}

// Prefetch brings in the pages of a part of the segment that is about to be read. A topic's queues lie among each
// other, so their readers ask for much the same part, and only the first has to wait for it.
func (s *Segment) Prefetch(from, to int) {
	s.fetching.Lock()
	if from < s.fetchedFrom || from > s.fetchedTo {
		s.fetchedFrom, s.fetchedTo = from, from
	}
	from, s.fetchedTo = s.fetchedTo, max(s.fetchedTo, to)
	s.fetching.Unlock()
	if from < to {
		s.dir.Populate(s.data, from, to, false)
	}
}

// Retain adds a reference. The caller must know that another one is still held.
func (s *Segment) Retain() { s.refs.Add(1) }

// Release drops a reference.
func (s *Segment) Release() {
	if s.refs.Add(-1) > 0 {
		return
	}
	s.dir.Unmap(s.data)
	if s.companion != nil {
		s.dir.Unmap(s.companion)
	}
}
