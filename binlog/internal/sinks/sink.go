package sinks

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/progress"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// A Sink is one index that consumes a topic, with its jobs.
type Sink struct {
	Name, Topic string
	Index       change.Sink
	// Waits records what the running job spends its time on.
	Waits cause.Tracker

	log      queue.Queue
	logger   *zap.Logger
	progress *progress.Tracker
	wake     chan struct{}
	// saving is held from encoding the state until it is stored. Otherwise an older state could overwrite a newer one.
	saving pace.Lock
	// These repeat the state, so that the stream can ask for each row without the lock. inGrace is set during a grace that
	// holds back the whole index, and aside is nil unless a tenant is set aside.
	inGrace atomic.Bool
	aside   atomic.Pointer[asideTenants]

	mu        sync.Mutex
	state     jobs.State
	problem   string // why the last attempt at a job failed
	cancelRun context.CancelFunc
	removed   bool
	suspended int // counts the calls of Suspend that have not been undone
}

// Schedule adds a job, and stores the state if that has changed it.
func (s *Sink) Schedule(ctx context.Context, job jobs.Job) error {
	s.mu.Lock()
	changed, cancelled := s.state.Schedule(job)
	if cancelled {
		s.problem = ""
		s.stopAttempt()
	}
	s.repeatState()
	s.mu.Unlock()
	if !changed {
		return nil
	}
	if job.Copies() {
		s.logger.Info("scheduled a copy", zap.String("index", s.Name), zap.String("reason", job.Reason))
	}
	return s.wakeAndSave(ctx)
}

func (s *Sink) wakeAndSave(ctx context.Context) error {
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return s.Save(ctx)
}

// Scheduled receives a value after a job has been added.
func (s *Sink) Scheduled() <-chan struct{} { return s.wake }

// Start returns the job to work on, of which there must be one, or nil while the sink is suspended or in a grace.
// cancel is called if the attempt has to stop.
// Only the caller changes the run, so it may read it freely. It changes it through Update and Amend.
func (s *Sink) Start(cancel context.CancelFunc) *jobs.Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelRun = cancel
	if s.suspended > 0 || s.inGrace.Load() {
		return nil
	} else if !s.state.Grace.IsZero() {
		return s.state.StartBesideGrace()
	}
	return s.state.Start()
}

// stopAttempt cancels the attempt at a job that is under way, if there is one. The caller holds the lock.
func (s *Sink) stopAttempt() {
	if s.cancelRun != nil {
		s.cancelRun()
	}
}

// Suspend stops the running job where it is, and keeps any from starting until resume is called.
func (s *Sink) Suspend() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspended++
	s.stopAttempt()
	return func() { s.Update(func() { s.suspended-- }) }
}

// HasPendingRepair reports whether the index will still be wrong after the running job, until it is copied again.
func (s *Sink) HasPendingRepair() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.HasPendingRepair()
}

// Update changes a run under the lock. The change is stored with the next save.
func (s *Sink) Update(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

// Enter notes the phase that a run has reached.
func (s *Sink) Enter(run *jobs.Run, phase string) { s.Update(func() { run.Enter(phase) }) }

// Amend changes the state, unless the run has been cancelled, and stores it.
func (s *Sink) Amend(ctx context.Context, run *jobs.Run, edit func(*jobs.State)) error {
	s.mu.Lock()
	if s.state.Run == run {
		edit(&s.state)
	}
	s.mu.Unlock()
	return s.Save(ctx)
}

// State returns a shallow copy of the job state. Its jobs may change, and must not be read through it.
func (s *Sink) State() jobs.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// SetProblem notes why the last attempt at a job failed. It is "" after one that made progress.
func (s *Sink) SetProblem(problem string) { s.Update(func() { s.problem = problem }) }

// Jobs lists the running and the pending job, and counts the removals that are held. A removed sink has none.
func (s *Sink) Jobs() (list []change.Job, held int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed {
		return nil, 0
	}
	list = s.state.Describe(s.problem)
	for i := range list {
		list[i].WaitsFor = s.Waits.Report().WaitsFor
	}
	return list, s.state.Held
}

// Save stores the job state.
func (s *Sink) Save(ctx context.Context) error {
	if err := s.saving.Lock(ctx); err != nil {
		return err
	}
	defer s.saving.Unlock()
	s.mu.Lock()
	encoded, removed := stored.Encode(&s.state), s.removed
	s.mu.Unlock()
	if removed {
		return nil
	}
	return stored.PutEncoded(ctx, s.log, statePrefix+s.Name, encoded)
}

// DeleteState deletes the stored state of a sink that has been removed.
func (s *Sink) DeleteState(ctx context.Context) error {
	if err := s.saving.Lock(ctx); err != nil {
		return err
	}
	defer s.saving.Unlock()
	return stored.Delete(ctx, s.log, statePrefix+s.Name)
}

// WarnHeld logs that removals wait for the operator's consent.
func (s *Sink) WarnHeld(removals int) {
	s.logger.Warn("holding a mass removal that no binlog event ordered: check the source's address, then run `tailrace resync INDEX --allow-deletes`",
		zap.String("index", s.Name), zap.Int("documents", removals))
}

func (s *Sink) markRemoved() { s.Update(func() { s.removed = true }) }

func (s *Sink) auditing(prefix string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Auditing(prefix)
}

func (s *Sink) awaitsFailingCopy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem != "" && s.state.HasUnstartedCopy()
}
