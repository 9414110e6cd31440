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

// await samples memory until the event, and gives up if the process ends or takes too long.
func (p *process) await(event <-chan struct{}) {
	for deadline := time.After(30 * time.Minute); ; {
		p.peakMiB = max(p.peakMiB, p.memoryMiB())
		select {
		case <-event:
			return
		case <-time.After(50 * time.Millisecond):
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

func (p *process) stop() {
	time.Sleep(3 * time.Second) // lets a peer store its position
	_ = p.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		_ = p.Process.Kill()
		<-p.exited
	}
}
