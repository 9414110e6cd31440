package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.uber.org/zap"

	"tailrace/internal/pace"
	"tailrace/internal/pipeline/clusters"
	"tailrace/internal/pipeline/errkind"
	"tailrace/internal/pipeline/front"
	"tailrace/queue"
)

// kafkaOptions says how this process connects to a cluster, unless its writers could not consume there.
func (p *process) kafkaOptions(to queue.Destination) (queue.KafkaOptions, error) {
	consumer := p.Config.Consumer
	options := clusters.Options(p.Config.Queue, to)
	options.Seat, options.Logger = p.instanceID, p.Logger
	if p.Role != Source && consumer.NeedsEmbeddedBroker() {
		return options, errkind.Mark(fmt.Errorf("consumer.mode: %s with consumer.allocate: %s needs the embedded broker; remove both to use Kafka",
			consumer.Mode, consumer.Allocate), queue.ErrInvalid)
	}
	return options, nil
}

// runOnKafka writes throughout, and is the source whenever it is elected.
func (p *process) runOnKafka(ctx context.Context) error {
	proxy := p.newProxy()
	tasks := []task{func(running context.Context) error { return p.useKafka(ctx, running, proxy) }}
	if p.Role == Indexer && front.IsLoopback(p.Config.Listen) {
		return runTogether(ctx, append(tasks, func(running context.Context) error { return p.serveBeside(running, proxy) })...)
	}
	switch server, err := p.listen(ctx, proxy); {
	case err == nil:
		p.instanceID, tasks = server.InstanceID(), append(tasks, server.Serve)
	case p.Role == Indexer:
		p.Logger.Warn("not answering health probes", zap.Error(errors.Unwrap(err)))
	default:
		return err
	}
	return runTogether(ctx, tasks...)
}

// serveBeside is for an indexer that may share its file with a source on this machine, and must leave it the address.
func (p *process) serveBeside(ctx context.Context, proxy *front.Proxy) error {
	var source string
	if err := pace.Poll(ctx, func() (bool, error) {
		source = proxy.Leader()
		return source != "", nil
	}); err != nil {
		return err
	}
	if source != front.AdvertisedAddress(ctx, p.Config) {
		server, err := p.listen(ctx, proxy)
		if err == nil {
			return server.Serve(ctx)
		}
		p.Logger.Warn("not answering health probes", zap.Error(errors.Unwrap(err)))
	}
	<-ctx.Done()
	return nil
}

// useKafka stops in order when ctx ends, and at once when serving does.
func (p *process) useKafka(ctx, serving context.Context, proxy *front.Proxy) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(serving, cancel)()
	var cluster *queue.Kafka
	options, err := p.kafkaOptions(queue.Destination{Brokers: p.Config.Queue.Kafka.Brokers})
	if err == nil {
		err = p.awaitKafka(ctx, func() (err error) {
			cluster, err = queue.OpenKafka(ctx, options)
			return err
		}, func(err error) { proxy.SetWaiting("Waiting for Kafka: " + err.Error()) })
	}
	if errors.Is(err, queue.ErrKafkaRefused) && !errors.Is(err, queue.ErrKafkaLogin) {
		return fmt.Errorf("%w. To fix it: check queue.kafka.tls and queue.kafka.sasl, that user's ACLs, and the cluster's policy for new topics", err)
	} else if err != nil {
		return err
	}
	defer func() { _ = cluster.Close() }() // it reports nothing
	if p.Role != Indexer {
		if err := p.awaitKafka(ctx, func() error { return p.reloads.Join(ctx, cluster) }, func(error) {}); err != nil {
			return err
		}
	}
	proxy.SetElection(cluster)
	p.probes.WatchCluster(cluster)
	p.Logger.Info("connected to Kafka", zap.Strings("brokers", options.Brokers), zap.String("name", options.Name))

	watch := func(running context.Context) error {
		select {
		case <-cluster.Failed():
			return p.afterFailure(ctx, cluster.Err())
		case <-running.Done():
			return nil
		}
	}
	work := func(running context.Context) error {
		if p.Role != Indexer {
			if drained, err := p.leadWhenElected(ctx, running, cluster, proxy); drained || ignoreCancel(err) != nil {
				return err
			}
		}
		return p.finishWriting(ctx, running)
	}
	if p.Role == Source {
		return runTogether(ctx, watch, work)
	}
	return p.runWriters(ctx, cluster, watch, work)
}

// leadWhenElected alternates between standing by and being the source. It reports whether it was the source when it stopped.
func (p *process) leadWhenElected(ctx, running context.Context, cluster *queue.Kafka, proxy *front.Proxy) (active bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(running, cancel)()
	for {
		p.Logger.Info("standing by until elected as the source")
		var leader *queue.Kafka
		err := p.awaitKafka(ctx, func() (err error) {
			address := front.AdvertisedAddress(ctx, p.Config)
			p.alerts.SetAddress(address)
			leader, err = cluster.Lead(ctx, address)
			return err
		}, func(err error) { proxy.SetLeadFailure(err.Error()) })
		if err != nil {
			return false, err
		}
		p.Logger.Info("elected; this is the active source")
		err = errors.Join(p.lead(ctx, leader, proxy), leader.Close())
		if !errors.Is(err, errRestart) || ctx.Err() != nil {
			return true, err
		}
	}
}

// lead is the source for one leader session.
func (p *process) lead(ctx context.Context, leader *queue.Kafka, proxy *front.Proxy) error {
	err := p.inherit(ctx, leader)
	if err == nil {
		err = p.reloads.CatchUp(ctx, leader)
	}
	if leader.Err() != nil {
		return p.afterFailure(ctx, leader.Err())
	}
	if err != nil {
		return err
	}
	session := p.newSourceSession(leader)
	routes, err := session.assemble("")
	if err != nil {
		return err
	}
	return session.run(ctx, func(running context.Context) error { return proxy.ServeLocally(running, routes) }, nil)
}

// inherit takes over the state of an embedded broker whose topics have all moved here, which spares a copy.
func (p *process) inherit(ctx context.Context, leader *queue.Kafka) error {
	dir := queueDir(p.Config)
	if _, missing := os.Stat(dir); missing != nil {
		return nil // Kafka needs no data directory
	}
	broker, err := p.openBroker()
	if err != nil {
		p.Logger.Warn("not using the embedded broker's state", zap.Error(err))
		return nil
	}
	inherited, err := leader.Inherit(ctx, broker)
	err = errors.Join(err, broker.Close())
	if err != nil || !inherited {
		return err
	}
	p.Logger.Info("the state has moved from the embedded broker to Kafka", zap.String("left_as", dir+".moved"))
	return renameOver(dir, dir+".moved")
}
