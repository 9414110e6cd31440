package commitlog

import (
	"errors"
	"sync"

	"tailrace/internal/disk"
	"tailrace/queue/internal/notify"
)

const spareName = "spare"

// allocateService keeps one file ready to become the next segment, so that a roll costs only a rename.
type allocateService struct {
	dir          *disk.Dir
	segmentBytes int64
	wanted       notify.Bell

	mu    sync.Mutex
	spare disk.File
}

func (a *allocateService) run(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-a.wanted:
		}
		a.mu.Lock()
		if a.spare == nil {
			a.spare, _ = a.dir.Create(spareName, a.segmentBytes) // take tries again, and reports a failure
		}
		a.mu.Unlock()
	}
}

func (a *allocateService) take(start, size int64, urgent bool) (*Segment, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	name := FileName(start, segmentSuffix)
	file, err := a.create(name, size, urgent)
	if err != nil {
		return nil, err
	}
	data, err := file.Map(size, true)
	if err != nil {
		return nil, errors.Join(err, file.Close(), a.dir.Remove(name))
	}
	if size == a.segmentBytes {
		a.wanted.Ring()
	}
	return newSegment(a.dir, start, data, file), nil
}

func (a *allocateService) create(name string, size int64, urgent bool) (disk.File, error) {
	if spare := a.spare; spare != nil && size == a.segmentBytes {
		if err := a.dir.Rename(spareName, name); err != nil {
			return nil, err
		}
		a.spare = nil
		return spare, nil
	}
	file, err := a.dir.Create(name, size)
	if !disk.IsFull(err) {
		return file, err
	}
	if err := a.discard(); err != nil {
		return nil, err
	}
	if urgent {
		return a.dir.CreateUrgently(name, size)
	}
	return a.dir.Create(name, size)
}

func (a *allocateService) discard() error {
	if a.spare == nil {
		return nil
	}
	spare := a.spare
	a.spare = nil
	return errors.Join(spare.Close(), a.dir.Remove(spareName))
}
