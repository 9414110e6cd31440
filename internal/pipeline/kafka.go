package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// reach says how this process connects to a cluster, unless its writers could not consume there.
func (p *process) reach(to queue.Destination) (queue.KafkaOptions, error) {
	consumer := p.Config.Consumer
	options := kafkaOptions(p.Config.Queue, to)
	options.Seat, options.Logger = p.seat, p.Logger
	if p.Role != Source && (consumer.Mode == "pop" || consumer.Allocate != "average") {
		return options, kindError{fmt.Errorf("consumer.mode: %s with consumer.allocate: %s needs the embedded broker; remove both to use Kafka",
			consumer.Mode, consumer.Allocate), queue.ErrInvalid}
	}
	return options, nil
}

func clustersOf(settings config.Queue) []config.Kafka {
	if settings.Kafka == nil {
		return settings.Clusters
	}
	return append([]config.Kafka{*settings.Kafka}, settings.Clusters...)
}

// kafkaOptions gives a cluster the TLS settings and the login that are configured for any of its brokers, and no other's.
func kafkaOptions(settings config.Queue, to queue.Destination) queue.KafkaOptions {
	options := queue.KafkaOptions{Brokers: to.Brokers, Name: cmp.Or(to.Name, settings.Name), Queues: settings.Queues, Retention: settings.Retention}
	for _, cluster := range clustersOf(settings) {
		if slices.ContainsFunc(to.Brokers, func(broker string) bool { return slices.Contains(cluster.Brokers, broker) }) {
			if options.Brokers, options.TLS = cluster.Brokers, cluster.TLS; cluster.SASL != nil {
				options.Mechanism, options.User, options.Password = cluster.SASL.Mechanism, cluster.SASL.User, cluster.SASL.Password
			}
			break
		}
	}
	return options
}

// checkKafka signs in at each configured cluster.
func checkKafka(ctx context.Context, settings config.Queue) []finding.Finding {
	found := finding.List{Subject: "queue"}
	for _, cluster := range clustersOf(settings) {
		if err := queue.PingKafka(ctx, kafkaOptions(settings, queue.Destination{Brokers: cluster.Brokers})); err != nil {
			found.Add(finding.Problem, "check its brokers, tls and sasl in the configuration", "Kafka at %s: %v", cluster.Brokers[0], err)
		} else {
			found.Add(finding.OK, "", "Kafka at %s answers", cluster.Brokers[0])
		}
	}
	return found.Findings
}

// runOnKafka writes throughout, and is the source whenever it is elected.
func (p *process) runOnKafka(ctx context.Context) error {
	front := newFront(p.Options, &p.probes)
	tasks := []task{func(running context.Context) error { return p.useKafka(ctx, running, front) }}
	if p.Role == Indexer && isLoopback(p.Config.Listen) {
		return runTogether(ctx, append(tasks, func(running context.Context) error { return p.serveBeside(running, front) })...)
	}
	switch server, err := p.listen(ctx, front); {
	case err == nil:
		p.seat, tasks = server.seat(), append(tasks, server.serve)
	case p.Role == Indexer:
		p.Logger.Warn("not answering health probes", zap.Error(errors.Unwrap(err)))
	default:
		return err
	}
	return runTogether(ctx, tasks...)
}

// serveBeside is for an indexer that may share its file with a source on this machine, and must leave it the address.
func (p *process) serveBeside(ctx context.Context, front *front) error {
	var source string
	if err := pace.Poll(ctx, func() (bool, error) {
		if cluster := front.cluster.Load(); cluster != nil {
			source, _ = cluster.Leader()
		}
		return source != "", nil
	}); err != nil {
		return err
	}
	if source != front.address(ctx) {
		server, err := p.listen(ctx, front)
		if err == nil {
			return server.serve(ctx)
		}
		p.Logger.Warn("not answering health probes", zap.Error(errors.Unwrap(err)))
	}
	<-ctx.Done()
	return nil
}

// useKafka stops in order when ctx ends, and at once when serving does.
func (p *process) useKafka(ctx, serving context.Context, front *front) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(serving, cancel)()
	var cluster *queue.Kafka
	options, err := p.reach(queue.Destination{Brokers: p.Config.Queue.Kafka.Brokers})
	if err == nil {
		err = p.awaitKafka(ctx, func() (err error) {
			cluster, err = queue.OpenKafka(ctx, options)
			return err
		}, func(err error) { front.explain("Waiting for Kafka: " + err.Error()) })
	}
	if errors.Is(err, queue.ErrKafkaRefused) {
		return fmt.Errorf("%w. To fix it: check queue.kafka.tls and queue.kafka.sasl, and that user's ACLs", err)
	} else if err != nil {
		return err
	}
	defer func() { _ = cluster.Close() }() // it reports nothing
	front.cluster.Store(cluster)
	p.probes.cluster.Store(cluster)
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
			if drained, err := p.serveTerms(ctx, running, cluster, front); drained || ignoreCancel(err) != nil {
				return err
			}
		}
		return p.finishWriting(ctx, running)
	}
	if p.Role == Source {
		return runTogether(ctx, watch, work)
	}
	return p.index(ctx, cluster, watch, work)
}

// serveTerms stands by and is the source, in turn. It reports whether it was the source when it stopped.
func (p *process) serveTerms(ctx, running context.Context, cluster *queue.Kafka, front *front) (active bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(running, cancel)()
	for {
		p.Logger.Info("standing by until elected as the source")
		var term *queue.Kafka
		err := p.awaitKafka(ctx, func() (err error) {
			term, err = cluster.Lead(ctx, front.address(ctx))
			return err
		}, func(error) {})
		if err != nil {
			return false, err
		}
		p.Logger.Info("elected; this is the active source")
		if err = errors.Join(p.serveTerm(ctx, term, front), term.Close()); !errors.Is(err, errRestart) || ctx.Err() != nil {
			return true, err
		}
	}
}

func (p *process) serveTerm(ctx context.Context, term *queue.Kafka, front *front) error {
	if err := p.inherit(ctx, term); term.Err() != nil {
		return p.afterFailure(ctx, term.Err())
	} else if err != nil {
		return err
	}
	line, err := p.newPipeline(term, "")
	if err != nil {
		return err
	}
	return line.run(ctx, func(running context.Context) error { return front.lend(running, line.routes()) }, nil)
}

// inherit takes over the state of an embedded broker whose topics have all moved here, which spares a copy.
func (p *process) inherit(ctx context.Context, term *queue.Kafka) error {
	dir := queueDir(p.Config)
	if _, missing := os.Stat(dir); missing != nil {
		return nil // Kafka needs no data directory
	}
	broker, err := p.openBroker()
	if err != nil {
		p.Logger.Warn("not using the embedded broker's state", zap.Error(err))
		return nil
	}
	inherited, err := term.Inherit(ctx, broker)
	if err = errors.Join(err, broker.Close()); err != nil || !inherited {
		return err
	}
	p.Logger.Info("the state has moved from the embedded broker to Kafka", zap.String("left_as", dir+".moved"))
	return renameOver(dir, dir+".moved")
}
