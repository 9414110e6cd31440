package pipeline

import (
	"context"
	"errors"
	"net"
	"net/url"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/front"
	"tailrace/internal/pipeline/pause"
	"tailrace/queue"
)

// runIndexer writes whatever another process's broker lists. The rules come from there, so that all indexers agree.
func (p *process) runIndexer(ctx context.Context) error {
	address := brokerAddress(p.Config)
	client, err := queue.DialWith(address, queue.Credentials{Token: p.Config.Token.Get, TLS: p.Config.Queue.TLS.Get, Setting: p.Config.Token.String()})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }() // the broker takes back what a silent consumer holds
	p.Logger.Info("indexing for a broker", zap.String("broker", address))
	tasks := []task{func(running context.Context) error { return p.finishWriting(ctx, running) }}
	// It answers probes, unless the address is the broker's own or another indexer's.
	_, port, _ := net.SplitHostPort(p.Config.Listen)
	if parsed, err := url.Parse(address); err != nil || !front.IsLoopback(parsed.Host) || parsed.Port() != port {
		if server, err := p.listen(ctx, front.HealthRoutes()); err != nil {
			p.Logger.Warn("not answering health probes", zap.Error(errors.Unwrap(err)))
		} else {
			tasks = append(tasks, server.Serve)
		}
	}
	return p.runWriters(ctx, client, tasks...)
}

// runWriters runs writers for whichever process is the source, and the tasks, until one of those returns.
func (p *process) runWriters(ctx context.Context, primary queue.Queue, tasks ...task) error {
	log := queue.NewRouter(primary, queue.RouterOptions{Reach: p.kafkaOptions, Logger: p.Logger})
	defer func() { _ = log.Close() }() // it reports nothing
	p.createWriters(log, true)
	return runTogether(ctx, append(tasks, p.writers.Run,
		func(running context.Context) error { return pause.Follow(running, log, &p.writers.Indexing) },
		func(running context.Context) error {
			if failure := log.Run(running, nil); failure != nil {
				return p.afterFailure(running, failure)
			}
			return nil
		})...)
}

// finishWriting waits until ctx ends, and then lets the writers finish what they hold.
func (p *process) finishWriting(ctx, running context.Context) error {
	select {
	case <-running.Done():
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(running, drainTimeout)
		defer cancel()
		_ = pace.Poll(draining, func() (bool, error) { return p.writers == nil || p.writers.Idle(), nil }) // other indexers take what is left
	}
	return nil
}

// brokerAddress defaults to the file's own listen, so that one file serves both roles on one machine.
func brokerAddress(settings *config.Config) string {
	if settings.Queue.URL != "" {
		return settings.Queue.URL
	}
	host, port, _ := net.SplitHostPort(settings.Listen)
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	if settings.TLS != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}
