package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"tailrace/internal/config"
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

// runEmbedded is the source for as long as its own broker works.
func (p *process) runEmbedded(ctx context.Context) (err error) {
	broker, err := p.openBroker()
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
