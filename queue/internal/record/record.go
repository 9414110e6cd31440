// Package record encodes and decodes the frames of the commit log. A frame is one atomic batch: a header, then entries
// that each carry a checksum of their own, so that a consumer can verify one message without reading its batch.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

// Version is the newest frame format that this build reads, and the one that it writes.
const Version = 1

// Limits of a batch and its parts, in bytes.
const (
	MaxBodyBytes  = 96 << 20
	MaxKeyBytes   = 1 << 20
	MaxRouteBytes = 64 << 10
	MaxFrameBytes = 1 << 30
)

// HeaderBytes is the size of a frame's header.
const HeaderBytes = 36

const (
	magic        = "TRB"
	entryPrefix  = 9               // checksum, size, kind
	messageHead  = entryPrefix + 8 // distance to the route, key length
	messageStamp = 22              // topic, queue, offset, time
)

// Errors that every stored format of the broker shares.
var (
	ErrDamaged     = errors.New("the queue's files are damaged")
	ErrNewerFormat = errors.New("the queue's files were written by a newer version of Tailrace")
	ErrTooLarge    = errors.New("too large for the queue")
	ErrInvalid     = errors.New("invalid request")
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Checksum continues a CRC-32C, which starts at zero.
func Checksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }

// Damaged returns an ErrDamaged with its cause.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Invalid returns an ErrInvalid with its cause.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Newer returns an ErrNewerFormat that names the format.
func Newer(name string, found, known byte) error {
	return fmt.Errorf("%w: the %s has format %d and this build reads up to %d; run the newer version",
		ErrNewerFormat, name, found, known)
}

// A Kind says what an entry holds.
type Kind byte

// The kinds of entry. Catalog entries are the broker's own state: its topics and groups.
const (
	KindRoute Kind = iota + 1
	KindMessage
	KindPut
	KindDelete
	KindCatalogPut
	KindCatalogDelete
)

// A Message is one record as a consumer receives it.
type Message struct {
	*Route
	Offset   int64
	StoredAt time.Time
	Key      []byte
	Body     []byte
}

// A Header starts a frame.
type Header struct {
	Position int64 // where the frame starts in the log
	Flushed  int64 // how far the log was synced when the frame was written
	StoredAt int64 // Unix nanoseconds
	Size     int   // of the whole frame
}

func (h Header) put(frame []byte) {
	copy(frame, magic)
	frame[3] = Version
	le.PutUint64(frame[8:], uint64(h.Position))
	le.PutUint64(frame[16:], uint64(h.Flushed))
	le.PutUint64(frame[24:], uint64(h.StoredAt))
	le.PutUint32(frame[32:], uint32(h.Size))
	le.PutUint32(frame[4:], headerChecksum(frame))
}

func headerChecksum(frame []byte) uint32 {
	return Checksum(Checksum(0, frame[:4]), frame[8:HeaderBytes])
}

// A Stamp is what the broker gives a message at append.
type Stamp struct {
	Topic    uint32
	Queue    int
	Offset   int64
	StoredAt int64
}

func (s Stamp) put(dst []byte) {
	_ = dst[messageStamp-1]
	le.PutUint32(dst, s.Topic)
	le.PutUint16(dst[4:], uint16(s.Queue))
	le.PutUint64(dst[6:], uint64(s.Offset))
	le.PutUint64(dst[14:], uint64(s.StoredAt))
}

func readStamp(src []byte) Stamp {
	_ = src[messageStamp-1]
	return Stamp{le.Uint32(src), int(le.Uint16(src[4:])), int64(le.Uint64(src[6:])), int64(le.Uint64(src[14:]))}
}
