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

func monitorDir(settings *config.Config) string { return filepath.Join(settings.DataDir, "monitor") }

// diskProbeFile is empty on Kafka, where there is no data directory.
func diskProbeFile(settings *config.Config) string {
	if settings.Queue.Kafka != nil {
		return ""
	}
	return filepath.Join(monitorDir(settings), "probe")
}

func (p *process) openBroker() (*queue.Broker, error) {
	settings := p.Config.Queue
	return queue.Open(queue.Options{
		Dir: queueDir(p.Config), SyncFlush: settings.SyncFlush, TransientPool: settings.TransientPool,
		MaxDisk: settings.MaxDisk, Queues: settings.Queues, Retention: settings.Retention, Logger: p.Logger,
	})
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
	routes, err := session.assemble(monitorDir(p.Config))
	if err != nil {
		return err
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
