package harness

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A FaultyDisk makes the kernel hold or fail each system call by which its processes change a file, as a disk does that
// hangs or has broken. Reads, mapped pages, sockets and the log's output go on working. It uses seccomp's user
// notifications, which need Linux 5.5 and no root.
type FaultyDisk struct {
	commands chan *exec.Cmd
	started  chan error

	mu sync.Mutex
	// thawed is closed unless the disk is frozen.
	thawed chan struct{}
	errno  syscall.Errno
}

// NewFaultyDisk returns a disk that works until it is told otherwise, and lasts as long as the test.
func NewFaultyDisk(t testing.TB) *FaultyDisk {
	t.Helper()
	d := &FaultyDisk{commands: make(chan *exec.Cmd), started: make(chan error), thawed: make(chan struct{})}
	close(d.thawed)
	var listener int
	var running sync.WaitGroup
	running.Go(func() {
		// A filter belongs to one thread, and to the processes that it starts. The thread is never unlocked, so it
		// ends with this goroutine.
		runtime.LockOSThread()
		var err error
		listener, err = trapFileChanges()
		d.started <- err
		for command := range d.commands {
			d.started <- command.Start()
		}
	})
	Must(t, <-d.started)
	running.Go(func() { d.serve(t, listener) })
	t.Cleanup(func() {
		close(d.commands)
		running.Wait()
		Must(t, unix.Close(listener))
	})
	return d
}

// Start starts a command on this disk. It fits Pipeline.StartRun.
func (d *FaultyDisk) Start(command *exec.Cmd) error {
	d.commands <- command
	return <-d.started
}

// Freeze holds each call until thaw is called.
func (d *FaultyDisk) Freeze() (thaw func()) {
	thawed := make(chan struct{})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.thawed = thawed
	return func() { close(thawed) }
}

// Fail makes each call fail with that error until repair is called.
func (d *FaultyDisk) Fail(errno syscall.Errno) (repair func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.errno = errno
	return func() { d.Fail(0) }
}

// trapFileChanges installs the filter on this thread, and returns the descriptor that reports the trapped calls.
func trapFileChanges() (listener int, err error) {
	const (
		load           = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual        = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAnyBit       = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		numberOffset   = 0  // in the kernel's struct seccomp_data
		argumentOffset = 32 // the low half of the third argument, which for openat is the flags
	)
	trap := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	program := []unix.SockFilter{{Code: load, K: numberOffset}}
	for _, call := range []uint32{
		unix.SYS_PWRITE64, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FALLOCATE, unix.SYS_FTRUNCATE,
		unix.SYS_RENAMEAT, unix.SYS_UNLINKAT, unix.SYS_MKDIRAT,
	} {
		program = append(program, unix.SockFilter{Code: ifEqual, K: call, Jf: 1}, trap)
	}
	program = append(program,
		unix.SockFilter{Code: ifEqual, K: unix.SYS_OPENAT, Jt: 1}, allow,
		unix.SockFilter{Code: load, K: argumentOffset},
		unix.SockFilter{Code: ifAnyBit, K: unix.O_WRONLY | unix.O_RDWR, Jf: 1}, trap, allow)

	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("give up new privileges: %w", err)
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	descriptor, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return int(descriptor), nil
}

// trappedCall and callOutcome are the kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	trappedCall struct {
		id uint64
		_  [72]byte
	}
	callOutcome struct {
		id    uint64
		_     int64
		error int32
		flags uint32
	}
)

// serve answers the trapped calls until the test ends.
func (d *FaultyDisk) serve(t testing.TB, listener int) {
	const pollMilliseconds = 100
	var answering sync.WaitGroup
	defer answering.Wait()
	for t.Context().Err() == nil {
		polled := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, err := unix.Poll(polled, pollMilliseconds)
		if err != nil && !errors.Is(err, unix.EINTR) {
			t.Errorf("poll the seccomp listener: %v", err)
			return
		}
		if polled[0].Revents&unix.POLLIN == 0 {
			continue
		}
		var call trappedCall
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
		if errno == 0 { // otherwise a signal has interrupted one of the two sides, and the call comes again
			answering.Go(func() { d.answer(listener, call) })
		}
	}
}

func (d *FaultyDisk) answer(listener int, call trappedCall) {
	d.mu.Lock()
	thawed, failure := d.thawed, d.errno
	d.mu.Unlock()
	<-thawed
	outcome := callOutcome{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if failure != 0 {
		outcome = callOutcome{id: call.id, error: -int32(failure)}
	}
	// Any other error says that the caller has died or was interrupted.
	for errno := unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&outcome)))
	}
}
