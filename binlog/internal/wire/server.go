package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// A Server is what a connection found at its other end.
type Server struct {
	// ID tells this server from another behind the same address.
	ID string
	// Cluster is the same for all members of a Galera cluster or a replication group. It is empty for other servers.
	Cluster   string
	MariaDB   bool
	Variables map[string]string
}

const describeSQL = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'version_comment', 'server_uuid', 'server_id',
'log_bin', 'binlog_format', 'binlog_row_image', 'gtid_mode', 'binlog_order_commits', 'lower_case_table_names', 'basedir',
'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days', 'log_slave_updates', 'log_replica_updates',
'aurora_version', 'aad_auth_only', 'cloudsql_iam_authentication', 'read_only', 'wsrep_on', 'group_replication_group_name',
'wsrep_provider', 'wsrep_cluster_name', 'wsrep_node_name', 'wsrep_gtid_mode', 'wsrep_gtid_domain_id', 'gtid_domain_id',
'wsrep_sst_method', 'wsrep_reject_queries', 'hostname', 'datadir',
'replicate_do_db', 'replicate_ignore_db', 'replicate_do_table', 'replicate_ignore_table', 'replicate_wild_do_table',
'replicate_wild_ignore_table', 'replicate_rewrite_db')`

// Describe reads the server's settings as they are now. Conn.Server has them as they were when the connection was made.
func (c *Conn) Describe(ctx context.Context) (Server, error) { return describe(ctx, c) }

func describe(ctx context.Context, c *Conn) (Server, error) {
	server := Server{Variables: map[string]string{}}
	err := c.Query(ctx, describeSQL, func(values [][]byte) error {
		server.Variables[strings.ToLower(string(values[0]))] = string(values[1])
		return nil
	})
	server.MariaDB = strings.Contains(server.Variables["version"], "MariaDB")
	if err == nil {
		err = server.identify(ctx, c)
	}
	return server, err
}

// HasGTIDs reports whether every transaction gets one.
func (s Server) HasGTIDs() bool { return s.MariaDB || s.Variables["gtid_mode"] == "ON" }

// FoldsNames reports whether table names ignore case.
func (s Server) FoldsNames() bool { return s.Variables["lower_case_table_names"] != "0" }

// Retention is the age at which the server removes a binlog file by itself, or 0 for never.
func (s Server) Retention() time.Duration {
	if s.Variables["binlog_expire_logs_auto_purge"] == "OFF" {
		return 0
	}
	seconds, _ := strconv.ParseFloat(s.Variables["binlog_expire_logs_seconds"], 64)
	if days, _ := strconv.ParseFloat(s.Variables["expire_logs_days"], 64); seconds == 0 {
		seconds = days * 24 * 3600
	}
	return time.Duration(seconds) * time.Second
}

// IsMySQL57 reports whether the server is MySQL from before 8.0. Dial accepts no such version but 5.7.
func (s Server) IsMySQL57() bool {
	return !s.MariaDB && s.Variables["version"] != "" && !s.atLeast(8, 0, 0)
}

// A TooOldError is a server of a version that Tailrace cannot follow.
type TooOldError struct{ Product, Version, Least string }

func (e *TooOldError) Error() string {
	return fmt.Sprintf("%[1]s %[2]s is too old: Tailrace needs %[1]s %[3]s or later", e.Product, e.Version, e.Least)
}

// requireVersion refuses an old server. MySQL 5.6 does not mark the start of a transaction without a GTID, and cannot
// tell which transactions SELECT sees. MariaDB 10.2 cannot open a table without waiting for its lock.
func (s Server) requireVersion() error {
	number, _, _ := strings.Cut(s.Variables["version"], "-")
	switch {
	case s.MariaDB && !s.atLeast(10, 3, 0):
		return &TooOldError{"MariaDB", number, "10.3"}
	case s.IsMySQL57() && !s.atLeast(5, 7, 9): // the first release of 5.7 for production
		return &TooOldError{"MySQL", number, "5.7.9"}
	}
	return nil
}

func (s Server) atLeast(major, minor, patch int) bool {
	var have [3]int
	number, _, _ := strings.Cut(s.Variables["version"], "-")
	for i, part := range strings.SplitN(number, ".", len(have)) {
		have[i], _ = strconv.Atoi(part)
	}
	return have[0]*1e6+have[1]*1e3+have[2] >= major*1e6+minor*1e3+patch
}

// A Position is a byte in one server's binlog.
type Position struct {
	Server string `json:"server"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
}

func (p Position) String() string { return p.File + ":" + strconv.FormatUint(p.Offset, 10) }

// Before compares two positions of one server. File numbers may outgrow their padding, so length comes first.
func (p Position) Before(other Position) bool {
	switch {
	case len(p.File) != len(other.File):
		return len(p.File) < len(other.File)
	case p.File != other.File:
		return p.File < other.File
	}
	return p.Offset < other.Offset
}

// A Head is the end of the binlog. SELECT may not see its last transactions yet.
type Head struct {
	Position
	Executed          string // MySQL's gtid_executed, which SELECT does see
	Only, NeverLogged string // the server's filters, as lists of databases
}

// Filtered reports whether binlog_do_db or binlog_ignore_db is set.
func (h Head) Filtered() bool { return h.Only != "" || h.NeverLogged != "" }

// ErrNoBinlog is a server that writes no binary log.
var ErrNoBinlog = errors.New("the binary log is off")

// Head asks where the binlog ends.
func (c *Conn) Head(ctx context.Context) (Head, error) {
	sql := "SHOW MASTER STATUS"
	if !c.Server.MariaDB && c.Server.atLeast(8, 2, 0) {
		sql = "SHOW BINARY LOG STATUS"
	}
	head := Head{Position: Position{Server: c.Server.ID}}
	err := c.Query(ctx, sql, func(values [][]byte) (err error) {
		if len(values) < 4 {
			return errMalformed
		}
		head.File, head.Only, head.NeverLogged = string(values[0]), string(values[2]), string(values[3])
		if len(values) > 4 && !c.Server.MariaDB {
			head.Executed = strings.ReplaceAll(string(values[4]), "\n", "")
		}
		head.Offset, err = strconv.ParseUint(string(values[1]), 10, 64)
		return err
	})
	if err == nil && head.File == "" {
		err = ErrNoBinlog
	}
	return head, err
}

// ReplicaStatus gives a row for each replication channel, or none if the server is not a replica.
func (c *Conn) ReplicaStatus(ctx context.Context) ([]map[string]string, error) {
	sql := "SHOW REPLICA STATUS"
	if c.Server.MariaDB {
		sql = "SHOW ALL SLAVES STATUS"
	} else if !c.Server.atLeast(8, 0, 22) {
		sql = "SHOW SLAVE STATUS"
	}
	return c.Records(ctx, sql)
}

// GlobalStatus reads status variables, whose names must be constants. The result has the names in lower case.
func (c *Conn) GlobalStatus(ctx context.Context, names ...string) (map[string]string, error) {
	status := make(map[string]string, len(names))
	err := c.Query(ctx, "SHOW GLOBAL STATUS WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')", func(values [][]byte) error {
		status[strings.ToLower(string(values[0]))] = string(values[1])
		return nil
	})
	return status, err
}

// IsDenied reports whether the server refused a statement because the user lacks a grant.
func IsDenied(err error) bool {
	return slices.Contains([]uint16{
		mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR,
		mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR,
	}, ErrorCode(err))
}

// Account gives the signed-in account as GRANT spells it.
func (c *Conn) Account(ctx context.Context) (string, error) {
	account, err := c.Value(ctx, "SELECT CURRENT_USER()")
	at := max(0, strings.LastIndex(account, "@"))
	return QuoteText(account[:at]) + "@" + QuoteText(strings.TrimPrefix(account[at:], "@")), err
}

// QuoteText makes any text one SQL string.
func QuoteText(text string) string {
	return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(text) + "'"
}
