package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/disk"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/front"
	"tailrace/queue"
)

func queueDir(settings *config.Config) string { return filepath.Join(settings.DataDir, "queue") }

// monitorDir is empty on Kafka and in a sandbox, where there is no data directory.
func monitorDir(options Options) string {
	if options.Config.Queue.Kafka != nil || options.Sandbox != nil {
		return ""
	}
	return filepath.Join(options.Config.DataDir, "monitor")
}

// diskProbeFile is empty where there is no data directory.
func diskProbeFile(options Options) string {
	dir := monitorDir(options)
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "probe")
}

func (p *process) openBroker() (*queue.Broker, error) {
	settings := p.Config.Queue
	options := queue.Options{
		Dir: queueDir(p.Config), SyncFlush: settings.SyncFlush, TransientPool: settings.TransientPool,
		MaxDisk: settings.MaxDisk, Queues: settings.Queues, Retention: settings.Retention, Logger: p.Logger,
	}
	if p.Sandbox != nil {
		return queue.OpenOn(p.Sandbox.Disk, options)
	}
	return queue.Open(options)
}

// awaitBroker opens the broker, and waits out a disk that is full or has failed. Without a data directory,
// a read-only disk is more likely a mistake in data_dir, so it ends the process.
func (p *process) awaitBroker(ctx context.Context) (broker *queue.Broker, err error) {
	if p.Sandbox != nil { // it has no address to listen on
		return p.openBroker()
	}
	status := p.newProxy()
	status.SetWaiting("Tailrace is starting (opening the data directory).")
	stopServing := p.serveIfSlow(ctx, front.NotReady(status))
	defer stopServing()

	open := func() (err error) {
		broker, err = p.openBroker()
		return err
	}
	isFinal := func(err error) bool {
		_, statErr := os.Stat(queueDir(p.Config))
		diskFails := disk.IsFull(err) || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EROFS)
		return !diskFails || errors.Is(statErr, os.ErrNotExist)
	}
	err = pace.RetryUnlessFinal(ctx, open, isFinal, func(err error) {
		p.Logger.Warn("waiting for the disk under data_dir", zap.Error(err))
		status.SetWaiting("Waiting for the disk under data_dir: " + err.Error())
	})
	return broker, err
}

// serveIfSlow answers requests from a few seconds on, until stop is called. A start that is quicker binds the address
// only once, and no request meets the gap between the two listeners.
func (p *process) serveIfSlow(ctx context.Context, handler http.Handler) (stop func()) {
	const slowAfter = 3 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		if pace.Sleep(ctx, slowAfter) != nil {
			return
		}
		server, err := p.listen(ctx, handler)
		if err == nil {
			err = server.Serve(ctx)
		}
		if err != nil {
			p.Logger.Warn("not answering while the data directory is opened", zap.Error(err))
		}
	})
	return func() {
		cancel()
		serving.Wait()
	}
}

// runEmbedded is the source for as long as its own broker works.
func (p *process) runEmbedded(ctx context.Context) (err error) {
	broker, err := p.awaitBroker(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	session := p.newSourceSession(broker)
	var write task
	if p.Role == All {
		p.createWriters(session.log, false)
		write = p.writers.Run
	}
	routes, err := session.assemble(monitorDir(p.Options))
	if err != nil {
		return err
	}
	if p.Sandbox != nil {
		return session.run(ctx, func(running context.Context) error { return p.Sandbox.Serve(running, routes) }, write)
	}
	server, err := p.listen(ctx, routes)
	if err != nil {
		return err
	}
	p.instanceID = server.InstanceID()
	return session.run(ctx, server.Serve, write)
}

// setAside gives up a damaged log. All in it can be had from MySQL again.
func setAside(options Options, damage error) error {
	dir := queueDir(options.Config)
	options.Logger.Error("the data directory is damaged; setting it aside, and copying every table again",
		zap.Error(damage), zap.String("kept_as", dir+".damaged"))
	if err := renameOver(dir, dir+".damaged"); err != nil {
		return fmt.Errorf("%w; and it cannot be set aside, so remove %s yourself: %w", damage, dir, err)
	}
	return nil
}

func renameOver(dir, name string) error { return errors.Join(os.RemoveAll(name), os.Rename(dir, name)) }
