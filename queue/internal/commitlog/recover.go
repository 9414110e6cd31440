package commitlog

import (
	"errors"
	"fmt"
	"slices"

	"tailrace/internal/disk"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
)

// Recover opens the log. It trusts what lies before from, which was flushed, and replays every whole batch after it.
// The first bad frame ends the log only if nothing shows that it was ever synced; otherwise it is ErrDamaged, and
// no file is changed. The recovered log is flushed and sealed, and needs Start.
func Recover(dir *disk.Dir, options Options, fault *notify.Fault, from int64, replay func(*record.Entry) error) (*Log, error) {
	l := &Log{
		options: options, dir: dir, fault: fault, stop: make(chan struct{}),
		Readable: notify.NewBell(), toCommit: notify.NewBell(), dirty: notify.NewBell(), flushNow: notify.NewBell(),
		allocator: &allocateService{dir: dir, segmentBytes: options.SegmentBytes, wanted: notify.NewBell()},
	}
	if err := l.recover(from, replay); err != nil {
		return nil, errors.Join(err, l.release())
	}
	return l, nil
}

func (l *Log) recover(from int64, replay func(*record.Entry) error) error {
	empty, err := l.mapSegments()
	if err != nil {
		return err
	}
	end, err := l.scan(from, replay)
	if err != nil {
		return err
	}
	if err := l.proveUnfinished(end); err != nil {
		return err
	}
	if err := l.cut(from, end, empty); err != nil {
		return err
	}
	if l.options.TransientPool {
		if err := l.pool.open(l.options.BufferBytes); err != nil {
			return err
		}
	}
	if l.mark, err = l.dir.CreateUrgently(markName, markBytes); err != nil {
		return err
	}
	l.wrote.Store(end)
	l.committed.Store(end)
	return l.setFlushed(end)
}

// mapSegments maps the segments in order, and returns the names of those without a byte.
func (l *Log) mapSegments() (empty []string, err error) {
	var starts []int64
	for name, size := range l.dir.Sizes() {
		if start, ok := ParseName(name, segmentSuffix); ok && size > 0 {
			starts = append(starts, start)
		} else if ok {
			empty = append(empty, name)
		}
	}
	slices.Sort(starts)
	for _, start := range starts {
		data, err := l.dir.Load(FileName(start, segmentSuffix))
		if err != nil {
			return nil, err
		}
		l.segments = append(l.segments, newSegment(l.dir, start, data, nil))
	}
	return empty, nil
}

// scan replays from a position, and returns where the whole batches end.
func (l *Log) scan(position int64, replay func(*record.Entry) error) (int64, error) {
	var entry record.Entry
	for i, segment := range l.segments {
		if segment.Start > position {
			break
		}
		limit := segment.Start + int64(len(segment.data))
		needed := position
		if i+1 < len(l.segments) {
			limit, needed = min(limit, l.segments[i+1].Start), min(needed, l.segments[i+1].Start)
		}
		if limit < needed {
			return 0, record.Damaged("the log from position %d to %d is missing after %s", limit, needed, segment.Name())
		}
		for position < limit {
			frame := segment.data[position-segment.Start : limit-segment.Start]
			header, err := record.Walk(frame, position, &entry, nil)
			if errors.Is(err, record.ErrNewerFormat) {
				return 0, err
			}
			if err != nil {
				break
			}
			if _, err := record.Walk(frame, position, &entry, replay); err != nil {
				return 0, fmt.Errorf("%w, in %s at position %d", err, segment.Name(), position)
			}
			position += int64(header.Size)
		}
	}
	return position, nil
}

func (l *Log) proveUnfinished(end int64) error {
	flushed, err := l.readMark()
	if err != nil {
		return err
	}
	for _, segment := range l.segments {
		if skip := max(0, end-segment.Start); skip < int64(len(segment.data)) {
			flushed = max(flushed, record.FlushedClaim(segment.data[skip:], segment.Start+skip))
		}
	}
	if flushed > end {
		return record.Damaged("the commit log is unreadable at position %d, although it was on disk up to %d", end, flushed)
	}
	return nil
}

// cut removes what lies after end, and syncs what was replayed: after a kill it may be only in the page cache.
func (l *Log) cut(from, end int64, doomed []string) error {
	for len(l.segments) > 0 && l.segments[len(l.segments)-1].Start >= end {
		last := l.segments[len(l.segments)-1]
		l.segments = l.segments[:len(l.segments)-1]
		doomed = append(doomed, last.Name())
		last.Release()
	}
	for _, name := range append(doomed, spareName) {
		if err := l.dir.Remove(name); err != nil {
			return err
		}
	}
	for _, segment := range slices.Backward(l.segments) {
		segment.end.Store(end)
		if size := end - segment.Start; end > from || size < int64(len(segment.data)) {
			file, err := l.dir.Open(segment.Name())
			if err != nil {
				return err
			}
			if err := errors.Join(l.dir.Truncate(file, segment.Name(), size), file.Sync(nil), file.Close()); err != nil {
				return err
			}
		}
		end = segment.Start
	}
	return l.dir.SyncDir()
}
