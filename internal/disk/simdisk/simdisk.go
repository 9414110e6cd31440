// Package simdisk is a disk in memory for tests. It can be full, fail a sync, and show what a power cut would leave:
// all that was synced, and a random share of the sectors, sizes and names that were not.
package simdisk

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tailrace/internal/disk"
)

const (
	sectorBytes  = 512
	maxFileBytes = 16 << 20
)

// A Disk implements disk.FS.
type Disk struct {
	mu       sync.Mutex
	names    map[string]*inode
	synced   map[string]*inode
	unsynced []func(names map[string]*inode) // changes of names since SyncDir
	inodes   []*inode
	capacity int
	syncErr  error
	mappings int
	random   *rand.Rand
	onCut    func(*Disk)
}

// An inode's bytes lie outside Go's heap, like a real mapping's, where the race detector does not watch them.
type inode struct {
	memory []byte
	size   int
	synced []byte
}

// New returns an empty disk without a limit. The seed decides what power cuts tear.
func New(seed uint64) *Disk {
	return &Disk{names: map[string]*inode{}, synced: map[string]*inode{}, capacity: 1 << 40, random: rand.New(rand.NewPCG(seed, 0))}
}

// Free gives the disk's memory back.
func (d *Disk) Free() {
	for _, node := range d.inodes {
		_ = unix.Munmap(node.memory)
	}
}

func (d *Disk) locked(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// SetCapacity limits the sum of the files' sizes.
func (d *Disk) SetCapacity(bytes int) { d.locked(func() { d.capacity = bytes }) }

// FailSyncs makes each sync of a file return err.
func (d *Disk) FailSyncs(err error) { d.locked(func() { d.syncErr = err }) }

// CutPowerAtEveryStep calls found, before each write, sync and change of a name, with what a cut would leave then.
// This disk goes on unharmed once found returns.
func (d *Disk) CutPowerAtEveryStep(found func(*Disk)) { d.locked(func() { d.onCut = found }) }

// Mappings counts what is mapped and not unmapped.
func (d *Disk) Mappings() (count int) {
	d.locked(func() { count = d.mappings })
	return count
}

// CutPower returns what a cut would leave now.
func (d *Disk) CutPower() (after *Disk) {
	d.locked(func() { after = d.cut(d.random.Float64()) })
	return after
}

// LoseUnsynced returns what the worst cut would leave.
func (d *Disk) LoseUnsynced() (after *Disk) {
	d.locked(func() { after = d.cut(0) })
	return after
}

// Kill returns what the death of the process would leave, which is everything.
func (d *Disk) Kill() (after *Disk) {
	d.locked(func() { after = d.cut(1) })
	return after
}

func (d *Disk) cut(share float64) *Disk {
	survives := func() bool { return d.random.Float64() < share }
	names := maps.Clone(d.synced)
	for _, change := range d.unsynced {
		if survives() {
			change(names)
		}
	}
	after := New(d.random.Uint64())
	for _, name := range slices.Sorted(maps.Keys(names)) {
		before, node := names[name], after.newInode()
		if node.size = copy(node.memory, before.synced); survives() {
			node.resize(before.size)
		}
		for at, end := 0, min(node.size, before.size); at < end; at += sectorBytes {
			if survives() {
				copy(node.memory[at:], before.memory[at:min(at+sectorBytes, end)])
			}
		}
		node.synced = bytes.Clone(node.memory[:node.size])
		after.names[name], after.synced[name] = node, node
	}
	return after
}

func (d *Disk) step(change func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.onCut != nil {
		// A high share leaves a long good run with one hole, which is the harder case.
		d.onCut(d.cut([]float64{0, 0.5, 0.9, 0.99}[d.random.IntN(4)]))
	}
	return change()
}

func (d *Disk) newInode() *inode {
	memory, err := unix.Mmap(-1, 0, maxFileBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	d.inodes = append(d.inodes, &inode{memory: memory})
	return d.inodes[len(d.inodes)-1]
}

func (n *inode) resize(size int) {
	if size < n.size {
		clear(n.memory[size:n.size])
	}
	n.size = size
}

func (d *Disk) rename(change func(map[string]*inode)) {
	change(d.names)
	d.unsynced = append(d.unsynced, change)
}

// List implements disk.FS.
func (d *Disk) List() (map[string]int64, error) {
	sizes := map[string]int64{}
	d.locked(func() {
		for name, node := range d.names {
			sizes[name] = int64(node.size)
		}
	})
	return sizes, nil
}

// Open implements disk.FS.
func (d *Disk) Open(name string) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[name] == nil {
		node := d.newInode()
		d.rename(func(names map[string]*inode) { names[name] = node })
	}
	return file{d, d.names[name]}, nil
}

// Rename implements disk.FS.
func (d *Disk) Rename(from, to string) error {
	return d.step(func() error {
		node := d.names[from]
		if node == nil {
			return fs.ErrNotExist
		}
		d.rename(func(names map[string]*inode) {
			delete(names, from)
			names[to] = node
		})
		return nil
	})
}

// Remove implements disk.FS.
func (d *Disk) Remove(name string) error {
	var exists bool
	if d.locked(func() { exists = d.names[name] != nil }); !exists {
		return fs.ErrNotExist
	}
	return d.step(func() error {
		d.rename(func(names map[string]*inode) { delete(names, name) })
		return nil
	})
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir() error {
	return d.step(func() error {
		d.synced, d.unsynced = maps.Clone(d.names), nil
		return nil
	})
}

// Unmap implements disk.FS.
func (d *Disk) Unmap([]byte) { d.locked(func() { d.mappings-- }) }

// Forget implements disk.FS.
func (d *Disk) Forget([]byte) {}

// Populate implements disk.FS.
func (d *Disk) Populate([]byte, int, int, bool) {}

type file struct {
	disk *Disk
	*inode
}

func (f file) grow(size int) error {
	used := size - f.size
	if used <= 0 {
		return nil
	}
	for _, node := range f.disk.names {
		used += node.size
	}
	if used > f.disk.capacity {
		return syscall.ENOSPC
	}
	f.resize(size)
	return nil
}

func (f file) WriteAt(data []byte, at int64) (written int, err error) {
	err = f.disk.step(func() error {
		if err := f.grow(int(at) + len(data)); err != nil {
			return err
		}
		written = copy(f.memory[at:], data)
		return nil
	})
	return written, err
}

func (f file) Allocate(size int64) error {
	return f.disk.step(func() error { return f.grow(int(size)) })
}

func (f file) Truncate(size int64) error {
	return f.disk.step(func() error {
		f.resize(int(size))
		return nil
	})
}

func (f file) Map(size int64, _ bool) ([]byte, error) {
	f.disk.locked(func() { f.disk.mappings++ })
	return f.memory[:size:size], nil
}

func (f file) Sync([]byte) error {
	return f.disk.step(func() error {
		if f.disk.syncErr == nil {
			f.synced = bytes.Clone(f.memory[:f.size])
		}
		return f.disk.syncErr
	})
}

func (f file) Close() error { return nil }
