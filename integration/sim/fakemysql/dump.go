package fakemysql

import (
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tailrace/integration/sim/fakemysql/internal/logfile"
)

// A dump sends the binlog to one client.
type dump struct {
	session *session
	follow  bool // at the end of the log, wait for more
	// seen has the transactions that the client does not want. It is empty in a dump from a position.
	seen mysql.IntervalSlice

	file   *logfile.File
	group  int    // the next of the file's groups
	offset uint32 // all before it has been sent or skipped
	// skipped is set while the client has not been told how far the dump has skipped.
	skipped bool
}

func serveDump(s *session, command []byte) error {
	d := &dump{session: s, offset: logfile.FirstOffset}
	s.server.mu.Lock()
	err := d.start(s.server.log, command)
	s.server.mu.Unlock()
	if err == nil {
		err = d.run()
	} else {
		s.packets.addError(err)
	}
	return errors.Join(err, s.packets.flush())
}

func unreadable(reason string) error {
	return mysql.NewError(mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG, reason)
}

// start reads the command, and finds where in the log to begin.
func (d *dump) start(log *logfile.Log, command []byte) error {
	const fixedBytes = 11 // of either command, up to the file's name
	if len(command) < fixedBytes {
		return mysql.NewDefaultError(mysql.ER_MALFORMED_PACKET)
	}
	if d.session.settings.checksum == "" {
		return unreadable("Replica can not handle replication events with the checksum that source is configured to log")
	}
	var flags uint16
	var err error
	if command[0] == mysql.COM_BINLOG_DUMP {
		flags, err = le.Uint16(command[5:]), d.seekPosition(log, string(command[fixedBytes:]), le.Uint32(command[1:]))
	} else {
		const offsetAndLengthBytes = 12
		setAt := min(len(command), fixedBytes+int(le.Uint32(command[7:]))+offsetAndLengthBytes)
		flags, err = le.Uint16(command[1:]), d.seekGTIDs(log, command[setAt:])
	}
	if err != nil {
		return err
	}
	d.follow = flags&replication.BINLOG_DUMP_NON_BLOCK == 0
	d.session.packets.addEvent(d.file.Announcement(d.offset, d.session.settings.checksum != "NONE"))
	if d.offset > logfile.FirstOffset {
		d.session.packets.addEvent(logfile.Detached(d.file.Groups[0]))
	}
	return nil
}

func (d *dump) seekPosition(log *logfile.Log, name string, offset uint32) error {
	at := slices.IndexFunc(log.Files, func(file *logfile.File) bool { return file.Name == name || name == "" })
	if at < 0 {
		return unreadable("Could not find first log file name in binary log index file")
	}
	d.file, d.offset = log.Files[at], offset
	if offset > d.file.Size {
		return unreadable("Client requested source to start replication from position > file size")
	}
	for _, group := range d.file.Groups {
		if group.End() > offset {
			start := group.Offset
			for rest := group.Events; start < offset; start = group.End() - uint32(len(rest)) {
				_, rest = logfile.Split(rest)
			}
			if start != offset {
				return unreadable("bogus data in log event")
			}
			break
		}
		d.group++
	}
	return nil
}

// seekGTIDs begins with the newest file before which the client has every transaction.
func (d *dump) seekGTIDs(log *logfile.Log, encoded []byte) error {
	if !log.GTIDs {
		return unreadable("The replication sender thread cannot start in AUTO_POSITION mode: this server has GTID_MODE = OFF instead of ON.")
	}
	set, err := mysql.DecodeMysqlGTIDSet(encoded)
	if err != nil {
		return mysql.NewDefaultError(mysql.ER_MALFORMED_GTID_SET_ENCODING)
	}
	d.seen = (*set)[logfile.ServerUUID][mysql.Tag{}]
	if len(d.seen) > 0 && d.seen[len(d.seen)-1].Stop-1 > log.Transactions {
		return unreadable("Replica has more GTIDs than the source has, using the source's SERVER_UUID.")
	}
	for _, file := range slices.Backward(log.Files) {
		if file.Earlier == 0 || d.hasSeen(1, file.Earlier) {
			d.file = file
			return nil
		}
	}
	return unreadable("Cannot replicate because the source purged required binary logs.")
}

func (d *dump) hasSeen(first, last int64) bool {
	return slices.ContainsFunc(d.seen, func(i mysql.Interval) bool { return i.Start <= first && last < i.Stop })
}

func (d *dump) run() error {
	server, packets := d.session.server, &d.session.packets
	for {
		server.mu.Lock()
		groups, nextFile, logGrew := d.file.Groups[d.group:], d.file.Next, server.logGrew
		server.mu.Unlock()
		for _, group := range groups {
			if err := d.send(group); err != nil {
				return err
			}
		}
		d.reportSkipped()
		switch {
		case nextFile != nil:
			d.file, d.group, d.offset = nextFile, 0, logfile.FirstOffset
			packets.addEvent(d.file.Announcement(d.offset, true))
		case !d.follow:
			packets.addEOF()
			return nil
		default:
			if err := d.idle(logGrew); err != nil {
				return err
			}
		}
	}
}

func (d *dump) send(group logfile.Group) error {
	d.group++
	if d.hasSeen(group.Number, group.Number) {
		d.offset, d.skipped = group.End(), true
		return nil
	}
	d.reportSkipped()
	if group.Number != 0 {
		if err := d.session.packets.flush(); err != nil {
			return err
		}
		if err := d.session.sleep(d.session.delay("dump: ", group.SQL)); err != nil {
			return err
		}
	}
	for rest := group.Events[d.offset-group.Offset:]; len(rest) > 0; {
		var event []byte
		event, rest = logfile.Split(rest)
		d.session.packets.addEvent(event)
	}
	d.offset = group.End()
	return nil
}

func (d *dump) reportSkipped() {
	if d.skipped {
		d.session.packets.addEvent(d.file.Heartbeat(d.offset))
		d.skipped = false
	}
}

// idle waits until the log grows, or until a heartbeat is due.
func (d *dump) idle(logGrew <-chan struct{}) error {
	if err := d.session.packets.flush(); err != nil {
		return err
	}
	due, err := d.session.await(logGrew, d.session.settings.heartbeat)
	if due {
		d.session.packets.addEvent(d.file.Heartbeat(d.offset))
	}
	return err
}
