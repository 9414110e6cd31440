package pipeline

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// runIndexer writes whatever another process's broker lists. The rules come from there, so that all indexers agree.
func runIndexer(ctx context.Context, options Options) error {
	settings, logger := options.Config, options.Logger
	address := brokerAddress(settings)
	log, err := queue.Dial(address, settings.Token, settings.Queue.TLS)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the broker takes back what a silent consumer holds
	engine, err := indexer.Connect(ctx, settings.Target)
	if err != nil {
		return err
	}
	defer engine.Close()
	db := binlog.Connect(settings.Source)
	defer db.Close()
	writers := indexer.NewWriters(indexer.WriterOptions{Log: log, Engine: engine, Database: db, Consumer: settings.Consumer, Remote: true, Logger: logger})

	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, running := errgroup.WithContext(lasting)
	group.Go(func() error { return writers.Run(running) })
	group.Go(func() error { return followPause(running, log, &writers.Indexing) })
	group.Go(func() error { return serveHealth(running, settings, address, logger) })
	logger.Info("indexing for a broker", zap.String("broker", address))
	select {
	case <-running.Done():
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(running, drainTimeout)
		_ = pace.Poll(draining, func() (bool, error) { return writers.Idle(), nil }) // other indexers take what is left
		cancel()
	}
	stop()
	return ignoreCancel(group.Wait())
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

func followPause(ctx context.Context, log queue.Queue, gate *pace.Gate) error {
	for version := uint64(0); ; {
		err := pace.Retry(ctx, func() error {
			next, err := log.WatchState(ctx, pauseKey, version)
			if err != nil {
				return err
			}
			paused, err := stored.Load[bool](ctx, log, pauseKey)
			if err == nil {
				version = next
				setGate(gate, paused[""])
			}
			return err
		}, func(error) {}) // the writers report an unreachable broker
		if err != nil {
			return err
		}
	}
}

// serveHealth answers probes, unless the address is the broker's own or another indexer's.
func serveHealth(ctx context.Context, settings *config.Config, broker string, logger *zap.Logger) error {
	_, port, _ := net.SplitHostPort(settings.Listen)
	if parsed, err := url.Parse(broker); err == nil && isLoopback(parsed.Host) && parsed.Port() == port {
		return nil
	}
	routes := http.NewServeMux()
	for _, path := range []string{"GET /healthz", "GET /readyz"} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	}
	server, err := newServer(ctx, settings, routes, logger)
	if err != nil {
		logger.Warn("not answering health probes", zap.Error(errors.Unwrap(err)))
		return nil
	}
	return server.serve(ctx)
}
