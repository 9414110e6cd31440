// Package wiretest describes servers for tests that need none running.
package wiretest

import (
	"strings"

	"tailrace/binlog/internal/wire"
)

const sound = "log_bin=ON binlog_format=ROW binlog_row_image=FULL gtid_mode=ON binlog_expire_logs_seconds=2592000 " +
	"log_replica_updates=ON read_only=OFF lower_case_table_names=0 "

// ServerWith describes a server by variables such as "log_bin=OFF", over those of a sound MySQL.
func ServerWith(variables string) wire.Server {
	server := wire.Server{Variables: map[string]string{}}
	for each := range strings.FieldsSeq(sound + variables) {
		name, value, _ := strings.Cut(each, "=")
		server.Variables[name] = value
	}
	return server
}
