package binlog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

const (
	sampleTimeout = 5 * time.Second
	// slowFactsEvery spaces the questions whose answers seldom change.
	slowFactsEvery = 5 * time.Second
	// A claim of a connection that died in silence lasts claimIdleSeconds, so claimPatience outwaits it.
	// It is over by the time that Kafka elects a standby in place of a frozen source.
	claimIdleSeconds = 7
	claimPatience    = 15 * time.Second
)

// A Sample is the head of the binlog at one moment.
type Sample struct {
	// Ticket never falls, and repeats while the server is idle.
	Ticket uint64
	// Replica is set when the server itself replicates. Behind is then its own delay, which is never 0.
	Replica bool
	Behind  time.Duration
}

// Status is the state of the stream.
type Status struct {
	Passed      uint64 // the newest ticket whose changes are all appended
	Problem     string
	Position    string
	Changes     uint64
	BytesBehind int64     // negative when unknown
	PurgeAt     time.Time // zero for never
}

// A sampler asks for the head on a connection of its own, so that a slow page does not hide the lag.
type sampler struct {
	pool   *wire.Pool
	claims []string

	mu           sync.Mutex
	claimed      *wire.Conn
	refusedSince time.Time
	askedAt      time.Time
	retention    time.Duration
	fileSizes    map[string]uint64
}

var errClaimed = errors.New("another Tailrace is already keeping")

func (m *sampler) open(ctx context.Context, s *Source, claims []string) error {
	m.claims, m.pool = claims, s.db.pool
	if s.db.settings.MaxConnections > 2 {
		m.pool = wire.NewPool(1, s.db.dial)
	}
	var backoff pace.Backoff
	for {
		err := m.pool.With(ctx, func(conn *wire.Conn) error {
			s.server = conn.Server
			return m.claim(ctx, conn)
		})
		if err == nil || m.refusedForGood() || backoff.Wait(ctx) != nil {
			return err
		}
	}
}

func (m *sampler) refusedForGood() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.refusedSince.IsZero() && time.Since(m.refusedSince) > claimPatience
}

// claim takes the named locks on a connection that does not hold them yet.
func (m *sampler) claim(ctx context.Context, conn *wire.Conn) error {
	if conn == m.claimed {
		return nil
	}
	err := conn.Exec(ctx, fmt.Sprint("SET wait_timeout=", claimIdleSeconds))
	for _, claim := range m.claims {
		var taken string
		if err == nil {
			taken, err = conn.Value(ctx, fmt.Sprintf("SELECT GET_LOCK('tailrace-%.20x', 0)", sha256.Sum256([]byte(claim))))
		}
		if wire.ErrorCode(err) != 0 { // some clusters have no named locks
			err = nil
		} else if taken == "0" {
			err = fmt.Errorf("%w %s from this MySQL. To fix it: stop one of the two, or give each its own indexes", errClaimed, claim)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err == nil:
		m.claimed, m.refusedSince = conn, time.Time{}
	case !errors.Is(err, errClaimed):
		m.refusedSince = time.Time{}
	case m.refusedSince.IsZero():
		m.refusedSince = time.Now()
	}
	return err
}

// Sample notes where the binlog ends now. Status tells when the stream has passed that. The error is a *ProblemError
// while the server answers but cannot be followed, as when it is a replica that has stopped.
func (s *Source) Sample(ctx context.Context) (sample Sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	err = s.sampler.pool.With(ctx, func(conn *wire.Conn) error {
		if err := s.sampler.claim(ctx, conn); err != nil {
			return err
		}
		sample, err = s.takeSample(ctx, conn)
		return err
	})
	if err != nil {
		s.setup.interrupt()
	}
	switch {
	case errors.Is(err, errOtherServer):
		s.sampler.pool.Drop()
	case errors.Is(err, errClaimed) && s.sampler.refusedForGood():
		s.fail(err)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("MySQL has not answered for %s", sampleTimeout)
	}
	return sample, err
}

func (s *Source) takeSample(ctx context.Context, conn *wire.Conn) (Sample, error) {
	before, askedAt := s.progress.place(), time.Now()
	facts, problems, err := s.setup.test(ctx, conn)
	if err != nil {
		return Sample{}, err
	}
	if len(problems) > 0 {
		if err := s.progress.noteServer(conn.Server.ID); errors.Is(err, errOtherServer) {
			return Sample{}, err
		}
		return Sample{}, refusal(problems[0])
	}
	if err := s.healMissed(ctx, conn, facts.Head.Filtered()); err != nil {
		return Sample{}, err
	}
	ticket, err := s.progress.record(facts.Head.Place, before, askedAt)
	if err != nil {
		return Sample{}, err
	}
	sample := Sample{Ticket: ticket, Replica: facts.IsReplica(), Behind: s.setup.replicaDelay(askedAt, facts)}
	return sample, s.sampler.askSlowFacts(ctx, conn, facts.Head.File != before.File)
}

func (m *sampler) askSlowFacts(ctx context.Context, conn *wire.Conn, filesBehind bool) (err error) {
	if time.Since(m.askedAt) < slowFactsEvery {
		return nil
	}
	kept, sizes := retention(ctx, conn), map[string]uint64{}
	if filesBehind {
		err = conn.Query(ctx, "SHOW BINARY LOGS", func(values [][]byte) error {
			sizes[string(values[0])], _ = strconv.ParseUint(string(values[1]), 10, 64)
			return nil
		})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.askedAt, m.retention, m.fileSizes = time.Now(), max(kept, 0), sizes
	return err
}

// retention is how long the server keeps its binlog: 0 for ever, and negative when it does not say.
func retention(ctx context.Context, conn *wire.Conn) time.Duration {
	if host := precondition.HostOf(conn.Server); host != precondition.RDS && host != precondition.Aurora {
		return conn.Server.Retention()
	}
	text, err := conn.Value(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	if err != nil {
		return -1
	}
	if hours, err := strconv.Atoi(text); err == nil && hours > 0 {
		return time.Duration(hours) * time.Hour
	}
	return 5 * time.Minute // unset, files go with the next backup
}

// Status reports on the stream without waiting for it.
func (s *Source) Status() Status {
	p, m := &s.progress, &s.sampler
	p.mu.Lock()
	status := Status{Passed: p.passed, Problem: p.problem, Changes: p.changes.Load(), BytesBehind: -1}
	at, head, caughtUp := p.at, p.newest.head, p.caughtUp
	p.mu.Unlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retention > 0 && !caughtUp.IsZero() {
		status.PurgeAt = caughtUp.Add(m.retention) // a file expires that long after its last write
	}
	if at.File == "" {
		return status
	}
	status.Position = at.String()
	if _, sized := m.fileSizes[at.File]; at.Server == head.Server && (sized || !at.Before(wire.Place{File: head.File})) {
		total := head.Offset
		for file, size := range m.fileSizes {
			if place := (wire.Place{File: file, Offset: size}); !place.Before(at) && place.Before(wire.Place{File: head.File}) {
				total += size
			}
		}
		if status.BytesBehind = 0; at.Before(head) {
			status.BytesBehind = int64(total - min(total, at.Offset))
		}
	}
	return status
}
