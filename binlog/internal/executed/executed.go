// Package executed tells whether the server has committed the transactions of a GTID set. On a replica, that is how a
// caller learns that its write on the primary has arrived.
package executed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/upstream"
	"tailrace/internal/pace"
)

// askEvery spaces the queries, however many callers wait.
const askEvery = 5 * time.Millisecond

// ErrUnusable is a set that no amount of waiting would bring: it is malformed, or the server has no GTIDs.
var ErrUnusable = errors.New("cannot wait for this GTID set")

// A Lookup shares its queries among the callers who are waiting when one begins.
type Lookup struct {
	db upstream.Server
	// begun counts the queries, which orders them against a call where a clock may not.
	begun atomic.Uint64

	asking  pace.Lock
	askedAt time.Time
	last    answer
}

type answer struct {
	number  uint64 // of the query
	mariaDB bool
	gtids   string
}

// New makes a Lookup.
func New(db upstream.Server) *Lookup { return &Lookup{db: db} }

// Contains reports whether the server has executed all of a set, which is in that server's own form.
func (l *Lookup) Contains(ctx context.Context, set string) (bool, error) {
	found, err := l.ask(ctx)
	if err != nil {
		return false, err
	}
	// The mysql client prints the line breaks in a set as \n.
	set = strings.Join(strings.Fields(strings.ReplaceAll(set, `\n`, "")), "")
	if found.mariaDB {
		return containsMariaDB(found.gtids, set)
	}
	return containsMySQL(found.gtids, set)
}

// ask gives the answer to a query that began after this call.
func (l *Lookup) ask(ctx context.Context) (answer, error) {
	earlier := l.begun.Load()
	if err := l.asking.Lock(ctx); err != nil {
		return answer{}, err
	}
	defer l.asking.Unlock()
	if l.last.number > earlier {
		return l.last, nil
	}
	if err := pace.Sleep(ctx, askEvery-time.Since(l.askedAt)); err != nil {
		return answer{}, err
	}
	found := answer{number: l.begun.Add(1)}
	l.askedAt = time.Now()
	err := l.db.With(ctx, func(conn upstream.Conn) (err error) {
		var enabled bool
		found.mariaDB = conn.Server().MariaDB
		if found.gtids, enabled, err = conn.Executed(ctx); err == nil && !enabled {
			return fmt.Errorf("%w: the source has no GTIDs. To fix it: wait without a set, or turn on MySQL's gtid_mode", ErrUnusable)
		}
		return err
	})
	if err == nil {
		l.last = found
	}
	return found, err
}

func containsMySQL(executed, set string) (bool, error) {
	wanted, err := mysql.ParseMysqlGTIDSet(set)
	if err != nil || set == "" {
		return false, fmt.Errorf("%w: MySQL's are written as 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5, with commas between several; "+
			"SELECT @@global.gtid_executed gives one", ErrUnusable)
	}
	have, err := mysql.ParseMysqlGTIDSet(executed)
	return err == nil && have.Contain(wanted), err
}

// containsMariaDB compares as MASTER_GTID_WAIT does: by the sequence number in each domain, whichever server gave it.
func containsMariaDB(executed, set string) (bool, error) {
	wanted, ok := highestByDomain(set)
	if !ok || len(wanted) == 0 {
		return false, fmt.Errorf("%w: MariaDB's are written as 0-1-100, with commas between several; SELECT @@last_gtid gives one", ErrUnusable)
	}
	have, _ := highestByDomain(executed) // the server has written it
	for domain, sequence := range wanted {
		if have[domain] < sequence {
			return false, nil
		}
	}
	return true, nil
}

func highestByDomain(list string) (highest map[uint32]uint64, ok bool) {
	highest = map[uint32]uint64{}
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		gtid, err := mysql.ParseMariadbGTID(text)
		if err != nil {
			return nil, false
		}
		highest[gtid.DomainID] = max(highest[gtid.DomainID], gtid.SequenceNumber)
	}
	return highest, true
}
