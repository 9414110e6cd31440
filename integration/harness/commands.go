package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Status is the part of `status --json` that the documentation fixes.
type Status struct {
	State      string   `json:"state"`
	LagSeconds *float64 `json:"lag_seconds"`
	Bottleneck *string  `json:"bottleneck"`
	Stages     []struct {
		Name       string   `json:"name"`
		LagSeconds *float64 `json:"lag_seconds"`
	} `json:"stages"`
	Indexes map[string]struct {
		LagSeconds *float64 `json:"lag_seconds"`
		Parked     int      `json:"parked"`
	} `json:"indexes"`
	Text string `json:"-"` // all of it
}

// Parked is an entry of `parked list --json`.
type Parked struct {
	Index  string `json:"index"`
	ID     string `json:"id"`
	Reason string `json:"reason"`
	At     string `json:"at"`
}

// Command runs another tailrace command with the pipeline's configuration, while `run` is running.
func (p *Pipeline) Command(args ...string) Result {
	p.t.Helper()
	result, err := p.command(args)
	Must(p.t, err)
	return result
}

// Standalone writes the configuration, and runs a command that needs no `run`.
func (p *Pipeline) Standalone(args ...string) Result {
	p.t.Helper()
	p.WriteFile("tailrace.yaml", string(p.configText()))
	return Launch(p.t, p.Dir, p.Env, append([]string{Binary(p.t)}, args...)...).Exit()
}

func (p *Pipeline) command(args []string) (Result, error) {
	p.t.Helper()
	return Launch(p.t, p.Dir, p.Env, append([]string{Binary(p.t)}, args...)...).awaitExit(p.Process)
}

// Try runs a command, and returns an error unless it exits with status 0.
func (p *Pipeline) Try(args ...string) error {
	p.t.Helper()
	result, err := p.command(args)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("tailrace %s: exit status %d: %s", strings.Join(args, " "), result.Code, lastLines(result.Output(), 10))
	}
	return err
}

// Do is Try, and fails the test on an error.
func (p *Pipeline) Do(args ...string) {
	p.t.Helper()
	Must(p.t, p.Try(args...))
}

// Wait returns once all that is committed is searchable or parked.
func (p *Pipeline) Wait() {
	p.t.Helper()
	p.Do("wait", "--timeout", Patience.String())
}

// WaitFails checks that `wait` says no, as it must while a committed change cannot be searched.
func (p *Pipeline) WaitFails(args ...string) {
	p.t.Helper()
	if result := p.Command(append([]string{"wait", "--timeout", "2s"}, args...)...); result.Code != 1 {
		p.t.Fatalf("wait gave exit status %d, want 1: %s", result.Code, result.Output())
	}
}

// Status runs `status --json`. Its State is empty if `run` does not answer yet.
func (p *Pipeline) Status() Status {
	p.t.Helper()
	status := Status{Text: p.Command("status", "--json").Stdout}
	if strings.TrimSpace(status.Text) != "" {
		Must(p.t, json.Unmarshal([]byte(status.Text), &status))
	}
	return status
}

// AwaitState returns the first status whose state is one of these.
func (p *Pipeline) AwaitState(states ...string) Status {
	p.t.Helper()
	var status Status
	p.Eventually("the state is "+strings.Join(states, " or "), func() bool {
		status = p.Status()
		return slices.Contains(states, status.State)
	})
	return status
}

// Parked runs `parked list --json`.
func (p *Pipeline) Parked() []Parked {
	p.t.Helper()
	result := p.Command("parked", "list", "--json")
	var parked []Parked
	if err := json.Unmarshal([]byte(result.Stdout), &parked); err != nil {
		p.t.Fatalf("parked list: %v: %s", err, result.Output())
	}
	return parked
}

// Eventually polls until the condition holds. It fails the test if `run` ends or patience runs out.
func (p *Pipeline) Eventually(what string, condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(100 * time.Millisecond) {
		if !p.Running() {
			p.t.Fatalf("tailrace run ended before %s", what)
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
