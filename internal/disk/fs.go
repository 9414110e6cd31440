// Package disk is the broker's one way to its files: a small seam that tests replace with a simulated disk, and on top
// of it a directory that counts its bytes and keeps a reserve for when the disk is full.
package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// An FS is one flat directory. A new, renamed or removed name survives a power cut only after SyncDir.
type FS interface {
	List() (map[string]int64, error)
	Open(name string) (File, error) // creates the file if it is missing
	Rename(from, to string) error
	Remove(name string) error
	SyncDir() error
	Unmap(mapped []byte)
	// Forget hints that the pages of a mapping will not be read soon.
	Forget(mapped []byte)
	// Populate hints that a part of a mapping is about to be read, or written. One system call is cheaper than a fault
	// for each page, and Go runs other goroutines while it waits for the disk, which it cannot do in a fault.
	Populate(mapped []byte, from, to int, write bool)
}

// A File is an open file. Its mappings outlive it.
type File interface {
	io.WriterAt
	io.Closer
	// Allocate extends the file to size with real blocks, so that a store into its mapping cannot meet a full disk.
	Allocate(size int64) error
	Truncate(size int64) error
	Map(size int64, writable bool) ([]byte, error)
	// Sync makes writes durable, and stores into the given mapping, which may be nil.
	Sync(mapped []byte) error
}

// IsFull reports whether err says that the disk or the quota has no room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// ErrLocked says that another process has the directory.
var ErrLocked = errors.New("the data directory is in use")

// Lock creates the directory if need be, and takes it until the result is closed or the process ends.
func Lock(path string) (io.Closer, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		return dir, nil
	}
	_ = dir.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w: another process has locked %s; stop that one, or give this one a data_dir of its own", ErrLocked, path)
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}

// OS is a real directory, by its path.
type OS string

func (d OS) path(name string) string { return filepath.Join(string(d), name) }

// List implements FS.
func (d OS) List() (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, nil
}

// Open implements FS.
func (d OS) Open(name string) (File, error) {
	file, err := os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// Rename implements FS.
func (d OS) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

// Remove implements FS.
func (d OS) Remove(name string) error { return os.Remove(d.path(name)) }

// SyncDir implements FS.
func (d OS) SyncDir() error {
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Unmap implements FS.
func (OS) Unmap(mapped []byte) { _ = unix.Munmap(mapped) }

// Forget implements FS.
func (OS) Forget(mapped []byte) { _ = unix.Madvise(mapped, unix.MADV_DONTNEED) }

// Populate implements FS.
func (OS) Populate(mapped []byte, from, to int, write bool) {
	_ = unix.Madvise(mapped[from&^(os.Getpagesize()-1):to], populateAdvice(write))
}

type osFile struct{ *os.File }

func (f osFile) Map(size int64, writable bool) ([]byte, error) {
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	mapped, err := unix.Mmap(int(f.Fd()), 0, int(size), protection, unix.MAP_SHARED)
	return mapped, f.describe("map", err)
}

func (f osFile) Sync(mapped []byte) error { return f.describe("sync", syncData(f.File, mapped)) }

func (f osFile) Allocate(size int64) error {
	info, err := f.Stat()
	if err != nil || info.Size() >= size {
		return err
	}
	err = allocate(f.File, info.Size(), size)
	if !errors.Is(err, errors.ErrUnsupported) {
		return f.describe("allocate", err)
	}
	zeros := make([]byte, 256<<10)
	for at := info.Size(); at < size; at += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), size-at)], at); err != nil {
			return err
		}
	}
	return nil
}

func (f osFile) describe(operation string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: operation, Path: f.Name(), Err: err}
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
