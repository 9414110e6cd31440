package wire

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
)

// A Server is what a connection found at its other end.
type Server struct {
	// ID tells this server from another behind the same address.
	ID        string
	MariaDB   bool
	Variables map[string]string
}

const describeSQL = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'version_comment', 'server_uuid', 'server_id',
'log_bin', 'binlog_format', 'binlog_row_image', 'gtid_mode', 'binlog_order_commits', 'lower_case_table_names', 'basedir',
'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days', 'log_slave_updates', 'log_replica_updates',
'aurora_version', 'cloudsql_iam_authentication')`

func describe(ctx context.Context, c *Conn) (Server, error) {
	server := Server{Variables: map[string]string{}}
	err := c.Query(ctx, describeSQL, func(values [][]byte) error {
		server.Variables[strings.ToLower(string(values[0]))] = string(values[1])
		return nil
	})
	server.MariaDB = strings.Contains(server.Variables["version"], "MariaDB")
	if server.ID = server.Variables["server_uuid"]; server.MariaDB {
		server.ID = "mariadb-" + server.Variables["server_id"]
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

func (s Server) atLeast(major, minor, patch int) bool {
	var have [3]int
	number, _, _ := strings.Cut(s.Variables["version"], "-")
	for i, part := range strings.SplitN(number, ".", len(have)) {
		have[i], _ = strconv.Atoi(part)
	}
	return have[0]*1e6+have[1]*1e3+have[2] >= major*1e6+minor*1e3+patch
}

// A Place is a byte in one server's binlog.
type Place struct {
	Server string `json:"server"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
}

func (p Place) String() string { return p.File + ":" + strconv.FormatUint(p.Offset, 10) }

// Before compares two places of one server. File numbers may outgrow their padding, so length comes first.
func (p Place) Before(other Place) bool {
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
	Place
	Executed          string // MySQL's gtid_executed, which SELECT does see
	Only, NeverLogged string // the server's filters, as lists of databases
}

// ErrNoBinlog is a server that writes no binary log.
var ErrNoBinlog = errors.New("the binary log is off")

// Head asks where the binlog ends.
func (c *Conn) Head(ctx context.Context) (Head, error) {
	sql := "SHOW MASTER STATUS"
	if !c.Server.MariaDB && c.Server.atLeast(8, 2, 0) {
		sql = "SHOW BINARY LOG STATUS"
	}
	head := Head{Place: Place{Server: c.Server.ID}}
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

// ReplicaDelay says whether this server replicates, and how late it is: negative when it cannot tell.
func (c *Conn) ReplicaDelay(ctx context.Context) (replica bool, delay time.Duration, err error) {
	sql := "SHOW REPLICA STATUS"
	if c.Server.MariaDB {
		sql = "SHOW ALL SLAVES STATUS"
	} else if !c.Server.atLeast(8, 0, 22) {
		sql = "SHOW SLAVE STATUS"
	}
	channels, err := c.Records(ctx, sql)
	if err != nil || len(channels) == 0 {
		return false, 0, err
	}
	for _, channel := range channels {
		seconds, err := strconv.Atoi(channel["Seconds_Behind_Source"] + channel["Seconds_Behind_Master"])
		if err != nil {
			return c.stoppedReplica(ctx)
		}
		delay = max(delay, time.Duration(seconds)*time.Second)
	}
	return true, delay, nil
}

// stoppedReplica tells a broken replica from a promoted one, which often keeps its old settings but takes writes.
func (c *Conn) stoppedReplica(ctx context.Context) (replica bool, delay time.Duration, err error) {
	readOnly, err := c.Value(ctx, "SELECT @@global.read_only + 0")
	if readOnly == "0" {
		return false, 0, err
	}
	return true, -1, err
}
