package indexer

import (
	"context"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/write"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// WriterOptions are what Writers work with.
type WriterOptions struct {
	Log      queue.Queue
	Engine   *Engine
	Database schema.Database // for the indexes whose documents take a query
	Consumer config.Consumer
	// Remote writers report their errors through the queue, since the Manager cannot ask them.
	Remote bool
	Logger *zap.Logger
}

// Writers write each index that the Manager has listed.
type Writers struct {
	// Indexing lets an operator pause them.
	Indexing pace.Gate

	pool *write.Pool
}

// WriterStatus is how one index's writer is getting on.
type WriterStatus struct {
	Written, Rejections uint64
	EngineBusy          time.Duration
	Problem             string
	// WaitsFor is what the writer has lately spent its time on.
	WaitsFor cause.Party
}

// NewWriters makes them. They start with Run.
func NewWriters(options WriterOptions) *Writers {
	ws := new(Writers)
	poolOptions := write.Options{
		Log: options.Log, Database: options.Database, Consumer: options.Consumer, Remote: options.Remote, Logger: options.Logger, Gate: &ws.Indexing,
	}
	if options.Engine != nil {
		poolOptions.Client, poolOptions.Meta = options.Engine.client, options.Engine.meta
	}
	ws.pool = write.NewPool(poolOptions)
	return ws
}

// Run follows the Manager's list until the context ends, or a record turns out to be unreadable.
func (ws *Writers) Run(ctx context.Context) error {
	return ws.pool.Run(ctx)
}

// Status reports on the writer of a group, if this process runs one.
func (ws *Writers) Status(group string) (status WriterStatus, running bool) {
	found, running := ws.pool.Status(group)
	return WriterStatus(found), running
}

// Idle reports whether no writer has anything in hand.
func (ws *Writers) Idle() bool {
	return ws.pool.Idle()
}
