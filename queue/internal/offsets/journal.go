package offsets

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/internal/disk"
	"tailrace/queue/internal/record"
)

const (
	fileName     = "offsets"
	magic        = "TRO\x01"
	updatePrefix = 8
)

var le = binary.LittleEndian

// An Epoch is one run of the broker, and the position at which it found the log's end. The offsets that earlier
// epochs gave to messages past that position have been used again.
type Epoch struct {
	ID    uint64
	Start int64
}

// A Lease is the promise to a consumer in another process that its messages go to nobody else for a time.
type Lease struct {
	Member   uint64
	Duration time.Duration
}

// Progress is what the journal holds of one group on one topic.
type Progress struct {
	Leases []Lease
	Queues map[int]Set
}

// AppendProgress encodes a group's leases, and the sets of the queues for which finished does not return nil.
func AppendProgress(dst []byte, group uint64, leases []Lease, queues int, finished func(queue int) *Set) []byte {
	dst = record.AppendInts(dst, group, uint64(len(leases)))
	for _, lease := range leases {
		dst = record.AppendInts(dst, lease.Member, uint64(lease.Duration.Milliseconds()))
	}
	for queue := range queues {
		if set := finished(queue); set != nil {
			dst = set.appendTo(record.AppendInts(dst, queue+1))
		}
	}
	return append(dst, 0)
}

// logEndGroup is no group's id. Its one lease says how far the log had been written when an update was made.
const logEndGroup = 0

// AppendLogEnd marks an update as valid only together with the log up to that position. A consumer may have appended
// messages of its own before it finished one, and must get that one again if a power cut takes them away.
func AppendLogEnd(dst []byte, position int64) []byte {
	return AppendProgress(dst, logEndGroup, []Lease{{Member: uint64(position)}}, 0, nil)
}

// isAheadOf reports whether an update was made when the log went further than it does now.
func isAheadOf(update []byte, logEnd int64) bool {
	alone := Stored{Groups: map[uint64]*Progress{}}
	alone.read(&record.Fields{Rest: update})
	mark := alone.Groups[logEndGroup]
	return mark != nil && len(mark.Leases) == 1 && mark.Leases[0].Member > uint64(logEnd)
}

// Stored is what a journal held.
type Stored struct {
	Epochs []Epoch
	Groups map[uint64]*Progress
}

func (s *Stored) read(fields *record.Fields) {
	for len(fields.Rest) > 0 {
		group := fields.Uint()
		if s.Groups[group] == nil {
			s.Groups[group] = &Progress{Queues: map[int]Set{}}
		}
		progress := s.Groups[group]
		progress.Leases = nil
		for range fields.Count() {
			progress.Leases = append(progress.Leases, Lease{fields.Uint(), time.Duration(fields.Int()) * time.Millisecond})
		}
		for queue := fields.Int(); queue != 0; queue = fields.Int() {
			progress.Queues[int(queue-1)] = readSet(fields)
		}
	}
}

// Load reads the journal, and reports whether there was one. Updates end at the first one that is torn, or is ahead of
// the log: losing an update delivers messages again and skips none.
func Load(dir *disk.Dir, logEnd int64) (stored Stored, found bool, err error) {
	stored.Groups = map[uint64]*Progress{}
	data, err := dir.Load(fileName)
	if data == nil {
		return stored, false, err
	}
	defer dir.Unmap(data)
	headBytes := len(data)
	if headBytes >= 12 {
		headBytes = min(headBytes, max(12, int(le.Uint32(data[4:]))))
	}
	head, err := record.Unseal("offsets file", magic, data[:headBytes])
	if err != nil {
		return stored, true, err
	}
	fields := record.Fields{Rest: head[min(4, len(head)):]}
	for range fields.Count() {
		stored.Epochs = append(stored.Epochs, Epoch{fields.Uint(), fields.Int()})
	}
	stored.read(&fields)
	for rest := data[headBytes:]; len(rest) > updatePrefix; {
		size := int(le.Uint32(rest[4:]))
		if size <= updatePrefix || size > len(rest) || le.Uint32(rest) != record.Checksum(0, rest[4:size]) {
			break
		}
		if isAheadOf(rest[updatePrefix:size], logEnd) {
			break
		}
		fields.Rest, rest = rest[updatePrefix:size], rest[size:]
		stored.read(&fields)
	}
	if fields.Bad {
		return stored, true, record.Damaged("the offsets file is malformed")
	}
	return stored, true, nil
}

// A Journal stores progress apart from the commit log, so that an acknowledgement waits for no write buffer, and
// needs no new blocks: the file is a full copy followed by preallocated room for updates.
type Journal struct {
	dir       *disk.Dir
	epochs    []Epoch
	roomBytes int64
	// everything encodes every group, for the full copy.
	everything func(dst []byte) []byte

	mu       sync.Mutex
	at, size int64
	update   []byte
	written  atomic.Int64 // counts the updates

	fileMu sync.Mutex // a slow sync holds only this, and so does not delay updates
	file   disk.File
	synced int64
}

// Create replaces the journal with one that holds everything.
func Create(dir *disk.Dir, epochs []Epoch, roomBytes int64, everything func(dst []byte) []byte) (*Journal, error) {
	j := &Journal{dir: dir, epochs: epochs, roomBytes: roomBytes, everything: everything, update: make([]byte, updatePrefix)}
	return j, j.rewrite()
}

func (j *Journal) rewrite() error {
	j.at, j.size = 0, 0 // should this fail, the next update tries again
	head := record.AppendInts(append([]byte(magic), 0, 0, 0, 0), len(j.epochs))
	for _, epoch := range j.epochs {
		head = record.AppendInts(head, epoch.ID, uint64(epoch.Start))
	}
	head = j.everything(head)
	le.PutUint32(head[4:], uint32(len(head)+4))
	head = le.AppendUint32(head, record.Checksum(0, head))
	size := 2*int64(len(head)) + j.roomBytes
	file, err := j.dir.Replace(fileName, size, func(out *bufio.Writer) { _, _ = out.Write(head) })
	if err != nil {
		return fmt.Errorf("write the offsets: %w", err)
	}
	j.fileMu.Lock()
	defer j.fileMu.Unlock()
	if j.file != nil {
		err = j.file.Close()
	}
	j.file, j.at, j.size, j.synced = file, int64(len(head)), size, j.written.Load()
	return err
}

// Update stores what changed appends, and with it all that earlier calls gave. That then survives a kill.
func (j *Journal) Update(changed func(dst []byte) []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file == nil {
		return ErrClosed
	}
	j.update = changed(j.update[:updatePrefix])
	size := int64(len(j.update))
	if size == updatePrefix && j.size > 0 {
		return nil
	}
	if j.at+size > j.size {
		return j.rewrite()
	}
	le.PutUint32(j.update[4:], uint32(size))
	le.PutUint32(j.update, record.Checksum(0, j.update[4:]))
	if _, err := j.file.WriteAt(j.update, j.at); err != nil {
		j.size = 0
		return fmt.Errorf("write the offsets: %w", err)
	}
	j.at += size
	j.written.Add(1)
	return nil
}

// ErrClosed comes from a journal after Close.
var ErrClosed = errors.New("the offsets file is closed")

// Sync makes the updates so far survive a power cut. Callers that wait together share one sync.
func (j *Journal) Sync() error {
	wanted := j.written.Load()
	j.fileMu.Lock()
	defer j.fileMu.Unlock()
	if j.synced >= wanted {
		return nil
	}
	if j.file == nil {
		return ErrClosed
	}
	covered := j.written.Load()
	if err := j.file.Sync(nil); err != nil {
		return fmt.Errorf("sync the offsets: %w", err)
	}
	j.synced = covered
	return nil
}

// Close releases the file, without a sync.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fileMu.Lock()
	defer j.fileMu.Unlock()
	file := j.file
	j.file = nil
	return file.Close()
}
