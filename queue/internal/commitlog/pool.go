package commitlog

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const poolBuffers = 3

// transientStorePool holds the write buffers. They lie outside Go's heap, so they do not raise the collector's goal.
// An append that goes to one never waits for a page fault in the file or for the kernel's writeback.
type transientStorePool struct {
	memory []byte
	free   [][]byte
}

func (p *transientStorePool) open(bufferBytes int) (err error) {
	p.memory, err = unix.Mmap(-1, 0, poolBuffers*bufferBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("allocate the write buffers: %w", err)
	}
	for at := 0; at < len(p.memory); at += bufferBytes {
		p.free = append(p.free, p.memory[at:at+bufferBytes:at+bufferBytes])
	}
	return nil
}

// borrow hands out the buffer that was returned last, so light traffic keeps touching the same few pages.
func (p *transientStorePool) borrow() []byte {
	buffer := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return buffer
}

func (p *transientStorePool) giveBack(buffer []byte) { p.free = append(p.free, buffer) }

func (p *transientStorePool) close() error {
	if p.memory == nil {
		return nil
	}
	p.free = nil
	return unix.Munmap(p.memory)
}
