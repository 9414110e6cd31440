package commitlog

import (
	"fmt"
	"slices"
)

// populateBytes is the size from which a frame's pages are faulted in together.
const populateBytes = 32 << 10

// A span is a stretch of one segment that is written and not yet committed.
type span struct {
	segment    *Segment
	start, end int64
	buffer     []byte // holds the bytes from start on; nil if they went straight into the mapping
}

func (l *Log) buffered(size int) bool {
	return l.options.TransientPool && size <= l.options.BufferBytes
}

// extensible returns the newest span if a frame of this size can join it.
func (l *Log) extensible(size int) *span {
	if len(l.pending) == 0 {
		return nil
	}
	last := l.pending[len(l.pending)-1]
	if last.segment != l.active || (last.buffer != nil) != l.buffered(size) {
		return nil
	}
	if last.buffer != nil && int(last.end-last.start)+size > len(last.buffer) {
		return nil
	}
	return last
}

// Ready reports whether the buffers can take a frame now, in the active segment or after a Roll. If they can, they
// still can at the caller's next Write.
func (l *Log) Ready(size int, afterRoll bool) bool {
	if !l.buffered(size) {
		return l.Wrote()-l.Committed() < int64(poolBuffers*l.options.BufferBytes)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pool.free) > 0 || !afterRoll && l.extensible(size) != nil
}

// Write adds a frame, which fill puts in place. It needs Room and Ready. A frame that is larger than a buffer goes
// straight into the mapping, as all do with the pool off.
func (l *Log) Write(size int, fill func(frame []byte)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := l.Wrote()
	end := start + int64(size)
	inMapping := l.active.data[start-l.active.Start : end-l.active.Start]
	if at := int(start - l.active.Start); !l.buffered(size) && size >= populateBytes {
		l.dir.Populate(l.active.data, at, at+size, true)
	}
	if !l.buffered(size) && len(l.pending) == 0 && !l.paused {
		fill(inMapping)
		l.wrote.Store(end)
		l.setCommitted(end)
		return
	}
	last := l.extensible(size)
	if last == nil {
		last = &span{segment: l.active, start: start}
		if l.buffered(size) {
			last.buffer = l.pool.borrow()
		}
		l.pending = append(l.pending, last)
	}
	if last.buffer != nil {
		fill(last.buffer[start-last.start : end-last.start])
	} else {
		fill(inMapping)
	}
	last.end = end
	l.wrote.Store(end)
	l.toCommit.Ring()
}

// Pause holds the committed position where it is, or lets it go on.
func (l *Log) Pause(paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paused = paused
	l.toCommit.Ring()
}

// commitRealTimeService moves the pool's buffers into the file. Each append wakes it and it has no interval or least
// size, so light traffic is visible at once, and heavy traffic gathers while the last write is under way.
func (l *Log) commitRealTimeService() {
	for {
		select {
		case <-l.stop:
			return
		case <-l.toCommit:
		}
		if err := l.commit(); err != nil {
			_ = l.fault.Set(err)
			return
		}
	}
}

func (l *Log) commit() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) > 0 && !l.paused {
		oldest := l.pending[0]
		from, to := l.Committed(), oldest.end
		if oldest.buffer != nil {
			l.mu.Unlock()
			_, err := oldest.segment.file.WriteAt(oldest.buffer[from-oldest.start:to-oldest.start], from-oldest.segment.Start)
			l.mu.Lock()
			if err != nil {
				return fmt.Errorf("write the commit log: %w", err)
			}
		}
		if to == oldest.end {
			l.pending = slices.Delete(l.pending, 0, 1)
			if oldest.buffer != nil {
				l.pool.giveBack(oldest.buffer)
			}
		}
		l.setCommitted(to)
	}
	return nil
}

func (l *Log) setCommitted(position int64) {
	l.committed.Store(position)
	l.dirty.Ring()
	if !l.options.SyncFlush {
		l.Readable.Ring()
	}
	l.Moved.Fire()
}
