package binlog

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
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// An inspection tests a server without changing it.
type inspection struct {
	finding.List
	db   *Database
	conn *wire.Conn
	head wire.Head
	seen map[schema.Name]bool
}

// Check tests all that following these tables needs of the server. usable says whether it answered at all.
func (d *Database) Check(ctx context.Context, tables []schema.Name) (findings []finding.Finding, usable bool) {
	i := &inspection{List: finding.List{Subject: "source"}, db: d, seen: map[schema.Name]bool{}}
	err := d.pool.With(ctx, func(conn *wire.Conn) error {
		i.conn = conn
		i.Pass("version %s answers at %s", conn.Server.Variables["version"], d.settings.Address)
		checkSettings(&i.List, conn.Server)
		if err := errors.Join(i.checkGrants(ctx), i.checkReplica(ctx)); err != nil {
			return err
		}
		i.checkRetention(ctx)
		return i.checkTables(ctx, tables)
	})
	if err != nil {
		i.AddMessage(finding.Problem, err.Error(), "check source.url, and that this machine can reach MySQL")
	}
	return i.Findings, err == nil
}

func (i *inspection) addProblem(problem *ProblemError) {
	i.Add(finding.Problem, problem.Fix, "%s", problem.Cause)
}

func checkSettings(found *finding.List, server wire.Server) {
	if service := map[host]string{rds: "Amazon RDS", aurora: "Amazon Aurora", cloudSQL: "Google Cloud SQL"}[hostOf(server)]; service != "" {
		found.Pass("this is %s: the fixes for it follow its documentation, and have not been tested on it", service)
	}
	if problem := settingsProblem(server); problem != nil {
		found.Add(finding.Problem, problem.Fix, "%s", problem.Cause)
	} else {
		found.Pass("the binlog is on, in ROW format")
	}
	if image := server.Variables["binlog_row_image"]; image != "FULL" && image != "" {
		found.Add(finding.Warning, howToSet(server, "binlog_row_image", "'FULL'"),
			"binlog_row_image is %s, so changed rows are read again by query, and a change of an embedded table may copy a whole index again", image)
	}
	if !server.HasGTIDs() {
		found.Pass("GTIDs are off: all works, but a failover to another server copies every table again")
	}
}

func isDenied(err error) bool {
	return slices.Contains([]uint16{
		mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR,
		mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR,
	}, wire.ErrorCode(err))
}

// checkGrants tries what each grant allows, which also holds for one that comes through a role.
func (i *inspection) checkGrants(ctx context.Context) (err error) {
	if i.head, err = i.conn.Head(ctx); isDenied(err) {
		i.addProblem(missingGrant(ctx, i.conn, "REPLICATION CLIENT ON *.*"))
	} else if err != nil && !errors.Is(err, wire.ErrNoBinlog) {
		return err
	}
	headDenied := isDenied(err)
	reader, err := i.db.dial(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	dump, err := reader.DumpFile(ctx, i.head.File, wire.FirstOffset, false)
	if err == nil {
		_, err = dump.Next()
	}
	switch {
	case isDenied(err):
		i.addProblem(missingGrant(ctx, i.conn, "REPLICATION SLAVE ON *.*"))
	case err != nil && i.conn.Server.Variables["log_bin"] == "ON":
		i.Add(finding.Problem, "connect to the server itself, not through a proxy", "the binlog cannot be read: %v", err)
	case err == nil && !headDenied:
		i.Pass("the user may read the binlog")
	}
	return nil
}

func (i *inspection) checkReplica(ctx context.Context) error {
	server := i.conn.Server
	replica, _, err := i.conn.ReplicaDelay(ctx)
	if isDenied(err) {
		if server.MariaDB && i.head.File != "" {
			i.Add(finding.Warning, missingGrant(ctx, i.conn, "SLAVE MONITOR ON *.*").Fix, "the user cannot ask whether this server is a replica, or how late it is")
		}
		return nil
	}
	name := "log_replica_updates"
	if server.Variables[name] == "" {
		name = "log_slave_updates"
	}
	if replica && server.Variables[name] == "OFF" {
		fix := "put " + name + " = ON into the server's option file, and restart it"
		if hostOf(server) != selfHosted {
			fix = "turn on the replica's own binlog (automated backups on RDS, --enable-bin-log on Cloud SQL), or point source.url at the primary"
		}
		i.Add(finding.Problem, fix, "this server is a replica with %s OFF, so its binlog lacks the changes that it replicates", name)
	}
	return err
}

func (i *inspection) checkRetention(ctx context.Context) {
	server := i.conn.Server
	if server.Variables["log_bin"] != "ON" {
		return
	}
	var hours string
	var err error
	if host := hostOf(server); host == rds || host == aurora {
		hours, err = i.conn.Value(ctx, "SELECT COALESCE(value, '') FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	}
	judgeRetention(&i.List, server, hours, err == nil)
}

// judgeRetention takes RDS's own setting as hours, which is empty by default.
func judgeRetention(found *finding.List, server wire.Server, hours string, readable bool) {
	const costs = "an outage of Tailrace that lasts longer copies every table again"
	kept, fix := server.Retention(), howToSet(server, "binlog_expire_logs_seconds", "259200")
	switch hostOf(server) {
	case rds, aurora:
		fix = "CALL mysql.rds_set_configuration('binlog retention hours', 72);"
		count, _ := strconv.Atoi(hours)
		if !readable {
			found.Add(finding.Warning, "CALL mysql.rds_show_configuration; and if `binlog retention hours` is NULL: "+fix,
				"the user cannot read how long RDS keeps the binlog, and by default it does not keep it")
			return
		} else if count == 0 {
			found.Add(finding.Problem, fix, "`binlog retention hours` is NULL, so RDS may remove a binlog file at any time, and every table is then copied again")
			return
		}
		kept = time.Duration(count) * time.Hour
	case cloudSQL:
		found.Add(finding.Warning, "gcloud sql instances patch NAME --retained-transaction-log-days=3; where the logs go to Cloud Storage, "+fix,
			"Cloud SQL's own settings decide how long the binlog is kept, and SQL does not show them: %s", costs)
		return
	case selfHosted:
	}
	switch {
	case kept == 0:
		found.Pass("the binlog's retention has no limit")
	case kept < time.Hour:
		found.Add(finding.Problem, fix, "the binlog's retention is only %s: %s", kept, costs)
	case kept < 24*time.Hour:
		found.Add(finding.Warning, fix, "the binlog's retention is %s: %s", kept, costs)
	default:
		found.Pass("the binlog's retention is %.0f hours", kept.Hours())
	}
}

func (i *inspection) checkTables(ctx context.Context, patterns []schema.Name) error {
	before := len(i.Findings)
	for _, pattern := range patterns {
		names, err := expand(ctx, i.conn, fold(i.conn.Server, pattern))
		if err != nil {
			return err
		}
		if len(names) == 0 {
			i.Add(finding.Warning, "if there are some: "+missingGrant(ctx, i.conn, "SELECT ON "+schema.Quote(pattern.Database)+".*").Fix,
				"no table that the user can see matches %s", pattern)
		}
		for _, name := range names {
			if err := i.checkTable(ctx, name, ""); err != nil {
				return err
			}
		}
	}
	if len(i.Findings) == before {
		i.Pass("the user may SELECT the tables, and the parents that cascade into them")
	}
	return nil
}

// checkTable tests a table, and those whose changes cascade into it. role says why it matters, if no rule names it.
func (i *inspection) checkTable(ctx context.Context, name schema.Name, role string) error {
	if i.seen[name] {
		return nil
	}
	i.seen[name] = true
	if only := i.head.Only; only != "" && !slices.Contains(strings.Split(only, ","), name.Database) ||
		only == "" && slices.Contains(strings.Split(i.head.NeverLogged, ","), name.Database) {
		i.Add(finding.Problem, "remove binlog_do_db and binlog_ignore_db from the server's settings, and restart it",
			"MySQL leaves the database %q out of its binlog", name.Database)
	}
	err := i.conn.Exec(ctx, "SELECT * FROM "+name.SQL()+" LIMIT 0")
	if isDenied(err) {
		problem := missingGrant(ctx, i.conn, "SELECT ON "+name.SQL())
		problem.Cause += cmp.Or(role, ", or that table does not exist")
		i.addProblem(problem)
		return nil
	} else if wire.ErrorCode(err) != 0 { // its rule says what is wrong with it
		return nil
	}
	table, err := i.db.load(ctx, i.conn, name)
	for _, parent := range cascadingParents(table) {
		err = errors.Join(err, i.checkTable(ctx, parent, fmt.Sprintf(", whose changes cascade into %s: without it, each of them copies that table again", name)))
	}
	return err
}

// MostChildren gives the most rows that share a value of a foreign key, among a bounded number at the start of its index.
func (d *Database) MostChildren(ctx context.Context, table schema.Name, key schema.ForeignKey) (most int, err error) {
	const sampleRows = 100_000
	columns := make([]string, len(key.Columns))
	for i, column := range key.Columns {
		columns[i] = schema.Quote(column)
	}
	sql := fmt.Sprintf("SELECT COALESCE(MAX(n), 0) FROM (SELECT COUNT(*) AS n FROM (SELECT %[1]s FROM %[2]s WHERE %[3]s IS NOT NULL ORDER BY %[1]s LIMIT %[4]d) AS sampled "+
		"GROUP BY %[1]s) AS counted", strings.Join(columns, ","), table.SQL(), columns[0], sampleRows)
	err = d.pool.With(ctx, func(conn *wire.Conn) error {
		text, err := conn.Value(ctx, sql)
		most, _ = strconv.Atoi(text)
		return err
	})
	return most, err
}
