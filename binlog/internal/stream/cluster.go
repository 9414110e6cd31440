package stream

import (
	"context"
	"errors"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
)

// This file has what the stream does when the address leads to another member of a cluster.

var errMemberBehind = errors.New("the member that now answers at MySQL's address has not caught up with its cluster yet")

// awaitMember returns the head to go on with. Before the stream moves to another member, or copies from one after a
// gap, that member must have all that the cluster has committed. Otherwise documents would return to an older state.
func (s *Stream) awaitMember(ctx context.Context, conn upstream.Conn, facts *precondition.Facts) (wire.Head, error) {
	from := s.sequencer.ResumeAt().Server
	if !conn.Server().InCluster() || from == "" || from == facts.Head.Server && s.gap == nil {
		return facts.Head, nil
	}
	if err := facts.Detached(); err != nil {
		return wire.Head{}, err
	}
	s.progress.Disconnected(errMemberBehind)
	if err := conn.AwaitCluster(ctx); err != nil {
		return wire.Head{}, err
	}
	return conn.Head(ctx)
}

// galeraGTIDScope names the cluster in which a MariaDB node's GTIDs are valid, or is empty if they are only its own.
func galeraGTIDScope(server wire.Server) string {
	if !server.MariaDB || !server.SharesGaleraGTIDs() || server.Cluster == "" {
		return ""
	}
	return server.Cluster + "/" + server.Variables["wsrep_gtid_domain_id"]
}

// requireSharedGTIDs gives a gapError if either server is a Galera node whose GTIDs mean nothing on the other. MariaDB
// would accept such a GTID, as the name of another transaction.
func requireSharedGTIDs(from sequencer.Checkpoint, to wire.Server) error {
	if wire.IsGaleraNodeID(from.Server) && from.GTIDScope == "" || wire.IsGaleraNodeID(to.ID) && (from.GTIDScope == "" || from.GTIDScope != galeraGTIDScope(to)) {
		return &gapError{"another server answers at MySQL's address, and Galera nodes share their GTIDs only within a cluster that has wsrep_gtid_mode"}
	}
	return nil
}

// gtidsOnNode translates a position for another Galera node, whose binlog ends at head. Only the cluster's domain is
// shared. The node would send its local transactions from the first one on, so the result is past those.
func gtidsOnNode(position, head string, node wire.Server) (string, error) {
	read, readErr := mysql.ParseMariadbGTIDSet(position)
	logged, loggedErr := mysql.ParseMariadbGTIDSet(head)
	shared, domainErr := strconv.ParseUint(node.Variables["wsrep_gtid_domain_id"], 10, 32)
	if errors.Join(readErr, loggedErr, domainErr) != nil {
		return "", &gapError{"the stored GTIDs are another kind of server's"}
	}
	ours, _ := read.(*mysql.MariadbGTIDSet)
	theirs, _ := logged.(*mysql.MariadbGTIDSet)
	if ours.Sets[uint32(shared)] == nil {
		return "", &gapError{"another Galera node answers at MySQL's address, and no GTID of the cluster has been read yet"}
	}
	theirs.Sets[uint32(shared)] = ours.Sets[uint32(shared)]
	for domain, last := range theirs.Sets {
		isLocal := strconv.FormatUint(uint64(last.ServerID), 10) == node.Variables["server_id"]
		if known := ours.Sets[domain]; !isLocal && (known == nil || *known != *last) {
			return "", &gapError{"another Galera node answers at MySQL's address, and it has other transactions from outside the cluster"}
		}
	}
	return theirs.String(), nil
}

// moveToNode changes the stream's GTIDs for those that mean the same on another Galera node.
func moveToNode(ctx context.Context, tx *sequencer.Tx, conn upstream.Conn, head wire.Head) error {
	logged, err := conn.GTIDsAt(ctx, head)
	if err != nil {
		return err
	}
	gtids, err := gtidsOnNode(tx.Cursor.Checkpoint.GTIDs, logged, conn.Server())
	if err == nil {
		tx.Cursor.Checkpoint.GTIDs, tx.Cursor.GTIDs = gtids, nil
	}
	return err
}
