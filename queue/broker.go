package queue

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/record"
)

// Errors to test for with errors.Is.
var (
	ErrLocked      = errors.New("the data directory is in use")
	ErrClosed      = errors.New("the queue is closed")
	ErrDamaged     = record.ErrDamaged
	ErrNewerFormat = record.ErrNewerFormat
	ErrTooLarge    = record.ErrTooLarge
)

// Options configure the embedded broker.
type Options struct {
	Dir                      string
	SyncFlush, TransientPool bool
	MaxDisk                  int64
	Queues                   int
	Retention                time.Duration
	Logger                   *zap.Logger
	OnAppend                 func(time.Duration)
}

// A Match is a message that Query found, and its queue.
type Match struct {
	Message
	Queue int
}

// Broker is the embedded broker.
type Broker struct{ Queue }

var errUnbuilt = errors.New("the broker is not built yet")

// Open opens the broker.
func Open(Options) (*Broker, error) { return nil, errUnbuilt }

// Failed is closed after a fatal fault.
func (b *Broker) Failed() <-chan struct{} { return nil }

// Err returns the fatal fault.
func (b *Broker) Err() error { return errUnbuilt }

// Pause holds "commit", "dispatch" or "pull".
func (b *Broker) Pause(stage string) error { return errUnbuilt }

// Resume undoes Pause.
func (b *Broker) Resume(stage string) error { return errUnbuilt }

// Query finds a key's messages, newest first.
func (b *Broker) Query(topic string, key []byte, limit int) ([]Match, error) { return nil, errUnbuilt }
