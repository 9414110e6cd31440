package servers

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// ReplicateFrom makes s a replica of primary, from the first transaction on. MariaDB needs GTID for it.
func (s *MySQLServer) ReplicateFrom(t testing.TB, primary *MySQLServer) {
	t.Helper()
	host, port := "127.0.0.1", portOf(primary.Addr)
	if primary.launch.docker != "" {
		// One container cannot reach another through the host's loopback.
		host, port = primary.containerIP(t), "3306"
	}
	change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_AUTO_POSITION=1, GET_SOURCE_PUBLIC_KEY=1"
	if s.IsMariaDB() {
		change = "CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%s, MASTER_USER='root', MASTER_USE_GTID=slave_pos"
	} else if !s.hasGTIDs(t) {
		change = strings.Replace(change, "SOURCE_AUTO_POSITION=1", "SOURCE_AUTO_POSITION=0", 1)
	}
	s.Exec(t, fmt.Sprintf(change, host, port))
	s.Exec(t, "START REPLICA")
}

func (s *MySQLServer) hasGTIDs(t testing.TB) (has bool) {
	t.Helper()
	must(t, s.Root.QueryRow("SELECT @@global.gtid_mode = 'ON'").Scan(&has))
	return has
}

// BinlogHead gives the place at which the binlog of MySQL 5.7, or 8.2 or later, ends.
func (s *MySQLServer) BinlogHead(t testing.TB) (file, offset string) {
	t.Helper()
	var ignored string
	must(t, s.Root.QueryRow(s.Spell("SHOW BINARY LOG STATUS")).Scan(&file, &offset, &ignored, &ignored, &ignored))
	return file, offset
}

// AwaitReplica returns once s has applied all that primary has committed.
func (s *MySQLServer) AwaitReplica(t testing.TB, primary *MySQLServer) {
	t.Helper()
	head, wait := "SELECT @@global.gtid_executed", "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 120)"
	if s.IsMariaDB() {
		head, wait = "SELECT @@global.gtid_binlog_pos", "SELECT MASTER_GTID_WAIT(?, 120)"
	} else if !s.hasGTIDs(t) {
		file, offset := primary.BinlogHead(t)
		head, wait = "SELECT "+offset, "SELECT COALESCE(SOURCE_POS_WAIT('"+file+"', ?, 120), -1) < 0"
	}
	var position string
	must(t, primary.Root.QueryRow(head).Scan(&position))
	var timedOut int
	must(t, s.Root.QueryRow(s.Spell(wait), position).Scan(&timedOut))
	if timedOut != 0 {
		t.Fatalf("the replica did not reach %s", position)
	}
}

// Promote ends replication, so that s keeps only what it has applied.
func (s *MySQLServer) Promote(t testing.TB) {
	t.Helper()
	s.Exec(t, "STOP REPLICA; RESET REPLICA ALL")
}

// DelayReplication makes a replica apply each transaction that long after its commit.
func (s *MySQLServer) DelayReplication(t testing.TB, delay time.Duration) {
	t.Helper()
	change := "CHANGE REPLICATION SOURCE TO SOURCE_DELAY"
	if s.IsMariaDB() {
		change = "CHANGE MASTER TO MASTER_DELAY"
	}
	s.Exec(t, fmt.Sprintf("STOP REPLICA; %s = %.0f; START REPLICA", change, delay.Seconds()))
}

// FilterReplication makes a replica leave out the tables that match a pattern such as "shop.%", or with "" none.
func (s *MySQLServer) FilterReplication(t testing.TB, ignored string) {
	t.Helper()
	change := "CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE = ('" + ignored + "')"
	if s.IsMariaDB() {
		change = "SET GLOBAL replicate_wild_ignore_table = '" + ignored + "'"
	}
	s.Exec(t, "STOP REPLICA; "+strings.Replace(change, "('')", "()", 1)+"; START REPLICA")
}

// RewriteReplication makes a replica apply the changes of one database to another, or with "" none.
func (s *MySQLServer) RewriteReplication(t testing.TB, from, to string) {
	t.Helper()
	change := fmt.Sprintf("CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = ((%s, %s))", from, to)
	if s.IsMariaDB() {
		change = fmt.Sprintf("SET GLOBAL replicate_rewrite_db = '%s->%s'", from, to)
	}
	s.Exec(t, "STOP REPLICA; "+strings.NewReplacer("((, ))", "()", "'->'", "''").Replace(change)+"; START REPLICA")
}

// ResetBinlog deletes every binlog and starts again from the first file and GTID.
func (s *MySQLServer) ResetBinlog(t testing.TB) {
	t.Helper()
	if s.IsMariaDB() || !s.AtLeast(8, 2) {
		s.Exec(t, "RESET MASTER")
		return
	}
	s.Exec(t, "RESET BINARY LOGS AND GTIDS")
}

// PurgeBinlogs starts a new binlog and deletes the older ones, once no reader holds them.
func (s *MySQLServer) PurgeBinlogs(t testing.TB) {
	t.Helper()
	s.Exec(t, "FLUSH BINARY LOGS")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		files := s.binlogs(t)
		if len(files) == 1 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the server keeps %s", strings.Join(files, ", "))
		}
		s.Exec(t, "PURGE BINARY LOGS TO '"+files[len(files)-1]+"'")
		// A reader that has gone is noticed only when the server next sends it something.
		s.Exec(t, "DROP DATABASE IF EXISTS no_such_database")
	}
}

func (s *MySQLServer) binlogs(t testing.TB) []string {
	t.Helper()
	rows, err := s.Root.Query("SHOW BINARY LOGS")
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	var files []string
	for rows.Next() {
		var file, ignored string
		must(t, rows.Scan([]any{&file, &ignored, &ignored}[:len(columns)]...))
		files = append(files, file)
	}
	must(t, rows.Err())
	return files
}

// SetSemiSync makes each commit wait that long for a replica's acknowledgement, after its rows have
// reached the binlog and before SELECT sees them. After one such wait the server gives up waiting,
// until the next call. Zero turns it off.
func (s *MySQLServer) SetSemiSync(t testing.TB, timeout time.Duration) {
	t.Helper()
	prefix := "SET GLOBAL rpl_semi_sync_source_"
	if s.IsMariaDB() {
		prefix = "SET GLOBAL rpl_semi_sync_master_"
	}
	s.Exec(t, prefix+"enabled = OFF")
	if timeout > 0 {
		s.Exec(t, fmt.Sprintf("%[1]swait_point = AFTER_SYNC; %[1]stimeout = %[2]d; %[1]senabled = ON", prefix, timeout.Milliseconds()))
	}
}
