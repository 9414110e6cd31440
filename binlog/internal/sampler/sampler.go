// Package sampler asks the server where its binlog ends, so that the lag can be measured, and reports on the stream.
package sampler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/setup"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
)

const (
	sampleTimeout = 5 * time.Second
	// slowFactsEvery spaces the questions whose answers seldom change.
	slowFactsEvery = 5 * time.Second
	// redialEvery spaces the attempts to find another member at the address, while this one is out of its cluster.
	redialEvery = 2 * time.Second
)

var errDelayUnknown = errors.New("this member of Group Replication has not been seen to catch up with its group yet, so its delay is unknown")

// A Sample is the head of the binlog at one moment.
type Sample struct {
	ID       uint64 // never falls, and repeats while the server is idle
	Replica  bool
	Behind   time.Duration // the server's own delay, if it is a replica
	Promoted bool          // it is taken for a former replica
}

// Status is the state of the stream.
type Status struct {
	Passed      uint64 // the newest id whose changes are all appended
	Problem     string
	Position    string
	Changes     uint64
	BytesBehind int64     // negative when unknown
	PurgeAt     time.Time // zero for never
}

// A Sampler uses the connection that holds the claims. That keeps the server from closing it as idle.
type Sampler struct {
	claims   *Claims
	setup    *setup.Monitor
	progress *progress.Tracker
	fail     func(error)

	mu         sync.Mutex
	redialedAt time.Time
	askedAt    time.Time // for the two below
	retention  time.Duration
	fileSizes  map[string]uint64
}

// New makes a Sampler. It calls fail once another process has taken the claims for good.
func New(claims *Claims, monitor *setup.Monitor, tracker *progress.Tracker, fail func(error)) *Sampler {
	return &Sampler{claims: claims, setup: monitor, progress: tracker, fail: fail}
}

// Sample tests the server's setup, and notes where its binlog ends now.
func (s *Sampler) Sample(ctx context.Context) (sample Sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	err = s.claims.db.With(ctx, func(conn upstream.Conn) error {
		if err := s.claims.take(ctx, conn); err != nil {
			return err
		}
		sample, err = s.takeSample(ctx, conn)
		return err
	})
	if err != nil && !errors.Is(err, errDelayUnknown) {
		s.setup.Interrupt()
	}
	switch {
	case errors.Is(err, progress.ErrOtherServer):
		s.claims.db.DropConnections()
	case errors.Is(err, errClaimed) && s.claims.refusedForGood():
		s.fail(err)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("MySQL has not answered for %s", sampleTimeout)
	}
	return sample, err
}

func (s *Sampler) takeSample(ctx context.Context, conn upstream.Conn) (Sample, error) {
	before, askedAt := s.progress.Position(), time.Now()
	facts, problems, err := s.setup.Test(ctx, conn)
	if err != nil {
		return Sample{}, err
	}
	if len(problems) > 0 {
		if err := s.progress.CheckServer(conn.Server().ID); errors.Is(err, progress.ErrOtherServer) {
			return Sample{}, err
		}
		if facts.Detached() != nil {
			s.redial()
		}
		return Sample{}, upstream.Refusal(problems[0])
	}
	if err := s.setup.RepairMissed(ctx, conn, facts.Head.Filtered()); err != nil {
		return Sample{}, err
	}
	id, err := s.progress.RecordSample(facts.Head, before, askedAt)
	if err != nil {
		return Sample{}, err
	}
	behind, known := s.setup.ReplicaDelay(askedAt, facts)
	if !known {
		return Sample{}, errDelayUnknown
	}
	sample := Sample{ID: id, Replica: facts.IsReplica(), Behind: behind, Promoted: facts.Promoted()}
	return sample, s.askSlowFacts(ctx, conn, facts.Head.File != before.File)
}

// redial has the next sample use a new connection. A change in DNS or in a balancer leaves the open ones as they are.
func (s *Sampler) redial() {
	s.mu.Lock()
	due := time.Since(s.redialedAt) >= redialEvery
	if due {
		s.redialedAt = time.Now()
	}
	s.mu.Unlock()
	if due {
		s.claims.db.DropConnections()
	}
}

func (s *Sampler) askSlowFacts(ctx context.Context, conn upstream.Conn, filesBehind bool) (err error) {
	if time.Since(s.askedAt) < slowFactsEvery {
		return nil
	}
	kept, sizes := conn.Retention(ctx), map[string]uint64{}
	if filesBehind {
		sizes, err = conn.FileSizes(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.askedAt, s.retention, s.fileSizes = time.Now(), max(kept, 0), sizes
	return err
}

// Status reports on the stream without waiting for it.
func (s *Sampler) Status() Status {
	now := s.progress.Status()
	status := Status{Passed: now.Passed, Problem: now.Problem, Changes: now.Changes, BytesBehind: -1}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retention > 0 && !now.CaughtUp.IsZero() {
		status.PurgeAt = now.CaughtUp.Add(s.retention) // a file expires that long after its last write
	}
	if now.At.File != "" {
		status.Position, status.BytesBehind = now.At.String(), bytesBetween(now.At, now.Head, s.fileSizes)
	}
	return status
}

// bytesBetween returns how much binlog lies between a position and the head, or -1 if that is not known.
func bytesBetween(at, head wire.Position, fileSizes map[string]uint64) int64 {
	_, sized := fileSizes[at.File]
	headFile := wire.Position{File: head.File}
	if at.Server != head.Server || !sized && at.Before(headFile) {
		return -1
	}
	if !at.Before(head) {
		return 0
	}
	total := head.Offset
	for file, size := range fileSizes {
		if end := (wire.Position{File: file, Offset: size}); !end.Before(at) && end.Before(headFile) {
			total += size
		}
	}
	return int64(total - min(total, at.Offset))
}
