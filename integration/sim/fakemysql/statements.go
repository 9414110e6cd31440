package fakemysql

import (
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"tailrace/integration/sim/fakemysql/internal/database"
)

// settings are the session variables that have an effect.
type settings struct {
	waitTimeout     time.Duration
	lockWaitTimeout time.Duration // 0 until it is set, for no limit
	heartbeat       time.Duration
	// checksum is what the client says that it expects of the first event of a dump.
	checksum string
}

// inertVariables may be set, and change nothing that is modelled.
var inertVariables = []string{
	strings.ToLower(ast.SetNames), "time_zone", "sql_mode", "net_write_timeout", "sql_select_limit", "sort_buffer_size", "group_concat_max_len",
	"max_execution_time", // the limit of SlowDown is always lower
}

// A readTransaction is one at REPEATABLE READ.
type readTransaction struct {
	snapshot *database.State // nil until the first read
	// opened has the tables that were read. MySQL would hold DDL on them back, so they stay as they were.
	opened   []*database.Table
	openedAt map[string]time.Time // by table
}

// run is the place to add a kind of statement. The result is nil for one that has none.
func (s *session) run(sql string) (result *database.Result, err error) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	if !slices.Contains(s.server.sessions, s) { // or a connection that was just cut could take a lock for good
		return nil, net.ErrClosed
	}
	if sql == "SHOW BINARY LOGS" { // which the parser does not know
		return s.server.showBinaryLogs(), nil
	}
	statement, err := database.Parse(sql)
	switch statement := statement.(type) {
	case nil:
	case *ast.SelectStmt:
		result, err = database.Select(s.server.history.current().state, s, statement)
	case *ast.DoStmt:
		_, err = s.evaluate(statement.Exprs...)
	case *ast.ExplainStmt: // there is no optimizer, so the plan has no steps
		result = &database.Result{Columns: database.Columns("EXPLAIN"), Rows: []database.Row{{`{"query_block": {}}`}}}
	case *ast.ShowStmt:
		result, err = s.show(statement)
	case *ast.SetStmt:
		err = s.set(statement)
	case *ast.BeginStmt:
		s.transaction = &readTransaction{openedAt: map[string]time.Time{}}
		if strings.Contains(strings.ToUpper(sql), "CONSISTENT SNAPSHOT") { // which the parser drops
			s.transaction.snapshot = new(s.server.history.current().state)
		}
	case *ast.CommitStmt, *ast.RollbackStmt:
		s.transaction = nil
	case *ast.KillStmt:
		err = s.server.kill(statement.ConnectionID)
	default:
		err = database.Unsupported("the statement %T on a connection", statement)
	}
	return result, s.server.noteUnsupported(sql, err)
}

func (s *Server) kill(id uint64) error {
	for _, victim := range s.sessions {
		if uint64(victim.id) == id {
			victim.end()
			return nil
		}
	}
	return mysql.NewDefaultError(mysql.ER_NO_SUCH_THREAD, id)
}

// evaluate returns the values of expressions that read no table.
func (s *session) evaluate(expressions ...ast.ExprNode) (database.Row, error) {
	fields := new(ast.FieldList)
	for _, expression := range expressions {
		fields.Fields = append(fields.Fields, &ast.SelectField{Expr: expression})
	}
	result, err := database.Select(s.server.history.current().state, s, &ast.SelectStmt{Fields: fields})
	if err != nil {
		return nil, err
	}
	return result.Rows[0], nil
}

func (s *session) set(statement *ast.SetStmt) error {
	for _, assignment := range statement.Variables {
		name := strings.ToLower(assignment.Name)
		if assignment.IsGlobal {
			return database.Unsupported("SET GLOBAL")
		}
		if slices.Contains(inertVariables, name) {
			continue
		}
		values, err := s.evaluate(assignment.Value)
		if err != nil {
			return err
		}
		number, _ := values[0].(int64)
		text, _ := values[0].(string)
		switch {
		case name == "wait_timeout":
			s.settings.waitTimeout = time.Duration(number) * time.Second
		case name == "lock_wait_timeout":
			s.settings.lockWaitTimeout = time.Duration(max(1, number)) * time.Second
		case name == "source_heartbeat_period" || name == "master_heartbeat_period":
			s.settings.heartbeat = time.Duration(number)
		case name == "source_binlog_checksum" || name == "master_binlog_checksum":
			s.settings.checksum = text
		case name == "explain_json_format_version" && number == 1:
		case name == "autocommit" && number == 1, name == "tx_isolation" && text == ast.RepeatableRead: // the defaults
		case assignment.IsSystem:
			return database.Unsupported("setting %s to %v", name, values[0])
		}
	}
	return nil
}

// Table implements database.Session.
func (s *session) Table(name string) (*database.Table, error) {
	if name == s.server.lockedTable {
		return nil, errLocked
	}
	s.tablesRead = append(s.tablesRead, name)
	state, transaction := s.server.history.current().state, s.transaction
	if transaction == nil {
		return state.Table(name)
	}
	for _, table := range transaction.opened {
		if table.Name == name {
			return table, nil
		}
	}
	table, err := state.Table(name)
	if err != nil {
		return nil, err
	}
	if transaction.snapshot == nil {
		transaction.snapshot = new(state)
	}
	table, err = table.AsOf(*transaction.snapshot)
	if err == nil {
		transaction.opened = append(transaction.opened, table)
		transaction.openedAt[name] = time.Now()
	}
	return table, err
}

// Variable implements database.Session.
func (s *session) Variable(name string) (any, error) {
	switch name {
	case "gtid_executed":
		return s.server.executedGTIDs(), nil
	case "show_gipk_in_create_table_and_information_schema":
		return int64(1), nil
	}
	return nil, database.Unsupported("the variable @@%s", name)
}

// Call implements database.Session.
func (s *session) Call(function string, arguments []any) (any, error) {
	text := func(at int) string {
		value, _ := arguments[at].(string)
		return value
	}
	switch {
	case function == "unix_timestamp" && len(arguments) == 0:
		return time.Now().Unix(), nil
	case function == "gtid_subset" && len(arguments) == 2:
		return gtidSubset(text(0), text(1))
	case function == "get_lock" && len(arguments) == 2 && arguments[1] == int64(0):
		if holder := s.server.locks[text(0)]; holder != nil && holder != s {
			return int64(0), nil
		}
		s.server.locks[text(0)] = s
		return int64(1), nil
	}
	return nil, database.Unsupported("this call of %s", function)
}

func gtidSubset(part, whole string) (any, error) {
	var sets [2]mysql.GTIDSet
	for i, text := range []string{part, whole} {
		var err error
		sets[i], err = mysql.ParseMysqlGTIDSet(text)
		if err != nil {
			return nil, mysql.NewDefaultError(mysql.ER_MALFORMED_GTID_SET_SPECIFICATION, text)
		}
	}
	if sets[1].Contain(sets[0]) {
		return int64(1), nil
	}
	return int64(0), nil
}
