package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/lagmon"
	"tailrace/queue"
)

// probes watch what a source cannot work without, so that an outage is named even while no work meets it.
type probes struct {
	mysql, engine, kafka, disk cause.Probe

	// These are nil until the process has them.
	term      atomic.Pointer[pipeline]
	cluster   atomic.Pointer[queue.Kafka]
	sampledAt atomic.Pointer[time.Time] // of the monitor's last sample of MySQL
}

// startProbes runs them until stop is called.
func (p *process) startProbes(ctx context.Context) (stop func()) {
	all := &p.probes
	all.mysql.Name, all.mysql.Ask, all.mysql.Heard = "MySQL", p.db.Ping, all.lastSample
	all.engine.Name, all.engine.Ask, all.engine.Heard = "the search engine", p.pingEngine, p.engine.AnsweredAt
	all.kafka.Name, all.kafka.Ask = "Kafka", all.pingKafka
	all.disk.Name, all.disk.Ask = "the disk under data_dir", p.tryDisk

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // status is served while the process drains
	var running sync.WaitGroup
	for _, probe := range []*cause.Probe{&all.mysql, &all.engine, &all.kafka, &all.disk} {
		running.Go(func() { probe.Run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (all *probes) lastSample() time.Time {
	if at := all.sampledAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// pingEngine asks about one of the pipeline's own indexes, once it knows them.
func (p *process) pingEngine(ctx context.Context) error {
	var index string
	if term := p.probes.term.Load(); term != nil {
		if stages := term.started.Load(); stages != nil {
			if names := stages.keeper.Names(); len(names) > 0 {
				index = stages.keeper.StatusOf(names[0]).Live
			}
		}
	}
	return p.engine.Ping(ctx, index)
}

func (all *probes) pingKafka(ctx context.Context) (err error) {
	if cluster := all.cluster.Load(); cluster != nil {
		err = cluster.Ping(ctx)
	}
	if term := all.term.Load(); term != nil && err == nil {
		err = term.log.Ping(ctx)
	}
	return err
}

// tryDisk writes a block and gives it back, which fails on a disk that is full or read-only.
func (p *process) tryDisk(context.Context) error {
	if p.Config.Queue.Kafka != nil || p.probes.term.Load() == nil { // there is no data directory, or none yet
		return nil
	}
	const blockBytes = 4096
	file, err := os.OpenFile(filepath.Join(p.Config.DataDir, "monitor", "probe"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, blockBytes))
	if cleared := errors.Join(file.Truncate(0), file.Close()); err == nil {
		err = cleared
	}
	return err
}

func (all *probes) health() lagmon.Dependencies {
	return lagmon.Dependencies{MySQL: all.mysql.Health(), Engine: all.engine.Health(), Kafka: all.kafka.Health(), Disk: all.disk.Health()}
}

// upkeep holds what goes wrong in a term outside the work of any one index.
type upkeep struct {
	start, keeper, writers cause.Tracker
	unusable               atomic.Pointer[map[string]string] // by index
}

func (p *pipeline) dependencies() lagmon.Dependencies {
	dependencies := p.probes.health()
	if p.started.Load() == nil {
		dependencies.Failure = cause.Explain(p.upkeep.start.Report().Failure)
		return dependencies
	}
	// Other failures of the keeper are those of a dependency, whose probe learns sooner that they are over.
	if refusal, ok := errors.AsType[*config.Error](p.upkeep.keeper.Report().Failure); ok {
		dependencies.Failure = cause.Explain(refusal)
	}
	return dependencies
}

// watchUsability keeps the list of closed, blocked and red indexes fresh until the context ends.
func (p *pipeline) watchUsability(ctx context.Context, stages *started) error {
	stages.keeper.WatchUsability(ctx, func(reasons map[string]string) { p.upkeep.unusable.Store(&reasons) })
	return nil
}

// describeWaits adds what an index's lookups and writes wait for, and why they fail.
func (w *watched) describeWaits(stages *started, index *lagmon.Index) {
	lookups := stages.source.Lookups(index.Documents.Topic)
	index.LookupsWaitFor, index.LookupProblem = lookups.WaitsFor, cause.Explain(lookups.Failure)
	if reasons := w.upkeep.unusable.Load(); reasons != nil {
		index.Unusable = (*reasons)[index.Name]
	}
	if w.writers == nil {
		return
	}
	writer, running := w.writers.Status(index.Documents.Group)
	index.WritesWaitFor = writer.WaitsFor
	if failure := w.upkeep.writers.Report().Failure; !running && failure != nil {
		index.Problem = cause.Explain(fmt.Errorf("its writer cannot start: %w", failure))
	}
}
