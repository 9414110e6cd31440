package disk

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	reserveName = "reserve"
	draftSuffix = ".draft"
	// borrowSlack covers the file system's own blocks for a new file.
	borrowSlack = 32 << 10
)

// A Dir counts the bytes of its files. It keeps a reserve file that it shrinks when the disk is full, so that the
// writes which let consumers go on and space be freed still succeed.
type Dir struct {
	FS
	used atomic.Int64

	mu    sync.Mutex
	sizes map[string]int64

	reserveMu    sync.Mutex
	reserveBytes int64
}

// NewDir takes stock of a directory and removes the drafts that a crash left.
func NewDir(files FS, reserveBytes int64) (*Dir, error) {
	sizes, err := files.List()
	if err != nil {
		return nil, err
	}
	d := &Dir{FS: files, sizes: map[string]int64{}, reserveBytes: reserveBytes}
	for name, size := range sizes {
		d.record(name, size)
		if strings.HasSuffix(name, draftSuffix) {
			if err := d.Remove(name); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

// Used is the sum of the files' sizes.
func (d *Dir) Used() int64 { return d.used.Load() }

// Sizes lists the files.
func (d *Dir) Sizes() map[string]int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.sizes)
}

// Size returns a file's size, and whether it exists.
func (d *Dir) Size(name string) (int64, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	size, found := d.sizes[name]
	return size, found
}

func (d *Dir) record(name string, size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.used.Add(size - d.sizes[name])
	d.sizes[name] = size
}

func (d *Dir) strike(name string) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	size := d.sizes[name]
	d.used.Add(-size)
	delete(d.sizes, name)
	return size
}

// Remove deletes a file. A missing one is no error.
func (d *Dir) Remove(name string) error {
	if err := d.FS.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.strike(name)
	return nil
}

// Rename moves a file over any other of that name.
func (d *Dir) Rename(from, to string) error {
	if err := d.FS.Rename(from, to); err != nil {
		return err
	}
	d.record(to, d.strike(from))
	return nil
}

// Truncate shortens an open file.
func (d *Dir) Truncate(file File, name string, size int64) error {
	if err := file.Truncate(size); err != nil {
		return err
	}
	d.record(name, size)
	return nil
}

// Create makes a file of zeros with all its blocks reserved, or leaves nothing behind.
func (d *Dir) Create(name string, size int64) (File, error) {
	if err := d.Remove(name); err != nil {
		return nil, err
	}
	file, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	if err := file.Allocate(size); err != nil {
		return nil, errors.Join(err, file.Close(), d.Remove(name))
	}
	d.record(name, size)
	return file, nil
}

// CreateUrgently is Create that draws on the reserve when the disk is full.
func (d *Dir) CreateUrgently(name string, size int64) (File, error) {
	file, err := d.Create(name, size)
	if !IsFull(err) {
		return file, err
	}
	d.reserveMu.Lock()
	defer d.reserveMu.Unlock()
	left, _ := d.Size(reserveName)
	if left < size {
		return nil, err
	}
	if err := d.resizeReserve(max(0, left-size-borrowSlack)); err != nil {
		return nil, err
	}
	return d.Create(name, size)
}

// Refill restores the reserve, or as much of it as there is room for. Ordinary writes must wait until it succeeds.
func (d *Dir) Refill() error {
	d.reserveMu.Lock()
	defer d.reserveMu.Unlock()
	err := d.resizeReserve(d.reserveBytes)
	for step := d.reserveBytes / 2; IsFull(err) && step >= borrowSlack; step /= 2 {
		left, _ := d.Size(reserveName)
		_ = d.resizeReserve(min(left+step, d.reserveBytes)) // err already says that the disk is full
	}
	return err
}

func (d *Dir) resizeReserve(size int64) error {
	left, _ := d.Size(reserveName)
	if left == size {
		return nil
	}
	file, err := d.Open(reserveName)
	if err != nil {
		return err
	}
	if size > left {
		if err = file.Allocate(size); err != nil {
			size = left
		}
	}
	return errors.Join(err, d.Truncate(file, reserveName, size), file.Close())
}

// Load maps a whole file for reading. The result is nil if the file is missing or empty; otherwise Unmap it.
func (d *Dir) Load(name string) ([]byte, error) {
	size, _ := d.Size(name)
	if size == 0 {
		return nil, nil
	}
	file, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	return file.Map(size, false)
}

// Write makes a file of the given size, without syncing it, and returns it open.
func (d *Dir) Write(name string, size int64, fill func(*bufio.Writer)) (File, error) {
	return d.write(d.Create, name, size, fill)
}

func (d *Dir) write(create func(string, int64) (File, error), name string, size int64, fill func(*bufio.Writer)) (File, error) {
	file, err := create(name, size)
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), 64<<10)
	fill(out)
	if err := out.Flush(); err != nil {
		return nil, errors.Join(err, file.Close(), d.Remove(name))
	}
	return file, nil
}

// Replace is Write made atomic and durable: after a power cut the name holds the whole old or the whole new file.
// It may draw on the reserve.
func (d *Dir) Replace(name string, size int64, fill func(*bufio.Writer)) (File, error) {
	file, err := d.write(d.CreateUrgently, name+draftSuffix, size, fill)
	if err != nil {
		return nil, err
	}
	if err = file.Sync(nil); err == nil {
		err = d.Rename(name+draftSuffix, name)
	}
	if err == nil {
		err = d.SyncDir()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
