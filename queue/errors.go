package queue

import (
	"tailrace/internal/disk"
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// Errors to test for with errors.Is. They keep their meaning over the network.
var (
	// ErrLocked comes from Open while another process has the directory.
	ErrLocked = disk.ErrLocked
	// ErrDamaged means that something which was once on disk is lost or changed. The directory must be set aside.
	ErrDamaged = record.ErrDamaged
	// ErrNewerFormat comes from Open on the directory of a newer version. It is left as it was.
	ErrNewerFormat = record.ErrNewerFormat
	// ErrClosed follows Close.
	ErrClosed = store.ErrClosed
	// ErrNotFound means that a topic or a group does not exist.
	ErrNotFound = store.ErrNotFound
	// ErrInvalid means that a name, a setting or a filter is wrong, so that trying again cannot help.
	ErrInvalid = record.ErrInvalid
	// ErrTooLarge means that a batch or a part of one is over its limit. Nothing of it was stored.
	ErrTooLarge = record.ErrTooLarge
	// ErrLeaseLost comes from Consumer.Commit if a message finished since the last Commit was no longer held.
	// It will be delivered again, and the consumer goes on.
	ErrLeaseLost = group.ErrLeaseLost
	// ErrGroupExpired means that the log no longer keeps messages for an outside group. Reset it or delete it.
	ErrGroupExpired = group.ErrGroupExpired
	// ErrConflict means that the group has live consumers with another mode or filter.
	ErrConflict = group.ErrConflict
	// ErrUnreachable comes from a Client whose broker did not answer, or is stopping. The call may be tried again,
	// although an append may have been stored.
	ErrUnreachable = httpapi.ErrUnreachable
)
