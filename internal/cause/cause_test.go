package cause

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type fixableError struct{ error }

func (fixableError) Fix() string { return "mend it" }

func TestExplainAddsOneFixAndNamesMySQL(t *testing.T) {
	broken := fixableError{errors.New("it is broken")}
	assert.Empty(t, Explain(nil))
	assert.Equal(t, "copying: it is broken. To fix it: mend it", Explain(fmt.Errorf("copying: %w", broken)))
	assert.Equal(t, "it is broken. To fix it: replace it", Explain(fmt.Errorf("%w. To fix it: replace it", broken)))
	assert.Equal(t, "MySQL: it is broken. To fix it: mend it", Explain(From(MySQL, broken)))
}

func TestTrackerNamesWhatTheWorkLatelySpentItsTimeOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker Tracker
		ctx := tracker.Track(t.Context())
		wait := func(party Party, span time.Duration) {
			defer Await(ctx, party)()
			time.Sleep(span)
		}
		wait(MySQL, time.Minute)
		for range 10 {
			wait(Engine, 900*time.Millisecond)
			wait(MySQL, 100*time.Millisecond)
		}
		assert.Equal(t, Engine, tracker.Report().WaitsFor, "the last wait is not the longest")

		failure := From(MySQL, errors.New("refused"))
		Attempted(ctx, failure)
		assert.Equal(t, Report{MySQL, failure}, tracker.Report())

		done := Await(ctx, Queue)
		time.Sleep(time.Minute)
		assert.Equal(t, Report{WaitsFor: Queue}, tracker.Report(), "a wait counts before it ends, and an old failure does not")
		done()
		time.Sleep(time.Minute)
		assert.Zero(t, tracker.Report())
	})
}

func TestProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures, questions atomic.Int64
		var frozen atomic.Bool
		var heardAt atomic.Pointer[time.Time]
		heardAt.Store(new(time.Time))
		probe := &Probe{Name: "the server", Heard: func() time.Time { return *heardAt.Load() }, Ask: func(ctx context.Context) error {
			questions.Add(1)
			if frozen.Load() {
				<-ctx.Done()
				return ctx.Err()
			} else if failures.Add(-1) >= 0 {
				return errors.New("refused")
			}
			return nil
		}}
		staysAt := func(want bool, span time.Duration) {
			t.Helper()
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				assert.Equal(t, want, probe.Health().OK)
			}
		}
		assert.Zero(t, probe.Health(), "there is no evidence yet")
		go probe.Run(t.Context())
		synctest.Wait()

		failures.Store(1)
		staysAt(true, 5*time.Second)

		failures.Store(1000)
		time.Sleep(2 * time.Second)
		assert.Equal(t, Health{Problem: "refused"}, probe.Health())
		failures.Store(0)
		time.Sleep(time.Second)
		staysAt(true, time.Second)

		frozen.Store(true)
		time.Sleep(askEvery + longestSilence)
		// The probe asks at the very instant of the freeze, so that question or the next is the first without an answer.
		assert.Regexp(t, "^the server has not answered for [45]s$", probe.Health().Problem)
		staysAt(false, time.Minute)

		asked := questions.Load()
		for range 100 {
			heardAt.Store(new(time.Now()))
			staysAt(true, 500*time.Millisecond)
		}
		assert.Equal(t, asked, questions.Load(), "ordinary work makes questions needless")
	})
}

func TestALoopThatHasStoppedNoLongerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loops Loops
		ctx, stop := context.WithCancel(loops.Watch(t.Context()))
		Looped(ctx, "sweeping", errors.New("it is broken"))
		time.Sleep(loopPatience)
		assert.Len(t, loops.Failing(), 1)
		stop()
		assert.Empty(t, loops.Failing())

		Looped(loops.Watch(t.Context()), "sweeping", errors.New("it is broken"))
		assert.Empty(t, loops.Failing(), "its successor has only just begun to fail")
	})
}
