package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"tailrace/integration/sim/fakesearch"
	"tailrace/internal/pace"
	"tailrace/lagmon/report"
)

// An observer is a user who reads the status, calls wait and searches. It passes what it sees to the judge.
type observer struct {
	machine *machine
	engine  *fakesearch.Engine
	judge   *judge
	events  *timeline
}

func (o *observer) keepReadingStatus(ctx context.Context, random *rand.Rand) {
	for pace.Sleep(ctx, between(random, time.Millisecond, 500*time.Millisecond)) == nil {
		o.readStatus(ctx)
	}
}

func (o *observer) readStatus(ctx context.Context) {
	body, err := o.machine.call(ctx, http.MethodGet, "/v1/status", "")
	if err != nil {
		return
	}
	var status report.Status
	o.events.fail(json.Unmarshal(body, &status))
	o.events.trace("status", string(body))
	for name, index := range status.Indexes {
		// The whole pipeline's lag is a claim about each index too.
		for _, seconds := range []*float64{index.LagSeconds, status.LagSeconds} {
			if seconds != nil {
				o.judge.lagReported(name, time.Duration(*seconds*float64(time.Second)), o.engine.Searchable(name))
			}
		}
		// Left alone, a spot check or a verify would repair the work of a bug before anything else saw it.
		if (index.SpotCheck.Differed > 0 || index.Drift > 0) && !o.judge.hasExcused() {
			o.events.fail(fmt.Errorf("a comparison reports that %s differs from MySQL, and no fault explains that", name))
		}
	}
}

// keepWaiting calls wait in the middle of writes and faults. It may fail then, but it must not succeed too early.
func (o *observer) keepWaiting(ctx context.Context, random *rand.Rand, enabled bool) {
	for enabled && pace.Sleep(ctx, between(random, time.Millisecond, 1500*time.Millisecond)) == nil {
		_ = o.wait(ctx, 3*time.Second)
	}
}

func (o *observer) wait(ctx context.Context, timeout time.Duration) error {
	calledAt := time.Now()
	body, err := o.machine.call(ctx, http.MethodPost, "/v1/wait?timeout="+timeout.String(), "")
	if err != nil {
		return err
	}
	o.events.note("wait", "%s", string(body[:len(body)-1]))
	o.judge.waitSucceeded(calledAt, o.engine.Searchable)
	return nil
}

// requireHealed is for when nothing changes. A wait must succeed then, and each index be equal.
func (o *observer) requireHealed() {
	ctx := context.Background()
	for deadline := time.Now().Add(healWithin); !o.events.failed(); time.Sleep(100 * time.Millisecond) {
		err := o.wait(ctx, healWithin)
		if err == nil {
			o.readStatus(ctx)
			return
		}
		if time.Now().After(deadline) {
			o.events.fail(fmt.Errorf("wait still fails %v after the last fault: %w", healWithin, err))
		}
	}
}
