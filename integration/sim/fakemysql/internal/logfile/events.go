package logfile

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

var le = binary.LittleEndian

type event struct {
	kind replication.EventType
	body []byte
}

type header struct {
	seconds, end uint32
	flags        uint16
	checksum     bool
}

func (e event) size() int { return replication.EventHeaderSize + len(e.body) + crc32.Size }

func sizeOf(events []event) (size int) {
	for _, e := range events {
		size += e.size()
	}
	return size
}

func (e event) appendTo(out []byte, h header) []byte {
	start, size := len(out), e.size()
	if !h.checksum {
		size -= crc32.Size
	}
	out = append(le.AppendUint32(out, h.seconds), byte(e.kind))
	out = le.AppendUint32(out, ServerID)
	out = le.AppendUint32(out, uint32(size))
	out = le.AppendUint32(out, h.end)
	out = append(le.AppendUint16(out, h.flags), e.body...)
	if h.checksum {
		out = le.AppendUint32(out, crc32.ChecksumIEEE(out[start:]))
	}
	return out
}

// Split returns the first of some encoded events, and the rest.
func Split(events []byte) (first, rest []byte) {
	const sizeAt = 9
	size := le.Uint32(events[sizeAt:])
	return events[:size], events[size:]
}

// Announcement returns the event by which a dump says which file follows. It is in no file.
func (f *File) Announcement(offset uint32, checksum bool) []byte {
	return event{replication.ROTATE_EVENT, rotateBody(f.Name, offset)}.appendTo(nil, header{flags: replication.LOG_EVENT_ARTIFICIAL_F, checksum: checksum})
}

// Heartbeat returns the event by which a dump says how far it has come.
func (f *File) Heartbeat(offset uint32) []byte {
	return event{replication.HEARTBEAT_EVENT, []byte(f.Name)}.appendTo(nil, header{end: offset, checksum: true})
}

// Detached returns a file's format description as a dump sends it when it starts further on: with no position.
func Detached(description Group) []byte {
	return event{replication.FORMAT_DESCRIPTION_EVENT, formatDescriptionBody()}.appendTo(nil, header{seconds: le.Uint32(description.Events), checksum: true})
}

func rotateBody(file string, offset uint32) []byte {
	return append(le.AppendUint64(nil, uint64(offset)), file...)
}

// fixedPartSizes has, for each type of event, the size of the part of its body that every such event has.
var fixedPartSizes = []byte{
	0, 13, 0, 8, 0, 0, 0, 0, 4, 0, 4, 0, 0, 0, 99, 0, 4, 26, 8, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 10, 10, 10, 42, 42, 0, 18, 52, 0, 10, 40, 0, 0,
}

func formatDescriptionBody() []byte {
	const formatVersion, versionBytes, createdBytes = 4, 50, 4
	body := make([]byte, 2+versionBytes+createdBytes)
	le.PutUint16(body, formatVersion)
	copy(body[2:], Version)
	return slices.Concat(body, []byte{replication.EventHeaderSize}, fixedPartSizes, []byte{byte(replication.BINLOG_CHECKSUM_ALG_CRC32)})
}

func (l *Log) previousGTIDsBody() []byte {
	set, _ := mysql.ParseMysqlGTIDSet(l.GTIDSet(l.Transactions)) // we spelled it ourselves
	return set.Encode()
}

// gtidEvent returns the event that opens the newest transaction, whose other events are given.
func (l *Log) gtidEvent(now time.Time, isDDL bool, rest []event) event {
	const logicalClock, timestampBytes, versionBytes = 2, 7, 4
	e := event{replication.ANONYMOUS_GTID_EVENT, make([]byte, 1+len(ServerUUID)+8, 64)}
	if isDDL {
		e.body[0] = 1 // the transaction may hold statements
	}
	if l.GTIDs {
		e.kind = replication.GTID_EVENT
		copy(e.body[1:], ServerUUID[:])
		le.PutUint64(e.body[1+len(ServerUUID):], uint64(l.Transactions))
	}
	inFile := uint64(l.Transactions - l.Last().Earlier)
	e.body = le.AppendUint64(le.AppendUint64(append(e.body, logicalClock), inFile-1), inFile)
	e.body = append(e.body, le.AppendUint64(nil, uint64(now.UnixMicro()))[:timestampBytes]...)
	// The transaction's length counts the bytes that spell it.
	others, length := e.size()+versionBytes+sizeOf(rest), []byte{}
	for range 3 {
		length = mysql.PutLengthEncodedInt(uint64(others + len(length)))
	}
	e.body = le.AppendUint32(append(e.body, length...), versionNumber)
	return e
}

func (l *Log) queryBody(sql string) []byte {
	const flagsCode, modeCode, defaultSQLMode = 0, 1, 0x45a00020
	status := le.AppendUint64([]byte{flagsCode, 0, 0, 0, 0, modeCode}, defaultSQLMode)
	body := make([]byte, 8, 32+len(l.Database)+len(sql)) // the thread and the time taken
	body = append(body, byte(len(l.Database)), 0, 0)     // and no error
	body = append(le.AppendUint16(body, uint16(len(status))), status...)
	return append(append(append(body, l.Database...), 0), sql...)
}
