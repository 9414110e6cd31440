package queue

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// Options configure the embedded broker. Only Dir is required.
type Options struct {
	// Dir is for the broker alone, and is created if need be.
	Dir string
	// SyncFlush makes Append and Consumer.Commit wait for the disk, and shows consumers only what is on it.
	// Otherwise the log is synced half a second after a write.
	SyncFlush bool
	// TransientPool puts appends into write buffers, from where a service moves them into the file at once.
	// Otherwise they go straight into the mapping.
	TransientPool bool
	// MaxDisk caps the directory, indexes included: 20 GiB by default, and 1 MiB at least. At the cap, appends of
	// messages wait until the oldest are consumed.
	MaxDisk int64
	// Queues is the default for a new topic: 8 unless set.
	Queues int
	// Retention is how long consumed messages are kept while there is room: 24 hours by default.
	Retention time.Duration
	// GroupExpiry is how long an outside group may go without a consumer: 24 hours by default.
	GroupExpiry time.Duration
	Logger      *zap.Logger
}

const minDisk = 1 << 20

func (o Options) withDefaults() (Options, error) {
	o.MaxDisk, o.Queues = cmp.Or(o.MaxDisk, 20<<30), cmp.Or(o.Queues, 8)
	o.Retention, o.GroupExpiry = cmp.Or(o.Retention, 24*time.Hour), cmp.Or(o.GroupExpiry, 24*time.Hour)
	o.Logger = cmp.Or(o.Logger, zap.NewNop())
	switch {
	case o.Dir == "":
		return o, record.Invalid("the broker needs a directory")
	case o.MaxDisk < minDisk:
		return o, record.Invalid("max_disk is %d bytes, and must be 1 MiB or more", o.MaxDisk)
	case o.Queues < 1 || o.Queues > store.MaxQueues:
		return o, record.Invalid("queues is %d, and must be from 1 to %d", o.Queues, store.MaxQueues)
	case o.Retention < 0 || o.GroupExpiry < 0:
		return o, record.Invalid("retention and group expiry cannot be negative")
	}
	return o, nil
}

// segmentBytes is a sixteenth of a small cap and otherwise 64 MiB, or more where that would make thousands of files.
func (o Options) segmentBytes() int64 {
	return min(o.MaxDisk/16, max(64<<20, o.MaxDisk/4096), 1<<30) &^ (16<<10 - 1)
}

func (o Options) reserveBytes() int64 { return min(o.segmentBytes(), 32<<20) }

func (o Options) forStore() store.Options {
	return store.Options{
		Options: commitlog.Options{
			SegmentBytes: o.segmentBytes(), BufferBytes: int(min(o.segmentBytes(), 2<<20)),
			SyncFlush: o.SyncFlush, TransientPool: o.TransientPool,
		},
		MaxDisk: o.MaxDisk, MaxDispatchBehind: 256 << 20, Retention: o.Retention, Logger: o.Logger,
	}
}

func (o Options) forGroups() group.Options {
	return group.Options{SyncFlush: o.SyncFlush, JournalBytes: o.reserveBytes() / 16, Expiry: o.GroupExpiry, Logger: o.Logger}
}
