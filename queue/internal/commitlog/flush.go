package commitlog

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"tailrace/queue/internal/record"
)

const (
	flushInterval = 500 * time.Millisecond

	markName  = "flushed"
	markMagic = "TRF\x01"
	markBytes = 16
)

// flushService is both of RocketMQ's flushers. As FlushRealTimeService it syncs half a second after the first commit
// that needs it. As GroupCommitService it syncs at once, and one sync releases every writer that it covers.
// A failed sync is fatal: the kernel may have dropped the pages, so a second try would succeed and prove nothing.
func (l *Log) flushService() {
	for {
		select {
		case <-l.stop:
			return
		case <-l.flushNow:
		case <-l.dirty:
			if !l.options.SyncFlush {
				select {
				case <-l.stop:
					return
				case <-l.flushNow:
				case <-time.After(flushInterval):
				}
			}
		}
		if err := l.flush(); err != nil {
			_ = l.fault.Set(err)
			return
		}
	}
}

// WaitFlushed returns once the log is on disk up to position.
func (l *Log) WaitFlushed(ctx context.Context, position int64) error {
	if !l.options.SyncFlush && l.Flushed() < position {
		if err := l.WaitCommitted(ctx, position); err != nil {
			return err
		}
		l.flushNow.Ring()
	}
	return l.Moved.Until(ctx, l.fault, func() bool { return l.Flushed() >= position })
}

// WaitClosed returns once a sealed segment is flushed and closed, so that it may be deleted.
func (l *Log) WaitClosed(ctx context.Context, segment *Segment) error {
	return l.Moved.Until(ctx, l.fault, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return segment.file == nil
	})
}

func (l *Log) flush() error {
	committed, segments := l.Committed(), l.Segments()
	open := len(segments)
	for open > 0 && segments[open-1].file != nil {
		open--
	}
	for _, segment := range segments[open:] {
		if segment.Start >= committed {
			break
		}
		if err := l.flushSegment(segment, committed); err != nil {
			return fmt.Errorf("flush the commit log: %w", err)
		}
		l.Moved.Fire()
	}
	return nil
}

func (l *Log) flushSegment(segment *Segment, upTo int64) error {
	end, sealed := segment.End()
	if sealed {
		upTo = min(upTo, end)
	}
	if upTo > l.Flushed() {
		if err := segment.file.Sync(segment.Bytes(upTo)); err != nil {
			return err
		}
		if !segment.named {
			if err := l.dir.SyncDir(); err != nil {
				return err
			}
			segment.named = true
		}
		if err := l.setFlushed(upTo); err != nil {
			return err
		}
	}
	if upTo != end {
		return nil
	}
	file := segment.file
	if err := l.dir.Truncate(file, segment.Name(), end-segment.Start); err != nil {
		return err
	}
	l.mu.Lock()
	segment.file = nil
	l.mu.Unlock()
	return file.Close()
}

// setFlushed also notes the position in the mark file. That is never synced: whatever it says was true once, and
// recovery uses it only as proof that a fault before it is damage.
func (l *Log) setFlushed(position int64) error {
	mark := binary.LittleEndian.AppendUint64([]byte(markMagic), uint64(position))
	if _, err := l.mark.WriteAt(binary.LittleEndian.AppendUint32(mark, record.Checksum(0, mark)), 0); err != nil {
		return err
	}
	l.flushed.Store(position)
	if l.options.SyncFlush {
		l.Readable.Ring()
	}
	return nil
}

func (l *Log) readMark() (int64, error) {
	mark, err := l.dir.Load(markName)
	if mark == nil {
		return 0, err
	}
	defer l.dir.Unmap(mark)
	if len(mark) != markBytes || record.Checksum(0, mark[:12]) != binary.LittleEndian.Uint32(mark[12:]) {
		return 0, nil
	}
	if mark[3] > markMagic[3] {
		return 0, record.Newer("flush mark", mark[3], markMagic[3])
	}
	return int64(binary.LittleEndian.Uint64(mark[4:])), nil
}
