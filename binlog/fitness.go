package binlog

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A ProblemError is something about the server that its operator has to change.
type ProblemError struct {
	Cause, Fix string
}

func (p *ProblemError) Error() string { return p.Cause + ". To fix it: " + p.Fix }

const errSecureTransportRequired = 3159

func explainSignIn(err error, settings config.Source) error {
	switch code := wire.ErrorCode(err); code {
	case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, mysql.ER_HOST_NOT_PRIVILEGED, mysql.ER_PLUGIN_IS_NOT_LOADED:
		cause := fmt.Sprintf("MySQL at %s denied access to the user %q", settings.Address, settings.User)
		if code == mysql.ER_PLUGIN_IS_NOT_LOADED { // MySQL answers for an unknown user as if it had any one of the plugins
			cause += ", who does not exist, or whose authentication plugin is not loaded (caching_sha2_password always is)"
		}
		return &ProblemError{
			Cause: cause,
			Fix: fmt.Sprintf("correct the user and password in source.url (and source.tls, if the account requires it), or run: "+
				"CREATE USER %[1]s@'%%' IDENTIFIED BY '...'; GRANT SELECT ON %[2]s.* TO %[1]s@'%%'; "+
				"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s@'%%';", quoteText(settings.User), schema.Quote(cmp.Or(settings.Database, "DATABASE"))),
		}
	case errSecureTransportRequired:
		return &ProblemError{"MySQL accepts only TLS connections", "set source.tls, with `ca` if a private authority signed its certificate"}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || strings.Contains(err.Error(), "x509: ") {
		return &ProblemError{err.Error(), "set source.tls.ca to the authority that signed MySQL's certificate, and source.tls.server_name to a name in it"}
	}
	return err
}

func quoteText(text string) string {
	return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(text) + "'"
}

// requireFit gives the head of a server whose binlog can be followed, or the first Problem.
func (d *Database) requireFit(ctx context.Context, conn *wire.Conn) (wire.Head, error) {
	if problem := settingsProblem(conn.Server); problem != nil {
		return wire.Head{}, problem
	}
	head, err := conn.Head(ctx)
	if wire.ErrorCode(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR {
		return head, missingGrant(ctx, conn, "REPLICATION CLIENT ON *.*")
	} else if err != nil {
		return head, err
	}
	database := d.settings.Database
	if database != "" && (head.Only != "" && !slices.Contains(strings.Split(head.Only, ","), database) ||
		slices.Contains(strings.Split(head.NeverLogged, ","), database)) {
		return head, &ProblemError{
			fmt.Sprintf("MySQL leaves the database %q out of its binlog", database),
			"remove binlog_do_db and binlog_ignore_db from the server's settings, and restart it",
		}
	}
	return head, nil
}

func missingGrant(ctx context.Context, conn *wire.Conn, grant string) *ProblemError {
	account, _ := conn.Value(ctx, "SELECT CURRENT_USER()") // the message is of use without it
	at := max(0, strings.LastIndex(account, "@"))
	account = quoteText(account[:at]) + "@" + quoteText(strings.TrimPrefix(account[at:], "@"))
	return &ProblemError{fmt.Sprintf("the user %s lacks %s", account, grant), fmt.Sprintf("GRANT %s TO %s;", grant, account)}
}

// A host is who runs the server, which decides how its settings are changed.
type host int

const (
	selfHosted host = iota
	rds
	aurora
	cloudSQL
)

func hostOf(server wire.Server) host {
	switch {
	case server.Variables["aurora_version"] != "":
		return aurora
	case strings.HasPrefix(server.Variables["basedir"], "/rdsdbbin/"):
		return rds
	case strings.Contains(server.Variables["version"], "-google") || server.Variables["cloudsql_iam_authentication"] != "":
		return cloudSQL
	}
	return selfHosted
}

func settingsProblem(server wire.Server) *ProblemError {
	if server.Variables["log_bin"] != "ON" {
		return &ProblemError{"MySQL's binary log is off (log_bin is OFF)", map[host]string{
			selfHosted: "start the server with --log-bin=binlog --binlog-format=ROW --server-id=1, and without --skip-log-bin",
			rds:        "turn on automated backups: aws rds modify-db-instance --db-instance-identifier NAME --backup-retention-period 1",
			aurora:     "set binlog_format to ROW in the DB cluster parameter group, and reboot the writer",
			cloudSQL:   "turn on point-in-time recovery: gcloud sql instances patch NAME --enable-bin-log",
		}[hostOf(server)]}
	}
	if format := server.Variables["binlog_format"]; format != "ROW" && format != "" {
		return &ProblemError{fmt.Sprintf("MySQL's binlog_format is %s, not ROW", format), howToSet(server, "binlog_format", "'ROW'")}
	}
	return nil
}

func howToSet(server wire.Server, variable, to string) string {
	if hostOf(server) != selfHosted {
		to = strings.Trim(to, "'")
	}
	switch hostOf(server) {
	case rds:
		return fmt.Sprintf("set %s to %s in the instance's DB parameter group", variable, to)
	case aurora:
		return fmt.Sprintf("set %s to %s in the DB cluster parameter group, and reboot the writer", variable, to)
	case cloudSQL:
		return fmt.Sprintf("set the database flag %s to %s (gcloud sql instances patch NAME --database-flags, which replaces the whole list)", variable, to)
	case selfHosted:
	}
	if server.MariaDB {
		return fmt.Sprintf("SET GLOBAL %s = %s; and put the same into the server's option file", variable, to)
	}
	return fmt.Sprintf("SET PERSIST %s = %s;", variable, to)
}
