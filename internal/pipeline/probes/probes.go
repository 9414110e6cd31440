// Package probes keeps asking MySQL, the search engine, Kafka and the disk whether they work, so that status names an
// outage even while no work runs into it.
package probes

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
)

// A Pinger returns nil if its server answers.
type Pinger interface {
	Ping(ctx context.Context) error
}

// An Engine is the search engine.
type Engine interface {
	Ping(ctx context.Context, index string) error
	AnsweredAt() time.Time
}

// A Set holds the probes of one process.
type Set struct {
	mysql, engine, kafka, disk cause.Probe

	// These are nil until the process has them.
	source    atomic.Pointer[activeSource]
	cluster   atomic.Pointer[Pinger]
	sampledAt atomic.Pointer[time.Time] // of the monitor's last sample of MySQL
}

// activeSource is what there is to probe only while this process is the source.
type activeSource struct {
	current *stages.Current
	log     Pinger
}

// New makes the probes. They test the disk by writing to diskFile, unless that is empty.
func New(mysql Pinger, engine Engine, diskFile string) *Set {
	s := new(Set)
	s.mysql.Name, s.mysql.Ask, s.mysql.Heard = "MySQL", mysql.Ping, s.lastSample
	s.engine.Name, s.engine.Heard = "the search engine", engine.AnsweredAt
	s.engine.Ask = func(ctx context.Context) error { return engine.Ping(ctx, s.anyIndex()) }
	s.kafka.Name, s.kafka.Ask = "Kafka", s.pingKafka
	s.disk.Name = "the disk under data_dir"
	s.disk.Ask = func(context.Context) error { return s.tryDisk(diskFile) }
	return s
}

// Start runs the probes until stop is called. They outlast ctx, because status is served while the process drains.
func (s *Set) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, probe := range []*cause.Probe{&s.mysql, &s.engine, &s.kafka, &s.disk} {
		running.Go(func() { probe.Run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// WatchSource adds the source's indexes and the clusters that its topics have moved to, until stop is called.
func (s *Set) WatchSource(current *stages.Current, log Pinger) (stop func()) {
	s.source.Store(&activeSource{current, log})
	return func() { s.source.Store(nil) }
}

// WatchCluster adds the cluster in queue.kafka.
func (s *Set) WatchCluster(cluster Pinger) { s.cluster.Store(&cluster) }

// MySQLAnswered notes that the monitor has just sampled MySQL, which saves a ping.
func (s *Set) MySQLAnswered() { s.sampledAt.Store(new(time.Now())) }

// Health returns what the probes last found, without waiting.
func (s *Set) Health() lagmon.Dependencies {
	return lagmon.Dependencies{MySQL: s.mysql.Health(), Engine: s.engine.Health(), Kafka: s.kafka.Health(), Disk: s.disk.Health()}
}

func (s *Set) lastSample() time.Time {
	if at := s.sampledAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

func (s *Set) pingKafka(ctx context.Context) (err error) {
	if cluster := s.cluster.Load(); cluster != nil {
		err = (*cluster).Ping(ctx)
	}
	if source := s.source.Load(); source != nil && err == nil {
		err = source.log.Ping(ctx)
	}
	return err
}

// tryDisk writes a block and gives it back, which fails on a disk that is full or read-only.
func (s *Set) tryDisk(name string) error {
	if name == "" { // there is no data directory
		return nil
	}
	const blockBytes = 4096
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, os.ErrNotExist) && s.source.Load() == nil { // there is none yet
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, blockBytes))
	cleared := errors.Join(file.Truncate(0), file.Close())
	return cmp.Or(err, cleared)
}

// anyIndex names one of the pipeline's own indexes for the engine's probe, or is empty while none is known.
func (s *Set) anyIndex() string {
	source := s.source.Load()
	if source == nil {
		return ""
	}
	running, err := source.current.Get()
	if err != nil {
		return ""
	}
	names := running.Indexes.Names()
	if len(names) == 0 {
		return ""
	}
	return running.Indexes.StatusOf(names[0]).Live
}
