package check

import (
	"fmt"
	"strings"
	"testing"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/binlog/internal/wire/wiretest"
	"tailrace/internal/finding"
)

// The hosted services cannot be started here, so these are the variables that they are known by.
const (
	onRDS      = "basedir=/rdsdbbin/mysql-8.4.5.R1/ "
	onAurora   = "basedir=/rdsdbbin/oscar-8.0/ aurora_version=3.08.0 "
	onCloudSQL = "version=8.0.41-google "
)

func TestHostedServersGetTheirOwnFixes(t *testing.T) {
	for variables, want := range map[string]string{
		"log_bin=OFF":                           "--log-bin=binlog",
		onRDS + "log_bin=OFF":                   "--backup-retention-period 1",
		onRDS + "binlog_format=MIXED":           "set binlog_format to ROW in the instance's DB parameter group",
		onAurora + "log_bin=OFF":                "DB cluster parameter group, and reboot the writer",
		onAurora + "binlog_row_image=NOBLOB":    "set binlog_row_image to FULL in the DB cluster parameter group",
		onCloudSQL + "log_bin=OFF":              "--enable-bin-log",
		onCloudSQL + "binlog_row_image=MINIMAL": "database flag binlog_row_image to FULL",
	} {
		var found finding.List
		checkPreconditions(&found, &precondition.Facts{Server: wiretest.ServerWith(variables)})
		said, hosted := fmt.Sprint(found.Findings), strings.Contains(variables, " ")
		if !strings.Contains(said, want) || strings.Contains(said, "have not been tested") != hosted {
			t.Errorf("%s: %s\nwant %q", variables, said, want)
		}
	}
}

func TestRetentionIsReadWhereTheHostKeepsIt(t *testing.T) {
	const procedure = "CALL mysql.rds_set_configuration('binlog retention hours', 72);"
	for _, c := range []struct {
		variables, hours string
		readable         bool
		level            finding.Level
		fix              string
	}{
		{"", "", true, finding.OK, ""},
		{"binlog_expire_logs_seconds=60 binlog_expire_logs_auto_purge=OFF", "", true, finding.OK, ""},
		{"binlog_expire_logs_seconds=7200", "", true, finding.Warning, "SET PERSIST binlog_expire_logs_seconds"},
		{onRDS, "", true, finding.Problem, procedure},
		{onRDS, "", false, finding.Warning, "CALL mysql.rds_show_configuration;"},
		{onAurora, "2", true, finding.Warning, procedure},
		{onAurora + "binlog_expire_logs_seconds=60", "24", true, finding.OK, ""},
		{"version=8.0.40-azure binlog_expire_logs_seconds=0", "", true, finding.Problem, "az mysql"},
		{"version=5.7.44-azure-log binlog_expire_logs_seconds=", "", true, finding.Warning, "az mysql"},
		{"version=5.7.44-log binlog_expire_logs_seconds= expire_logs_days=1", "", true, finding.OK, ""},
		{onCloudSQL, "", true, finding.Warning, "--retained-transaction-log-days"},
	} {
		var found finding.List
		judgeRetention(&found, wiretest.ServerWith(c.variables), c.hours, c.readable)
		if len(found.Findings) != 1 || found.Findings[0].Level != c.level || !strings.Contains(found.Findings[0].Fix, c.fix) {
			t.Errorf("%+v: %v", c, found.Findings)
		}
	}
}

func TestFixesFollowTheHost(t *testing.T) {
	for want, variables := range map[string]map[string]string{
		"SET PERSIST binlog_format = 'ROW'": {},
		"SET GLOBAL binlog_format = 'ROW'":  {"version": "5.7.44-log"},
		"DB parameter group":                {"basedir": "/rdsdbbin/mysql-8.0/"},
		"DB cluster parameter group":        {"aurora_version": "3.05"},
		"database flag":                     {"version": "8.0.31-google"},
	} {
		variables["log_bin"], variables["binlog_format"] = "ON", "MIXED"
		facts := precondition.Facts{Server: wire.Server{Variables: variables}}
		if problems := facts.Problems(); len(problems) != 1 || !strings.Contains(problems[0].Fix, want) {
			t.Errorf("%v gives %v", variables, problems)
		}
	}
}
