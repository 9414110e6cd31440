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
	line, err := p.newPipeline(broker, filepath.Join(p.Config.DataDir, "monitor"))
	if err != nil {
		return err
	}
	var write task
	if p.Role == All {
		p.hireWriters(line.log, false)
		write = p.writers.Run
	}
	server, err := p.listen(ctx, line.routes())
	if err != nil {
		return err
	}
	p.seat = server.seat()
	return line.run(ctx, server.serve, write)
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
