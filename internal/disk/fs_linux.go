package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, from, size int64) error {
	return uninterrupted(func() error { return unix.Fallocate(int(file.Fd()), 0, from, size-from) })
}

func populateAdvice(write bool) int {
	if write {
		return unix.MADV_POPULATE_WRITE
	}
	return unix.MADV_POPULATE_READ
}

// On Linux a mapping's dirty pages are the file's own, so one call covers both.
func syncData(file *os.File, _ []byte) error {
	return uninterrupted(func() error { return unix.Fdatasync(int(file.Fd())) })
}
