package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A Process is one run of the binary. It is killed when its test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdout string // a file's path
	stderr string // a file's path
	exited chan struct{}
}

// A Result is how a process ended.
type Result struct {
	Code           int // -1 if a signal ended it
	Stdout, Stderr string
}

// Output is all that the process printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Launch starts a command in dir. Of Tailrace's and AWS's variables it sees only those in env.
func Launch(t testing.TB, dir string, env []string, command ...string) *Process {
	t.Helper()
	return launch(t, (*exec.Cmd).Start, dir, env, command)
}

func launch(t testing.TB, start func(*exec.Cmd) error, dir string, env, command []string) *Process {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TAILRACE_") || strings.HasPrefix(variable, "AWS_")
	})
	// An odd zone shows any value that depends on the process's own. No test may ask a cloud for credentials.
	cmd.Env = slices.Concat(cmd.Env, []string{"TZ=Pacific/Chatham", "AWS_EC2_METADATA_DISABLED=true", "HOME=" + dir}, env)
	cmd.SysProcAttr = dieWithParent()
	stdout, err := os.CreateTemp(dir, "stdout-")
	Must(t, err)
	defer stdout.Close()
	stderr, err := os.CreateTemp(dir, "stderr-")
	Must(t, err)
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	Must(t, start(cmd))
	p := &Process{t: t, cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
			if _, trace, found := strings.Cut("\n"+p.Log(), sign); found {
				t.Errorf("tailrace crashed or raced: %s%.3000s", sign, trace)
			}
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log is all that the process has printed so far.
func (p *Process) Log() string { return readText(p.stdout) + readText(p.stderr) }

func readText(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Exit waits for the process to end by itself, and fails the test if it does not.
func (p *Process) Exit() Result {
	p.t.Helper()
	result, err := p.awaitExit(nil)
	Must(p.t, err)
	return result
}

// awaitExit gives up early if the process on which this one depends ends first.
func (p *Process) awaitExit(needed *Process) (Result, error) {
	var lost <-chan struct{}
	if needed != nil {
		lost = needed.exited
	}
	select {
	case <-p.exited:
		return Result{p.cmd.ProcessState.ExitCode(), readText(p.stdout), readText(p.stderr)}, nil
	case <-lost:
		return Result{}, fmt.Errorf("tailrace run ended (%s):\n%s", needed.cmd.ProcessState, lastLines(needed.Log(), 5))
	case <-time.After(Patience + 10*time.Second):
		return Result{}, errors.New(strings.Join(p.cmd.Args[1:], " ") + " is still running")
	}
}

// Stop sends SIGTERM, and fails the test unless the process then exits with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	if result := p.Exit(); result.Code != 0 {
		p.t.Fatalf("SIGTERM gave exit status %d", result.Code)
	}
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// HangUp sends SIGHUP.
func (p *Process) HangUp() {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(syscall.SIGHUP))
}

// Freeze stops the process from running, with its connections open, until Thaw.
func (p *Process) Freeze() {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	// On a busy machine it runs on until the thread that takes the signal has had its turn.
	for ; ; time.Sleep(time.Millisecond) {
		if stat := readText(fmt.Sprintf("/proc/%d/stat", p.PID())); stat == "" || strings.Contains(stat, ") T ") {
			return
		}
	}
}

// Thaw ends Freeze.
func (p *Process) Thaw() {
	p.t.Helper()
	Must(p.t, p.cmd.Process.Signal(syscall.SIGCONT))
}
