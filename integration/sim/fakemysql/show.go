package fakemysql

import (
	"strconv"
	"strings"
	"time"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"tailrace/integration/sim/fakemysql/internal/database"
	"tailrace/integration/sim/fakemysql/internal/logfile"
)

var (
	variableColumns     = database.Columns("Variable_name Value")
	binlogStatusColumns = database.Columns("File Position# Binlog_Do_DB Binlog_Ignore_DB Executed_Gtid_Set")
	binaryLogsColumns   = database.Columns("Log_name File_size# Encrypted")
	// The server is no replica, so this has no rows, and only the first of MySQL's columns.
	replicaStatus = &database.Result{Columns: database.Columns("Replica_IO_State")}
)

func (s *session) show(statement *ast.ShowStmt) (*database.Result, error) {
	server := s.server
	switch statement.Tp {
	case ast.ShowBinlogStatus:
		file := server.log.Last()
		return &database.Result{Columns: binlogStatusColumns, Rows: []database.Row{{file.Name, int64(file.Size), "", "", server.executedGTIDs()}}}, nil
	case ast.ShowReplicaStatus:
		return replicaStatus, nil
	case ast.ShowCreateTable:
		return server.history.current().state.ShowCreateTable(statement.Table)
	case ast.ShowVariables:
		return s.filter(server.variables, statement)
	case ast.ShowStatus:
		return s.filter(server.status(), statement)
	}
	return nil, database.Unsupported("this kind of SHOW")
}

// filter applies WHERE or LIKE to a list of variables. A pattern must be the whole name of one.
func (s *session) filter(all *database.Result, statement *ast.ShowStmt) (*database.Result, error) {
	if statement.Pattern == nil {
		return all.Where(s, statement.Where)
	}
	pattern, err := s.evaluate(statement.Pattern.Pattern)
	if err != nil {
		return nil, err
	}
	wanted, _ := pattern[0].(string)
	for i, row := range all.Rows {
		if name, _ := row[0].(string); strings.EqualFold(name, wanted) {
			return &database.Result{Columns: all.Columns, Rows: all.Rows[i : i+1]}, nil
		}
	}
	return nil, database.Unsupported("the variable %s", wanted)
}

func (s *Server) executedGTIDs() string { return s.log.GTIDSet(s.history.current().transactions) }

func (s *Server) showBinaryLogs() *database.Result {
	result := &database.Result{Columns: binaryLogsColumns}
	for _, file := range s.log.Files {
		result.Rows = append(result.Rows, database.Row{file.Name, int64(file.Size), "No"})
	}
	return result
}

func globalVariables(options Options) *database.Result {
	choose := func(condition bool, yes, no string) string {
		if condition {
			return yes
		}
		return no
	}
	return &database.Result{Columns: variableColumns, Rows: []database.Row{
		{"basedir", "/usr/"},
		{"binlog_checksum", "CRC32"},
		{"binlog_expire_logs_auto_purge", "ON"},
		{"binlog_expire_logs_seconds", "2592000"},
		{"binlog_format", "ROW"},
		{"binlog_order_commits", "ON"},
		{"binlog_row_image", choose(options.MinimalImage, "MINIMAL", "FULL")},
		{"binlog_row_metadata", choose(options.FullMetadata, "FULL", "MINIMAL")},
		{"gtid_mode", choose(options.GTIDs, "ON", "OFF")},
		{"log_bin", "ON"},
		{"log_replica_updates", "ON"},
		{"log_slave_updates", "ON"},
		{"lower_case_table_names", "0"},
		{"read_only", "OFF"},
		{"server_id", strconv.Itoa(logfile.ServerID)},
		{"server_uuid", logfile.ServerUUID.String()},
		{"version", logfile.Version},
		{"version_comment", "in memory"},
	}}
}

func (s *Server) status() *database.Result {
	result := &database.Result{Columns: variableColumns, Rows: make([]database.Row, 0, 8)}
	add := func(name any, number int64) {
		result.Rows = append(result.Rows, database.Row{name, strconv.FormatInt(number, 10)})
	}
	for _, name := range []string{"Com_alter_table", "Com_create_table", "Com_drop_db", "Com_drop_table", "Com_rename_table", "Com_truncate"} {
		add(name, s.ddlCounts[name])
	}
	var ongoing int64
	if !s.options.GTIDs {
		ongoing = s.log.Transactions - s.history.current().transactions
	}
	add("Ongoing_anonymous_transaction_count", ongoing)
	add("Uptime", int64(time.Since(s.started)/time.Second))
	return result
}

// countDDL is called before a statement runs, since MySQL also counts those that fail.
func (s *Server) countDDL(sql string) {
	statement, _ := database.Parse(sql) // running it reports the error
	switch statement.(type) {
	case *ast.AlterTableStmt:
		s.ddlCounts["Com_alter_table"]++
	case *ast.CreateTableStmt:
		s.ddlCounts["Com_create_table"]++
	case *ast.DropTableStmt:
		s.ddlCounts["Com_drop_table"]++
	case *ast.RenameTableStmt:
		s.ddlCounts["Com_rename_table"]++
	case *ast.TruncateTableStmt:
		s.ddlCounts["Com_truncate"]++
	}
}
