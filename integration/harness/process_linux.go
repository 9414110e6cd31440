package harness

import (
	"fmt"
	"strings"
	"syscall"
	"time"
)

// dieWithParent covers a test binary that times out or is killed, and so runs no clean-up.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Memory is the process's anonymous memory in bytes, or 0 once it has ended.
func (p *Process) Memory() int64 {
	_, line, _ := strings.Cut(readText(fmt.Sprintf("/proc/%d/status", p.PID())), "RssAnon:")
	var kibibytes int64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10
}

// CPU is the processor time that the process has used so far, to a hundredth of a second.
func (p *Process) CPU() time.Duration {
	const userField, systemField = 11, 12 // counted from the end of the program's name
	_, line, _ := strings.Cut(readText(fmt.Sprintf("/proc/%d/stat", p.PID())), ") ")
	fields := strings.Fields(line)
	var user, system int64
	_, _ = fmt.Sscan(fields[userField]+" "+fields[systemField], &user, &system)
	return time.Duration(user+system) * 10 * time.Millisecond
}

// WatchMemory samples the process's anonymous memory until peak is called, which gives the most bytes seen.
func (p *Process) WatchMemory() (peak func() int64) {
	stop, result := make(chan struct{}), make(chan int64, 1)
	go func() {
		var most int64
		defer func() { result <- most }()
		for {
			most = max(most, p.Memory())
			select {
			case <-stop:
				return
			case <-p.exited:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-result
	}
}
