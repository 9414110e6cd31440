package jobs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/change"
)

func TestOnlyAnUnloggedMassRemovalIsHeld(t *testing.T) {
	unlogged := Job{Unlogged: true}
	for _, c := range []struct {
		job           Job
		removals, had int
		want          bool
	}{
		{unlogged, 1001, 2000, false}, {unlogged, 1000, 1000, true}, {unlogged, 1001, 2002, true}, {unlogged, 5000, 0, true},
		{Job{}, 5000, 5000, true}, {Job{Unlogged: true, Allowed: true}, 5000, 5000, true},
	} {
		if got := c.job.AllowsRemoval(c.removals, c.had); got != c.want {
			t.Errorf("%+v allows %d of %d: %v", c.job, c.removals, c.had, got)
		}
	}
}

func TestJobsMerge(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	d := Job{Reason: "cascade", Since: early, Stale: true, Audits: []string{"a"}}
	if d.Merge(Job{Since: late, Stale: true, Audits: []string{"a"}}) {
		t.Error("the same audit again counts as new")
	}
	if !d.Merge(Job{Reason: "purged", Since: late, Stale: true, All: true, Unlogged: true}) || d.Audits != nil || d.Reason != "purged" || d.Since != early {
		t.Errorf("a whole copy must replace the audit and keep its age: %+v", d)
	}
	if d.Merge(Job{Since: late, Stale: true, All: true}); !d.Unlogged {
		t.Error("a later DDL has lifted the guard")
	}
}

func TestAJobThatArrivesDuringARunWaitsForIt(t *testing.T) {
	var s State
	s.Schedule(Job{All: true})
	run := s.Start()
	changed, cancelled := s.Schedule(*Audit("a"))
	assert.True(t, changed)
	assert.False(t, cancelled)
	changed, _ = s.Schedule(*Audit("a"))
	assert.False(t, changed, "the same job again needs no save")
	assert.Same(t, run, s.Start(), "an unfinished run is resumed")

	s.Finish(0)
	assert.Equal(t, []string{"a"}, s.Start().Audits)
	assert.True(t, s.Auditing("a"))
	s.Finish(0)
	assert.Empty(t, s.Describe(""))
}

func TestARestartKeepsWhatTheCancelledRunAskedFor(t *testing.T) {
	var s State
	s.Schedule(Job{All: true, Verify: true, Unlogged: true})
	s.Start().Version = 7
	_, cancelled := s.Schedule(Job{All: true, Restart: true})
	assert.True(t, cancelled)
	run := s.Start()
	assert.Zero(t, run.Version)
	assert.True(t, run.Verify && run.Unlogged)
}

func TestHeldRemovalsGuardLaterCopies(t *testing.T) {
	had := 3000
	s := State{Pending: &Job{All: true, Unlogged: true}, Had: &had}
	s.Start()
	s.Finish(2000)

	s.Schedule(*Audit("a"))
	s.Start()
	s.Finish(0)
	assert.Equal(t, 2000, s.Held, "an audit leaves them held")

	s.Schedule(Job{All: true})
	assert.False(t, s.Start().AllowsRemoval(2000, *s.Had))
	s.Finish(0)
	assert.Equal(t, State{}, s)
}

func TestACopyHasStartedOnceItIsReservingItsVersion(t *testing.T) {
	var state State
	state.Schedule(Job{All: true, Stale: true})
	run := state.Start()
	assert.True(t, state.HasUnstartedCopy())
	run.Reserving = true
	assert.False(t, state.HasUnstartedCopy(), "a lookup that was left to this copy could be lost")
	run.Reserving, run.Version = false, 7
	assert.False(t, state.HasUnstartedCopy())
}

func TestACopyThatHasBegunGoesOnAfterNewWork(t *testing.T) {
	for name, c := range map[string]struct {
		job       Job
		interrupt bool
	}{
		"a DDL":                 {job: Job{All: true, Stale: true}},
		"a table may be hidden": {job: Job{All: true, Unlogged: true}, interrupt: true},
		"a resync":              {job: *FromRequest(change.Request{Intact: true, AllowDeletes: true}), interrupt: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := State{Pending: &Job{All: true}}
			run := s.Start()
			run.Version = 7
			_, cancelled := s.Schedule(c.job)
			assert.Equal(t, c.interrupt, cancelled)
			assert.Same(t, run, s.Start())
			assert.Equal(t, c.job.Unlogged, run.Unlogged, "the run would remove what the later cause has taken away")
			assert.Equal(t, c.job.Allowed, run.Allowed)
			_, cancelled = s.Schedule(c.job)
			assert.False(t, cancelled, "the same cause again")

			s.Finish(0)
			assert.True(t, s.Start().All, "a second pass follows")
		})
	}
}

func TestACopyThatHasNotBegunTakesInALaterOne(t *testing.T) {
	s := State{Pending: &Job{All: true, Verify: true}}
	s.Start()
	s.Schedule(Job{All: true, Stale: true})
	assert.Equal(t, Job{All: true, Verify: true, Stale: true}, s.Start().Job)
	assert.Nil(t, s.Pending)
}

func TestAMergedJobHealsOnlyIfEachOfItsCopiesDoes(t *testing.T) {
	heal, plain, compare := Job{All: true, Heal: true}, Job{All: true}, Job{Compare: true}
	for _, c := range []struct {
		job, other  Job
		heals, grew bool
	}{
		{heal, heal, true, false}, {heal, plain, false, true}, {plain, heal, false, false},
		{heal, compare, true, true}, {compare, heal, true, true},
	} {
		assert.Equal(t, c.grew, c.job.Merge(c.other))
		assert.Equal(t, c.heals, c.job.Heal)
	}
}
