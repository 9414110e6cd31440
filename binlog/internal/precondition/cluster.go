package precondition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
)

// This file has what is particular to the members of Galera and of Group Replication.

// Galera is the state of a Galera node.
type Galera struct {
	State   string // wsrep_local_state_comment
	Primary bool   // it is in the part of the cluster that has a quorum
	Ready   bool   // it takes queries
}

// Group is the state of a member of Group Replication.
type Group struct {
	Denied bool // the user may not read the rest
	// CaughtUp is set if a causal read has shown, without the grant, that a writable member has all of its group's changes.
	CaughtUp bool
	State    string
	// NoQuorum is set when the member cannot reach a majority. It still calls itself ONLINE then.
	NoQuorum bool
	// Received is the GTIDs that the member has been sent. Queued counts those sent and not yet certified.
	Received string
	Queued   int
}

const (
	// sampleTimeout is shorter than the time limit of a sample, so that the error names the member's delay.
	sampleTimeout = 3 * time.Second
	// catchUpTimeout is shorter than the session's wait_timeout, after which Group Replication gives up by itself.
	catchUpTimeout = 15 * time.Second

	online      = "ONLINE"
	groupDenied = "the user cannot read this server's state and delay in Group Replication"
)

// readGalera also waits for a synced node to catch up. So a node's delay needs no measuring: the head that is read
// next includes those changes. Its receive queue would not do, since it lacks the transactions that are being applied.
func (f *Facts) readGalera(ctx context.Context, conn *wire.Conn) error {
	if !f.Server.IsGalera() {
		return nil
	}
	status, err := conn.GlobalStatus(ctx, "wsrep_local_state_comment", "wsrep_cluster_status", "wsrep_ready")
	if err != nil {
		return err
	}
	f.Galera = &Galera{
		State:   status["wsrep_local_state_comment"],
		Primary: strings.EqualFold(status["wsrep_cluster_status"], "Primary"),
		Ready:   status["wsrep_ready"] == "ON" && cmp.Or(f.Server.Variables["wsrep_reject_queries"], "NONE") == "NONE",
	}
	if !f.Galera.synced() {
		return nil
	}
	return galeraRead.await(ctx, conn, sampleTimeout)
}

func (g *Galera) synced() bool { return g.Primary && g.Ready && g.State == "Synced" }

// groupTables are what groupSQL needs SELECT on.
var groupTables = []string{"replication_group_members", "replication_group_member_stats", "replication_connection_status"}

const groupSQL = `SELECT
(SELECT MEMBER_STATE FROM performance_schema.replication_group_members WHERE MEMBER_ID = @@server_uuid),
(SELECT COUNT_TRANSACTIONS_IN_QUEUE FROM performance_schema.replication_group_member_stats WHERE MEMBER_ID = @@server_uuid),
(SELECT RECEIVED_TRANSACTION_SET FROM performance_schema.replication_connection_status WHERE CHANNEL_NAME = 'group_replication_applier'),
(SELECT 2 * SUM(MEMBER_STATE = 'UNREACHABLE') >= COUNT(*) FROM performance_schema.replication_group_members)`

func (f *Facts) readGroup(ctx context.Context, conn *wire.Conn) error {
	if !f.Server.InGroup() {
		return nil
	}
	f.Group = &Group{}
	err := conn.Query(ctx, groupSQL, func(values [][]byte) error {
		f.Group.State = cmp.Or(string(values[0]), "OFFLINE")
		f.Group.Queued, _ = strconv.Atoi(string(values[1]))
		f.Group.Received = strings.ReplaceAll(string(values[2]), "\n", "")
		f.Group.NoQuorum = string(values[3]) == "1"
		return nil
	})
	f.Group.Denied = wire.IsDenied(err)
	if !f.Group.Denied {
		return err
	}
	// A read-only member may have left its group, and would then wait for nothing. MySQL 5.7 has no causal read.
	if f.readOnly() || f.Server.IsMySQL57() {
		return nil
	}
	f.Group.CaughtUp = true
	return groupRead.await(ctx, conn, sampleTimeout)
}

// A causalRead is a statement that, under a session's setting, waits until the member has applied all that its cluster
// had committed. It writes nothing and needs no grant.
type causalRead struct {
	member, variable, value, statement string
}

var (
	galeraRead = causalRead{"Galera node", "wsrep_sync_wait", "1", "SELECT 1"}
	groupRead  = causalRead{"member of Group Replication", "group_replication_consistency", "'BEFORE'", "COMMIT"}
)

func (r causalRead) await(ctx context.Context, conn *wire.Conn, limit time.Duration) error {
	err := conn.Exec(ctx, "SET SESSION "+r.variable+" = "+r.value)
	if wire.ErrorCode(err) == mysql.ER_UNKNOWN_SYSTEM_VARIABLE { // MySQL before 8.0.14
		return nil
	} else if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = conn.Exec(bounded, r.statement)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("this %s is more than %s behind its cluster, or has lost contact with it. "+
			"To fix it: see SHOW PROCESSLIST there for what blocks its applier", r.member, limit)
	}
	if code := wire.ErrorCode(err); code != 0 { // it must not pass for an error of a table or a row
		err = fmt.Errorf("this %s cannot catch up with its cluster (error %d)", r.member, code)
	} else if err != nil {
		return err
	}
	return errors.Join(err, conn.Exec(ctx, "SET SESSION "+r.variable+" = DEFAULT"))
}

// AwaitCluster returns once SELECT on a member sees all that any member had committed. On another server it does nothing.
func AwaitCluster(ctx context.Context, conn *wire.Conn) error {
	if conn.Server.IsGalera() {
		return galeraRead.await(ctx, conn, catchUpTimeout)
	}
	if !conn.Server.InGroup() {
		return nil
	}
	if err := groupRead.await(ctx, conn, catchUpTimeout); err != nil {
		return err
	}
	// A member that has left its group waits for nothing. It is read-only, unless it now stands alone.
	readOnly, err := conn.Value(ctx, "SELECT @@global.read_only")
	if err != nil || readOnly == "0" {
		return err
	}
	facts := Facts{Server: conn.Server}
	if err := facts.readGroup(ctx, conn); err != nil {
		return err
	}
	return facts.Detached()
}

// Detached says why a member is not receiving its cluster's changes. It is nil for any other server.
func (f *Facts) Detached() error {
	problems := slices.Concat(f.galeraState(), f.groupState())
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%s. To fix it: %s", problems[0].Cause, problems[0].Fix)
}

func (f *Facts) clusterProblems() (problems []Problem) {
	if f.Galera != nil {
		problems = f.unloggedUpdates("a Galera node")
	}
	if f.Group != nil && f.Group.Denied && !f.Group.CaughtUp {
		// Even a writable member may be late, or cut off. Its binlog is followed meanwhile, but nothing is called up to date.
		problems = append(problems, Problem{Cause: groupDenied, Fix: f.groupGrants(), MayPass: !f.readOnly()})
	}
	return slices.Concat(problems, f.galeraState(), f.groupState())
}

func (f *Facts) clusterWarnings() []Problem {
	if f.Group != nil && f.Group.CaughtUp {
		return []Problem{{Cause: groupDenied + ", which is needed once it is a secondary", Fix: f.groupGrants()}}
	}
	if f.Galera == nil || !f.Server.MariaDB || f.Server.SharesGaleraGTIDs() {
		return nil
	}
	return []Problem{{
		Cause: "this Galera node's GTIDs may differ from the other nodes', so a switch to another node reads every table again",
		Fix:   "on every node, set wsrep_gtid_mode = ON, the same wsrep_gtid_domain_id, and a gtid_domain_id that differs from it",
	}}
}

func (f *Facts) galeraState() []Problem {
	if f.Galera == nil || f.Galera.synced() {
		return nil
	}
	state := f.Galera.State
	if !f.Galera.Primary {
		state = "cut off from the primary component"
	} else if state == "Synced" {
		state = "refusing queries (see wsrep_ready and wsrep_reject_queries)"
	}
	// A state transfer by mysqldump replaces the tables of a running node. The other methods replace its binlog too,
	// which the stream notices.
	mayBeReloaded := f.Server.Variables["wsrep_sst_method"] == "mysqldump" && !strings.HasPrefix(state, "Donor")
	return []Problem{{
		Cause: "this Galera node is not synced with its cluster: it is " + state,
		Fix:   "wait until wsrep_local_state_comment is Synced, or point source.url at a node that is",
		Hides: mayBeReloaded, MayPass: true,
	}}
}

func (f *Facts) groupGrants() string {
	grants := make([]string, len(groupTables))
	for i, table := range groupTables {
		grants[i] = MissingGrant(f.Account, "SELECT ON performance_schema."+table).Fix
	}
	return strings.Join(grants, " ")
}

func (f *Facts) groupState() []Problem {
	switch {
	case f.Group == nil || f.Group.Denied || f.Promoted():
		return nil
	case f.Group.State != online:
		return []Problem{{
			Cause: "this member of Group Replication is " + f.Group.State + ", not ONLINE, so it lacks the group's changes",
			Fix: "wait for it to recover, run START GROUP_REPLICATION, or point source.url at a member that is ONLINE. " +
				"If it has left the group for good, remove group_replication_group_name from its settings",
			MayPass: true,
		}}
	case f.Group.NoQuorum:
		return []Problem{{
			Cause:   "this member of Group Replication cannot reach a majority of its group, which may be going on without it",
			Fix:     "restore the network or the other members, or point source.url at a member that has a quorum",
			MayPass: true,
		}}
	}
	return nil
}
