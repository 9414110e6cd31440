//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is a contender while it runs.
type process struct {
	*exec.Cmd
	log     string
	exited  chan struct{}
	peakMiB float64
}

func launch(dir string, args []string) *process {
	p := &process{Cmd: exec.Command(args[0], args[1:]...), log: filepath.Join(dir, "log"), exited: make(chan struct{})}
	out := must(os.Create(p.log))
	defer out.Close()
	p.Dir, p.Stdout, p.Stderr, p.SysProcAttr = dir, out, out, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	return p
}

func (p *process) await(event <-chan struct{}) {
	p.watch(event, 50*time.Millisecond, func() bool { return false })
}

func (p *process) until(done func() bool) { p.watch(nil, 10*time.Millisecond, done) }

// watch samples memory until the event comes or done is true. It gives up if the process ends or takes too long.
func (p *process) watch(event <-chan struct{}, every time.Duration, done func() bool) {
	for deadline := time.After(10 * time.Minute); ; {
		p.peakMiB = max(p.peakMiB, p.memoryMiB())
		if done() {
			return
		}
		select {
		case <-event:
			return
		case <-time.After(every):
			continue
		case <-p.exited:
		case <-deadline:
		}
		tail := must(os.ReadFile(p.log))
		panic(fmt.Sprintf("%s did not finish; its log ends:\n%s", p.Args[0], tail[max(0, len(tail)-3000):]))
	}
}

func (p *process) memoryMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	return float64(number(bytes.Join(bytes.Fields(status), nil), "RssAnon:")) / 1024
}

// cpu is the user and system time so far, in microseconds.
func (p *process) cpu() float64 { return cpuOf(p.Process.Pid) }

func cpuOf(pid int) float64 {
	const microsecondsInTick = 10_000
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))))
	return float64(must(strconv.Atoi(fields[13]))+must(strconv.Atoi(fields[14]))) * microsecondsInTick
}

// mysqlCPU gives a function like process.cpu for MySQL. That gives zero if MySQL is in a container or on another machine.
func (b *bench) mysqlCPU() func() float64 {
	var pidFile string
	check(b.source.Root.QueryRow("SELECT @@pid_file").Scan(&pidFile))
	content, _ := os.ReadFile(pidFile)
	pid := number(content, "")
	if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "mysqld\n" {
		return func() float64 { return 0 }
	}
	return func() float64 { return cpuOf(pid) }
}

// profile records a process's stacks in a file for perf report until stop is called, if profiles were asked for.
func (b *bench) profile(p *process, name string) (stop func()) {
	if b.profiles == "" {
		return func() {}
	}
	check(os.MkdirAll(b.profiles, 0o755))
	file := filepath.Join(b.profiles, strings.ReplaceAll(name, " ", "-")+".perf")
	perf := exec.Command("perf", "record", "--quiet", "-e", "cpu-clock", "-F", "999", "-g", "-o", file, "-p", strconv.Itoa(p.Process.Pid))
	perf.Stderr = os.Stderr
	check(perf.Start())
	return func() {
		_ = perf.Process.Signal(syscall.SIGINT)
		_ = perf.Wait() // it ends with the signal's status
	}
}

func (p *process) stop() {
	_ = p.Process.Signal(syscall.SIGCONT) // in case a phase failed while it was suspended
	_ = p.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		_ = p.Process.Kill()
		<-p.exited
	}
}
