package pipeline

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"tailrace/internal/cause"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/describe"
	"tailrace/internal/pipeline/documents"
	"tailrace/internal/pipeline/front"
	"tailrace/internal/pipeline/groups"
	"tailrace/internal/pipeline/operation"
	"tailrace/internal/pipeline/pause"
	"tailrace/internal/pipeline/plan"
	"tailrace/internal/pipeline/progress"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/pipeline/view"
	"tailrace/lagmon"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

// A primaryBroker is the queue that holds the state: the embedded broker, or Kafka while this process leads it.
type primaryBroker interface {
	queue.Queue
	Failed() <-chan struct{}
	Err() error
}

// A sourceSession lasts for as long as the embedded broker is open, or this process leads in Kafka.
type sourceSession struct {
	process  *process
	primary  primaryBroker
	log      *queue.Router
	current  stages.Current
	failures view.Failures
	// verifiedAt is when the last round of scheduled verifies ended. It outlives the stages, or reloads would put off the next.
	verifiedAt time.Time

	// assemble sets these.
	monitor *lagmon.Monitor
	view    *view.View
	pauses  *pause.Controller
	groups  *groups.Guard
}

func (p *process) newSourceSession(primary primaryBroker) *sourceSession {
	s := &sourceSession{process: p, primary: primary, verifiedAt: time.Now()}
	s.log = queue.NewRouter(primary, queue.RouterOptions{
		Source: true, Reach: p.kafkaOptions, Logger: p.Logger, OnAppend: func(took time.Duration) { s.monitor.ObserveAppend(took) },
		OnRound: func(ctx context.Context, err error) { cause.Looped(ctx, "looking after the topics in Kafka", err) },
	})
	return s
}

// controls joins the two halves of lagmon.Controls.
type controls struct {
	*pause.Controller
	*documents.Service
}

// assemble makes the monitor and the HTTP routes. If the process has writers, they must exist by now.
// The monitor keeps its files in monitorDir, or keeps none if that is empty.
func (s *sourceSession) assemble(monitorDir string) (http.Handler, error) {
	p := s.process
	var writers stages.Writers
	var indexing *pace.Gate
	if p.writers != nil {
		writers, indexing = p.writers, &p.writers.Indexing
	}
	counter := progress.NewCounter(s.log, writers, p.Config.Queue.Kafka != nil)
	lookups := documents.NewService(&s.current, s.log)
	s.pauses = pause.NewController(&s.current, s.log, indexing)
	s.groups = groups.NewGuard(&s.current, s.log, p.Logger)
	s.view = view.New(view.Options{
		Stages: &s.current, Queue: s.log, Writers: writers, Progress: counter, Probes: p.probes, Failures: &s.failures, Paused: s.pauses.Paused,
	})
	var err error
	s.monitor, err = lagmon.New(lagmon.Options{
		Pipeline: s.view, Controls: controls{s.pauses, lookups}, Dir: monitorDir, HiddenStages: s.log.HiddenStages(),
		CurrentToken: p.Config.Token.Get, Loopback: front.IsLoopback(p.Config.Listen), Version: p.Version, Logger: p.Logger,
		Dependencies: s.view.Dependencies, Inspect: lookups.Inspect, BeforeWait: s.view.InspectTables, Rereads: s.view.Rereads, Loops: &p.loops,
		Documents: lookups, Rules: describe.NewService(&s.current, p.db),
		Amend: s.amendStatus, HasExecuted: s.view.HasExecuted,
	})
	if err != nil {
		return nil, err
	}

	routes := http.NewServeMux()
	routes.Handle("/", s.monitor.Handler())
	routes.Handle("GET /v1/status", p.reloads.LookingFirst(s.monitor.Handler()))
	routes.Handle("POST /v1/reload", s.monitor.Guard(p.reloads))
	// The monitor's Guard would also limit the body, and an append may be far larger than other requests.
	routes.Handle("/v1/queue/", front.Admit(p.Config, s.groups.Wrap(s.log.Handler())))
	for name, handler := range operation.NewService(&s.current, counter.Jobs).Handlers() {
		routes.Handle("POST /v1/"+name, s.monitor.Guard(handler))
	}
	routes.Handle("GET "+plan.Path, s.monitor.Guard(plan.Handler(s.log, &s.current, p.Config.Fixed())))
	return routes, nil
}

// amendStatus adds what only the supervisor knows.
func (s *sourceSession) amendStatus(status *report.Status) {
	var notes []string
	status.Configuration, notes = s.process.reloads.State()
	status.Notes = append(status.Notes, notes...)
	if running := s.current.Last(); running != nil && running.ListWaiting != nil {
		running.ListWaiting(status)
	}
}

// run is the source until ctx ends or the queue fails. It also runs serve throughout, and write once it has started.
func (s *sourceSession) run(ctx context.Context, serve, write task) error {
	stopProbing := s.process.probes.WatchSource(&s.current, s.log)
	defer stopProbing()
	defer s.process.alerts.Follow(s.monitor.Status, s.log)()
	// The source stops with ctx. The rest goes on until what it has appended is written.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, running := errgroup.WithContext(lasting)
	group.Go(func() error { return serve(running) })
	group.Go(func() error { return s.monitor.Run(running) })
	group.Go(func() error {
		select {
		case <-s.primary.Failed():
		case <-s.log.Failed():
		case <-running.Done():
			return nil
		}
		return errRestart
	})
	group.Go(func() error {
		defer stop()
		reading, cancel := context.WithCancel(running)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		set, err := s.startStages(s.failures.Start.Track(reading))
		if err != nil {
			return cmp.Or(ctx.Err(), err) // a start that is called off has not failed, whatever it was waiting out
		}
		if write != nil {
			group.Go(func() error { return ignoreCancel(write(s.failures.Writers.Track(running))) })
		}
		err = s.supervise(reading, set)
		if ctx.Err() != nil {
			s.drain(running, s.current.Last().Indexes)
		}
		return err
	})
	err := group.Wait()
	failure := cmp.Or(s.primary.Err(), s.log.Err())
	err = errors.Join(err, s.log.Close())
	if failure == nil {
		return err
	}
	return s.process.afterFailure(ctx, failure)
}

// drain lets the writers finish the backlog, unless they are stuck or it is long. What is left is safe in the log.
func (s *sourceSession) drain(ctx context.Context, indexes stages.IndexManager) {
	writers := s.process.writers
	if writers == nil || s.pauses.Any() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	_ = pace.Poll(ctx, func() (bool, error) { // a timeout leaves the rest for the next start
		for _, index := range indexes.Status() {
			if status, running := writers.Status(index.Group); !running || status.Problem != "" {
				continue
			}
			offsets, err := s.log.Offsets(ctx, index.Group, index.Topic)
			for _, queue := range offsets {
				if queue.Finished < queue.Appended {
					return false, err
				}
			}
		}
		return true, nil
	})
}
