package wire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// replay is a socket that gives fixed bytes, a few at a time.
type replay struct {
	net.Conn
	data *bytes.Reader
}

func (r replay) Read(into []byte) (int, error)   { return r.data.Read(into[:min(len(into), 70_000)]) }
func (replay) SetReadDeadline(_ time.Time) error { return nil }

func dumpOf(stream []byte, checksummed bool) *Dump {
	return &Dump{conn: &Conn{packets: packets{socket: replay{data: bytes.NewReader(stream)}, buffer: make([]byte, bufferBytes)}}, checksummed: checksummed}
}

func event(kind replication.EventType, body []byte, checksummed bool) []byte {
	raw := append(make([]byte, eventHeaderBytes), body...)
	raw[4] = byte(kind)
	if !checksummed {
		binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)))
		return raw
	}
	binary.LittleEndian.PutUint32(raw[9:], uint32(len(raw)+crc32.Size))
	return binary.LittleEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
}

func framed(events ...[]byte) (stream []byte) {
	for _, raw := range events {
		for message := append([]byte{0}, raw...); ; message = message[maxPayload:] {
			size := min(len(message), maxPayload)
			stream = append(append(stream, byte(size), byte(size>>8), byte(size>>16), 0), message[:size]...)
			if size < maxPayload {
				break
			}
		}
	}
	return stream
}

func TestEventsOfEverySizeAreLoadedOrSkipped(t *testing.T) {
	const framing = 1 + eventHeaderBytes + crc32.Size
	for _, size := range []int{6, bufferBytes - framing, bufferBytes - framing + 1, maxPayload - framing, maxPayload + 5} {
		body := bytes.Repeat([]byte{1, 2, 3}, size)[:size]
		long := event(replication.WRITE_ROWS_EVENTv2, body, true)
		dump := dumpOf(framed(long, long, event(replication.XID_EVENT, nil, true)), true)
		first, err := dump.Next()
		if err != nil {
			t.Fatal(err)
		}
		if id, err := first.TableID(); id != 0x030201030201 || err != nil || first.Load() != nil || !bytes.Equal(first.Body, body) {
			t.Errorf("an event of %d bytes: id %x, %v, %d bytes loaded", size, id, err, len(first.Body))
		}
		_, _ = dump.Next()
		if last, err := dump.Next(); err != nil || last.Type != replication.XID_EVENT {
			t.Errorf("after skipping %d bytes: %v, %v", size, last, err)
		}
	}
}

func TestDamagedEventIsRefused(t *testing.T) {
	for _, size := range []int{10, 2 * bufferBytes} {
		raw := event(replication.WRITE_ROWS_EVENTv2, make([]byte, size), true)
		raw[eventHeaderBytes+3]++
		e, err := dumpOf(framed(raw), true).Next()
		if err == nil {
			err = e.Load()
		}
		if !errors.Is(err, errChecksum) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func payload(inner []byte) []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return encoder.EncodeAll(inner, []byte{2, 1, 0, 3, 3, 0xfc, 1, 1, 0})
}

func TestCompressedTransactionIsWalked(t *testing.T) {
	inner := bytes.Join([][]byte{
		event(replication.WRITE_ROWS_EVENTv2, make([]byte, 3*bufferBytes), false), event(replication.XID_EVENT, []byte("last"), false),
	}, nil)
	var bodies []string
	visit := func(e *Event) error {
		bodies = append(bodies, string(e.Body))
		return nil
	}
	if err := new(Inflater).Each(&Event{Body: payload(inner)}, visit); err != nil || len(bodies) != 2 || bodies[1] != "last" {
		t.Errorf("got %q, %v", bodies, err)
	}
	if err := new(Inflater).Each(&Event{Body: payload(inner[:len(inner)-2])}, visit); !errors.Is(err, ErrUnreadable) {
		t.Errorf("a cut payload: %v", err)
	}
	lost := errors.New("connection lost")
	broken := io.MultiReader(bytes.NewReader(payload(inner)[:20]), failing{lost})
	if err := new(Inflater).Each(&Event{long: broken}, visit); !errors.Is(err, lost) || errors.Is(err, ErrUnreadable) {
		t.Errorf("a lost connection must not count as a damaged binlog: %v", err)
	}
}

func TestMariaDBCompressionIsNotTakenAtItsWord(t *testing.T) {
	var deflated bytes.Buffer
	writer := zlib.NewWriter(&deflated)
	if _, err := writer.Write([]byte("rows")); errors.Join(err, writer.Close()) != nil {
		t.Fatal(err)
	}
	claiming := func(size uint32) []byte {
		return append(binary.BigEndian.AppendUint32([]byte{0x84}, size), deflated.Bytes()...)
	}
	if got, err := inflateMariaDB(claiming(4)); err != nil || string(got) != "rows" {
		t.Errorf("got %q, %v", got, err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := inflateMariaDB(claiming(1 << 30))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrUnreadable) || allocated > 1<<24 {
		t.Errorf("a claim of 1 GiB: %v, after allocating %d bytes", err, allocated)
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func TestPositionsFollowFileNumbers(t *testing.T) {
	ordered := []Position{{File: "b.999999", Offset: 4}, {File: "b.999999", Offset: 1 << 33}, {File: "b.1000000", Offset: 4}}
	for i, a := range ordered {
		for j, b := range ordered {
			if a.Before(b) != (i < j) {
				t.Errorf("%s before %s: %v", a, b, a.Before(b))
			}
		}
	}
}

func FuzzEvents(f *testing.F) {
	for _, kind := range []replication.EventType{
		replication.QUERY_EVENT, replication.UPDATE_ROWS_EVENTv2, replication.TABLE_MAP_EVENT, replication.GTID_EVENT,
		replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT, replication.XA_PREPARE_LOG_EVENT,
	} {
		f.Add(framed(event(kind, bytes.Repeat([]byte{2, 0, 1}, 20), false)))
	}
	f.Add(framed(event(replication.TRANSACTION_PAYLOAD_EVENT, payload(event(replication.XID_EVENT, nil, false)), false)))
	var inflater Inflater
	f.Fuzz(func(t *testing.T, stream []byte) {
		dump := dumpOf(stream, false)
		for e, err := dump.Next(); err == nil && e.long == nil; e, err = dump.Next() {
			if rows, err := e.Rows(); err == nil && !rowsFormats[e.Type].compressed && len(rows.Images) > len(e.Body) {
				t.Errorf("%d bytes of images in a body of %d", len(rows.Images), len(e.Body))
			}
			_, _ = e.Query()
			_, _ = e.TableName()
			_, _ = e.Opening()
			_, _, _ = e.Prepare()
			_, _, _ = e.Rotation()
			_ = inflater.Each(e, func(*Event) error { return nil })
		}
	})
}
