package wire

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

const (
	eventHeaderBytes = replication.EventHeaderSize
	tableIDBytes     = 6
	// maxWindowBytes is what zstd's highest level, which a session may choose, needs.
	maxWindowBytes = 128 << 20
)

// ErrUnreadable is an event that arrived whole and cannot be understood. Reading it again would not help.
var ErrUnreadable = errors.New("a binlog event cannot be decoded")

// An Event is one entry of the binlog.
type Event struct {
	Type     replication.EventType
	Seconds  uint32 // when its statement began
	ServerID uint32
	Size     uint32
	End      uint32 // the low bits of the offset after it; 0 in an event that the server made up
	Flags    uint16
	// Body is nil in a long event until Load, so that one that is not needed never sits in memory.
	Body      []byte
	long      io.Reader
	longBytes int64
}

func (e *Event) setHeader(header []byte) {
	*e = Event{
		Seconds:  binary.LittleEndian.Uint32(header),
		Type:     replication.EventType(header[4]),
		ServerID: binary.LittleEndian.Uint32(header[5:]),
		Size:     binary.LittleEndian.Uint32(header[9:]),
		End:      binary.LittleEndian.Uint32(header[13:]),
		Flags:    binary.LittleEndian.Uint16(header[17:]),
	}
}

// Load reads a long event into Body.
func (e *Event) Load() error {
	if e.long == nil {
		return nil
	}
	if e.longBytes < 0 || e.longBytes > 2*maxRowPacket {
		return ErrUnreadable
	}
	e.Body = make([]byte, e.longBytes)
	_, err := io.ReadFull(e.long, e.Body)
	e.long = nil
	return err
}

// TableID gives the number by which a table map or a rows event names its table, without loading it.
func (e *Event) TableID() (uint64, error) {
	start, err := e.peek(tableIDBytes)
	if err != nil {
		return 0, err
	}
	return uint64(binary.LittleEndian.Uint32(start)) | uint64(binary.LittleEndian.Uint16(start[4:]))<<32, nil
}

// peek returns at least that many bytes from the start of the body, without loading a long event.
func (e *Event) peek(size int) ([]byte, error) {
	start := e.Body
	if e.long != nil {
		start = make([]byte, size)
		if _, err := io.ReadFull(e.long, start); err != nil {
			return nil, err
		}
		e.long = io.MultiReader(bytes.NewReader(start), e.long)
	}
	if len(start) < size {
		return nil, ErrUnreadable
	}
	return start, nil
}

// Sum is a fingerprint of the event, by which it is recognised at a later visit.
func (e *Event) Sum() uint32 { return crc32.ChecksumIEEE(e.Body) ^ e.Seconds }

// An Inflater unpacks compressed transactions as it goes, so that their size does not matter. The zero value is ready.
type Inflater struct {
	decoder *zstd.Decoder
	input   *bufio.Reader
	buffer  []byte
}

// Each calls visit for the events inside a transaction payload.
func (f *Inflater) Each(payload *Event, visit func(*Event) error) error {
	source := &watchedReader{Reader: payload.long}
	if payload.long == nil {
		source.Reader = bytes.NewReader(payload.Body)
	}
	events, err := f.open(source)
	for err == nil {
		var inner Event
		if err = f.read(events, &inner); err == nil {
			rest := inner.long
			if err := visit(&inner); err != nil {
				return err
			}
			if rest != nil {
				_, err = io.Copy(io.Discard, rest)
			}
		}
	}
	switch {
	case source.failure != nil:
		return source.failure
	case errors.Is(err, io.EOF):
		return nil
	}
	return fmt.Errorf("%w: a compressed transaction: %w", ErrUnreadable, err)
}

func (f *Inflater) open(source io.Reader) (io.Reader, error) {
	if f.decoder == nil {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return nil, err
		}
		f.decoder, f.input, f.buffer = decoder, bufio.NewReader(nil), make([]byte, bufferBytes)
	}
	f.input.Reset(source)
	const endOfFields, compressionField, zstdCode = 0, 2, 0
	compressed := true
	for {
		field, err := f.input.Peek(3) // its type, its length, and the first byte of its value
		if err != nil {
			return nil, io.ErrUnexpectedEOF
		}
		if field[0] == endOfFields {
			_, _ = f.input.Discard(1)
			break
		}
		if field[0] == compressionField {
			compressed = field[2] == zstdCode
		}
		_, _ = f.input.Discard(2 + int(field[1]))
	}
	if !compressed {
		return f.input, nil
	}
	return f.decoder, f.decoder.Reset(f.input)
}

func (f *Inflater) read(events io.Reader, into *Event) error {
	header := f.buffer[:eventHeaderBytes]
	if _, err := io.ReadFull(events, header); err != nil {
		return err
	}
	into.setHeader(header)
	size := int64(into.Size) - eventHeaderBytes
	if size < 0 {
		return errMalformed
	}
	if size > int64(len(f.buffer)) {
		into.long, into.longBytes = io.LimitReader(events, size), size
		return nil
	}
	into.Body = f.buffer[:size]
	if _, err := io.ReadFull(events, into.Body); err != nil {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// A watchedReader tells a failed connection from damaged content, which look alike behind a decompressor.
type watchedReader struct {
	io.Reader
	failure error
}

func (r *watchedReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

// inflateMariaDB undoes log_bin_compress. Memory grows with what the data yields, where go-mysql would first
// allocate the size that it claims.
func inflateMariaDB(data []byte) ([]byte, error) {
	if len(data) < 2 || len(data) <= 1+int(data[0]&7) || data[0]&7 > 4 {
		return nil, ErrUnreadable
	}
	header := 1 + int(data[0]&7)
	claimed := int64(mysql.BFixedLengthInt(data[1:header]))
	deflated, err := zlib.NewReader(bytes.NewReader(data[header:]))
	if err != nil || claimed > 2*maxRowPacket {
		return nil, ErrUnreadable
	}
	inflated, err := io.ReadAll(io.LimitReader(deflated, claimed))
	if err != nil || int64(len(inflated)) != claimed {
		return nil, ErrUnreadable
	}
	return inflated, nil
}
