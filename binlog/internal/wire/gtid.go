package wire

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
)

// An Opening is the event that starts every transaction, with a GTID or without.
type Opening struct {
	CommittedAt int64 // microseconds, on the server's clock
	// Begins and XA are set by MariaDB, which logs no BEGIN or XA START.
	Begins, XA bool

	mariadb mysql.MariadbGTID
	origin  uuid.UUID
	tag     mysql.Tag
	number  int64 // 0 without a MySQL GTID
}

// IsOpening reports whether the event starts a transaction.
func (e *Event) IsOpening() bool {
	return e.Type == replication.GTID_EVENT || e.Type == replication.ANONYMOUS_GTID_EVENT ||
		e.Type == replication.GTID_TAGGED_LOG_EVENT || e.Type == replication.MARIADB_GTID_EVENT
}

// Opening decodes an event that starts a transaction.
func (e *Event) Opening() (o Opening, err error) {
	o.CommittedAt = int64(e.Seconds) * 1e6
	if e.Type == replication.MARIADB_GTID_EVENT {
		const standalone, preparedXA = 1, 64
		if len(e.Body) < 13 {
			return o, ErrUnreadable
		}
		o.mariadb = mysql.MariadbGTID{
			SequenceNumber: binary.LittleEndian.Uint64(e.Body), DomainID: binary.LittleEndian.Uint32(e.Body[8:]), ServerID: e.ServerID,
		}
		o.Begins, o.XA = e.Body[12]&standalone == 0, e.Body[12]&preparedXA != 0
		return o, nil
	}

	defer func() { // go-mysql's decoders trust their input
		if recover() != nil {
			err = ErrUnreadable
		}
	}()
	var decoded replication.GtidTaggedLogEvent
	if e.Type == replication.GTID_TAGGED_LOG_EVENT {
		err = decoded.Decode(e.Body)
	} else {
		err = decoded.GTIDEvent.Decode(e.Body)
	}
	if err != nil {
		return o, ErrUnreadable
	}
	o.origin, o.tag, o.number = uuid.UUID(decoded.SID), decoded.Tag, decoded.GNO
	if decoded.ImmediateCommitTimestamp != 0 {
		o.CommittedAt = int64(decoded.ImmediateCommitTimestamp)
	}
	return o, nil
}

// AddTo puts the transaction's GTID, if it has one, into a set, if there is one.
func (o *Opening) AddTo(set mysql.GTIDSet) {
	switch set := set.(type) {
	case *mysql.MysqlGTIDSet:
		if o.number != 0 {
			set.AddGTIDWithTag(o.origin, o.tag, o.number)
		}
	case *mysql.MariadbGTIDSet:
		if o.mariadb.SequenceNumber != 0 {
			set.Sets[o.mariadb.DomainID] = o.mariadb.Clone()
		}
	}
}

// ParseGTIDs reads a set as this server prints it.
func (s Server) ParseGTIDs(text string) (mysql.GTIDSet, error) {
	if s.MariaDB {
		return mysql.ParseMariadbGTIDSet(text)
	}
	return mysql.ParseMysqlGTIDSet(text)
}
