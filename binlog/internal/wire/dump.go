package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

const (
	heartbeat   = 500 * time.Millisecond
	dumpTimeout = 10 * time.Second
	// FirstOffset is where a binlog file's first event starts.
	FirstOffset = 4
)

// A Dump is a connection that the server is sending its binlog on.
type Dump struct {
	conn        *Conn
	checksummed bool
	event       Event
	unread      io.Reader // of the last event, if it was long
}

// DumpFile asks for the binlog from a position. Unless follow is set, the dump ends with io.EOF at the head.
func (c *Conn) DumpFile(ctx context.Context, file string, offset uint32, follow bool) (*Dump, error) {
	flags := replication.BINLOG_DUMP_NON_BLOCK
	if follow {
		flags = 0
	}
	command := binary.LittleEndian.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, offset)
	command = binary.LittleEndian.AppendUint16(command, flags)
	command = binary.LittleEndian.AppendUint32(command, readerID())
	return c.dump(ctx, append(command, file...))
}

// DumpAfter asks for every transaction that is not in the set.
func (c *Conn) DumpAfter(ctx context.Context, seen mysql.GTIDSet) (*Dump, error) {
	if c.Server.MariaDB {
		if err := c.Exec(ctx, fmt.Sprintf("SET @slave_connect_state='%s', @slave_gtid_strict_mode=1", seen)); err != nil {
			return nil, err
		}
		return c.DumpFile(ctx, "", FirstOffset, true)
	}
	set := seen.Encode()
	command := binary.LittleEndian.AppendUint32([]byte{mysql.COM_BINLOG_DUMP_GTID, 0, 0}, readerID())
	command = binary.LittleEndian.AppendUint32(command, 0) // no file name
	command = binary.LittleEndian.AppendUint64(command, FirstOffset)
	command = binary.LittleEndian.AppendUint32(command, uint32(len(set)))
	return c.dump(ctx, append(command, set...))
}

// ExcuseSilence has the connection ask, each time that the server has been silent for too long, whether to go on waiting.
func (c *Conn) ExcuseSilence(excused func() bool) { c.packets.excused = excused }

// readerID is new for each dump, since the server drops an earlier reader with the same one.
func readerID() uint32 { return 1<<31 | rand.Uint32() }

func (c *Conn) dump(ctx context.Context, command []byte) (*Dump, error) {
	// A dump locks nothing, and stands still for as long as the log is full.
	setup := fmt.Sprintf("SET net_write_timeout=600, @master_binlog_checksum='NONE', @source_binlog_checksum='NONE', @mariadb_slave_capability=4, "+
		"@master_heartbeat_period=%d, @source_heartbeat_period=%[1]d", heartbeat.Nanoseconds())
	if err := c.Exec(ctx, setup); err != nil {
		return nil, err
	}
	c.broken = true // for queries
	c.packets.timeout = dumpTimeout
	return &Dump{conn: c}, c.packets.send(command)
}

// Ready reports whether Next would return without waiting.
func (d *Dump) Ready() bool { return d.unread == nil && d.conn.packets.ready() }

// Next gives the next event, valid until the following call.
func (d *Dump) Next() (*Event, error) {
	if d.unread != nil {
		if _, err := io.Copy(io.Discard, d.unread); err != nil {
			return nil, err
		}
	}
	packet, long, err := d.conn.packets.next()
	d.unread = long
	switch {
	case err != nil:
		return nil, err
	case long != nil:
		return d.longEvent(long)
	case len(packet) == 0:
		return nil, errMalformed
	case packet[0] == mysql.ERR_HEADER:
		return nil, serverError(packet)
	case isEOF(packet):
		return nil, io.EOF
	case len(packet) < 1+eventHeaderBytes:
		return nil, errMalformed
	}
	e, raw := &d.event, packet[1:]
	e.setHeader(raw)
	e.Body = raw[eventHeaderBytes:]
	if e.Type == replication.FORMAT_DESCRIPTION_EVENT {
		// It ends with the algorithm of the events that follow, and room for a checksum of its own.
		d.checksummed = len(e.Body) > crc32.Size && e.Body[len(e.Body)-crc32.Size-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32)
	} else if d.checksummed {
		end := len(raw) - crc32.Size
		if end < eventHeaderBytes || crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
			return nil, errChecksum
		}
		e.Body = raw[eventHeaderBytes:end]
	}
	return e, nil
}

var errChecksum = errors.New("a binlog event does not match its checksum")

func (d *Dump) longEvent(message io.Reader) (*Event, error) {
	var start [1 + eventHeaderBytes]byte
	if _, err := io.ReadFull(message, start[:]); err != nil {
		return nil, err
	}
	e := &d.event
	e.setHeader(start[1:])
	e.Body, e.longBytes = nil, int64(e.Size)-eventHeaderBytes
	if d.checksummed {
		e.longBytes -= crc32.Size
		e.long = &checkedReader{message, e.longBytes, crc32.ChecksumIEEE(start[1:])}
	} else {
		e.long = io.LimitReader(message, e.longBytes)
	}
	return e, nil
}

// A checkedReader gives a long event's body, and fails in place of its last bytes if the checksum is wrong.
type checkedReader struct {
	message io.Reader
	left    int64
	sum     uint32
}

func (r *checkedReader) Read(into []byte) (int, error) {
	if r.left <= 0 {
		return 0, io.EOF
	}
	n, err := r.message.Read(into[:min(int64(len(into)), r.left)])
	r.sum = crc32.Update(r.sum, crc32.IEEETable, into[:n])
	r.left -= int64(n)
	if r.left == 0 && err == nil {
		var want [crc32.Size]byte
		if _, err = io.ReadFull(r.message, want[:]); err != nil {
			return 0, err
		}
		if r.sum != binary.LittleEndian.Uint32(want[:]) {
			return 0, errChecksum
		}
	}
	return n, err
}
