package binlog

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

// A point is all that the stream had received at one moment. The binlog runs ahead of SELECT, so a read that is to
// be at least as new must first wait for the point to become visible.
type point struct {
	session      int
	server       string
	transactions int64
	gtids        string
}

// point must be called in turn.
func (s *Source) point() point {
	r := &s.reader
	p := point{session: r.sessions, server: r.server.ID, transactions: r.opened.Load()}
	if s.writer.gtids != nil && r.server.HasGTIDs() && !r.server.MariaDB {
		seen := s.writer.gtids.Clone()
		r.transaction.opening.AddTo(seen)
		p.gtids = seen.String()
	}
	return p
}

// readAfter reads once a point is visible, and gives the head as it stood after the read.
func (s *Source) readAfter(ctx context.Context, p point, read func(*wire.Conn) error) (wire.Place, error) {
	var head wire.Head
	err := s.db.pool.With(ctx, func(conn *wire.Conn) (err error) {
		if err = s.awaitVisible(ctx, conn, p); err == nil {
			err = read(conn)
		}
		if err == nil {
			head, err = conn.Head(ctx)
		}
		return err
	})
	return head.Place, err
}

func (s *Source) awaitVisible(ctx context.Context, conn *wire.Conn, p point) error {
	visible := func() (bool, error) { return s.hasCommitted(ctx, conn, p.transactions) }
	if conn.Server.MariaDB {
		head, err := conn.Head(ctx)
		if err != nil {
			return err
		}
		visible = func() (bool, error) { return hasSnapshotAt(ctx, conn, head.Place) }
	} else if conn.Server.HasGTIDs() {
		visible = func() (bool, error) { return hasExecuted(ctx, conn, p.gtids) }
	}
	return pace.Poll(ctx, func() (bool, error) {
		if err := s.progress.noteServer(conn.Server.ID); err != nil {
			return false, err
		}
		if p.server != conn.Server.ID || p.transactions > s.reader.opened.Load() {
			return false, errSpoiled
		}
		return visible()
	})
}

func hasExecuted(ctx context.Context, conn *wire.Conn, gtids string) (bool, error) {
	contained, err := conn.Value(ctx, fmt.Sprintf("SELECT GTID_SUBSET(%s, @@global.gtid_executed)", wire.QuoteText(gtids)))
	return contained == "1", err
}

func hasSnapshotAt(ctx context.Context, conn *wire.Conn, head wire.Place) (bool, error) {
	var snapshot wire.Place
	err := conn.Query(ctx, "SHOW STATUS LIKE 'binlog_snapshot_%'", func(values [][]byte) error {
		if strings.EqualFold(string(values[0]), "binlog_snapshot_file") {
			snapshot.File = string(values[1])
		} else {
			snapshot.Offset, _ = strconv.ParseUint(string(values[1]), 10, 64)
		}
		return nil
	})
	return !snapshot.Before(head), err
}

// hasCommitted needs no GTIDs and takes no lock. MySQL counts the transactions that are in the binlog and not yet
// committed. They commit in binlog order, so those are the last ones: all but that many of the received are visible.
func (s *Source) hasCommitted(ctx context.Context, conn *wire.Conn, transactions int64) (bool, error) {
	received := s.reader.opened.Load()
	text, err := conn.Value(ctx, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
	if err != nil {
		return false, err
	}
	ongoing, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return false, &ProblemError{"this server has no GTIDs and does not count its ongoing commits", precondition.HowToSet(conn.Server, "gtid_mode", "ON")}
	}
	if conn.Server.Variables["gtid_mode"] != "OFF" { // on the way to GTIDs, some transactions have one
		owned, err := conn.Value(ctx, "SELECT @@global.gtid_owned")
		if err != nil {
			return false, err
		}
		ongoing += int64(strings.Count(owned, "#"))
	}
	return ongoing == 0 || received-ongoing >= transactions && conn.Server.Variables["binlog_order_commits"] != "OFF", nil
}
