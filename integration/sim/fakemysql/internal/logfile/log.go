// Package logfile writes the binary log of the in-memory MySQL, in the format of MySQL 8.4. It has no lock of its own.
package logfile

import (
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"tailrace/integration/sim/fakemysql/internal/database"
)

// The identity of the server, which events carry.
const (
	Version       = "8.4.2"
	versionNumber = 80402
	ServerID      = 1
)

// ServerUUID is the source of every GTID.
var ServerUUID = uuid.MustParse("5e1f7a11-0000-4000-8000-000000000001")

// FirstOffset is where the first event of a file starts.
const FirstOffset = 4

// Settings are the server's variables that shape the log.
type Settings struct {
	Database                          string
	GTIDs, FullMetadata, MinimalImage bool
}

// A Log is the files that have not been purged. It keeps all that was written since the last purge.
type Log struct {
	Settings
	Files []*File
	// Transactions counts those ever logged. With GTIDs, it is the number of the last.
	Transactions int64
	created      int // files
}

// A File is one file of the log. A reader that holds it can go on through Next, even after a purge.
type File struct {
	Name string
	// Earlier counts the transactions before this file.
	Earlier int64
	// Groups starts with the format description. It is only appended to.
	Groups []Group
	Size   uint32
	Next   *File
}

// A Group is the events of one transaction, or one event that belongs to none.
type Group struct {
	Offset uint32
	Events []byte
	// Number counts transactions from 1, and is 0 for any other group.
	Number int64
	// SQL is the statements that made the transaction.
	SQL string
}

// End returns the offset after the group.
func (g Group) End() uint32 { return g.Offset + uint32(len(g.Events)) }

// New returns a log with one file.
func New(settings Settings, now time.Time) *Log {
	l := &Log{Settings: settings}
	l.Rotate(now)
	return l
}

// Last returns the file that is being written.
func (l *Log) Last() *File { return l.Files[len(l.Files)-1] }

// Rotate starts a new file.
func (l *Log) Rotate(now time.Time) {
	l.created++
	next := &File{Name: fmt.Sprintf("binlog.%06d", l.created), Earlier: l.Transactions, Size: FirstOffset}
	if len(l.Files) > 0 {
		l.addEvent(now, replication.ROTATE_EVENT, rotateBody(next.Name, FirstOffset))
		l.Last().Next = next
	}
	l.Files = append(l.Files, next)
	l.addEvent(now, replication.FORMAT_DESCRIPTION_EVENT, formatDescriptionBody())
	l.addEvent(now, replication.PREVIOUS_GTIDS_EVENT, l.previousGTIDsBody())
}

// Purge drops every file but the last.
func (l *Log) Purge() { l.Files = []*File{l.Last()} }

// Append logs a transaction.
func (l *Log) Append(now time.Time, transaction *database.Transaction, sql string) {
	l.Transactions++
	var events []event
	if transaction.DDL != "" {
		events = append(events, event{replication.QUERY_EVENT, l.queryBody(transaction.DDL)})
	} else {
		events = append(events, event{replication.QUERY_EVENT, l.queryBody("BEGIN")})
		for _, write := range transaction.Writes {
			events = append(events, event{replication.TABLE_MAP_EVENT, l.tableMapBody(write)}, l.rowsEvent(write))
		}
		events = append(events, event{replication.XID_EVENT, le.AppendUint64(nil, uint64(l.Transactions))})
	}
	l.add(now, Group{Number: l.Transactions, SQL: sql}, append([]event{l.gtidEvent(now, transaction.DDL != "", events)}, events...))
}

func (l *Log) addEvent(now time.Time, kind replication.EventType, body []byte) {
	l.add(now, Group{}, []event{{kind, body}})
}

func (l *Log) add(now time.Time, group Group, events []event) {
	file := l.Last()
	group.Offset, group.Events = file.Size, make([]byte, 0, sizeOf(events))
	for _, e := range events {
		file.Size += uint32(e.size())
		group.Events = e.appendTo(group.Events, header{seconds: uint32(now.Unix()), end: file.Size, checksum: true})
	}
	file.Groups = append(file.Groups, group)
}

// GTIDSet spells the set of the first so many transactions, which is empty without GTIDs.
func (l *Log) GTIDSet(transactions int64) string {
	switch {
	case !l.GTIDs || transactions == 0:
		return ""
	case transactions == 1:
		return ServerUUID.String() + ":1"
	}
	return fmt.Sprintf("%s:1-%d", ServerUUID, transactions)
}
