package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, from, size int64) error {
	request := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size - from}
	if err := uninterrupted(func() error { return unix.FcntlFstore(file.Fd(), unix.F_PREALLOCATE, &request) }); err != nil {
		return err
	}
	return file.Truncate(size)
}

func populateAdvice(bool) int { return unix.MADV_WILLNEED }

func syncData(file *os.File, mapped []byte) error {
	if len(mapped) > 0 {
		if err := unix.Msync(mapped, unix.MS_SYNC); err != nil {
			return err
		}
	}
	return file.Sync()
}
