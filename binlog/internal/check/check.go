// Package check is the source's part of `tailrace check`. It tests a server without changing it, and says how to fix
// what it finds.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/setup"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// A checker collects the findings of one check.
type checker struct {
	found finding.List
	db    upstream.Server
	conn  upstream.Conn
	raw   *wire.Conn // the same connection, for statements that only a check sends
	seen  map[schema.Name]bool
}

// Server tests all that following these tables needs of the server. usable says whether it answered at all.
func Server(ctx context.Context, db *upstream.MySQL, tables []schema.Name) (findings []finding.Finding, usable bool) {
	c := &checker{found: finding.List{Subject: "source"}, db: db, seen: map[schema.Name]bool{}}
	err := db.WithSQL(ctx, func(conn upstream.Conn, raw *wire.Conn) error {
		c.conn, c.raw = conn, raw
		c.found.Pass("version %s answers at %s", conn.Server().Variables["version"], db.Settings().Address)
		if err := c.checkProxy(ctx); err != nil {
			return err
		}
		facts, err := setup.ReadFacts(ctx, conn, tables)
		if err != nil {
			return err
		}
		checkPreconditions(&c.found, facts)
		if err := c.checkDump(ctx, facts); err != nil {
			return err
		}
		c.checkRetention(ctx)
		return c.checkTables(ctx, tables)
	})
	if err != nil {
		c.found.AddMessage(finding.Problem, err.Error(), "check source.url, and that this machine can reach MySQL")
	}
	return c.found.Findings, err == nil
}

func (c *checker) addProblem(problem *upstream.ProblemError) {
	c.found.Add(finding.Problem, problem.Fix, "%s", problem.Cause)
}

func checkPreconditions(found *finding.List, facts *precondition.Facts) {
	server := facts.Server
	services := map[precondition.Host]string{
		precondition.RDS: "Amazon RDS", precondition.Aurora: "Amazon Aurora", precondition.CloudSQL: "Google Cloud SQL",
		precondition.Azure: "Azure Database for MySQL",
	}
	if service := services[precondition.HostOf(server)]; service != "" {
		found.Pass("this is %s: the fixes for it follow its documentation, and have not been tested on it", service)
	}
	problems := facts.Problems()
	for _, problem := range problems {
		found.Add(finding.Problem, problem.Fix, "%s", problem.Cause)
	}
	if setup.HiddenReason(problems) == "" {
		found.Pass("the binlog is on, in ROW format")
	}
	for _, warning := range facts.Warnings() {
		found.Add(finding.Warning, warning.Fix, "%s", warning.Cause)
	}
	if image := server.Variables["binlog_row_image"]; image != "FULL" && image != "" {
		found.Add(finding.Warning, precondition.HowToSet(server, "binlog_row_image", "'FULL'"),
			"binlog_row_image is %s, so changed rows are read again by query, and a change of an embedded table may copy a whole index again", image)
	}
	if !server.HasGTIDs() {
		found.Pass("GTIDs are off, which is fine, except that a failover to another server copies every table again")
	}
}

// checkProxy looks for ProxySQL, which passes a binlog dump, and answers exactly this statement itself. For a user with
// fast_forward it passes everything, as a plain TCP proxy does.
func (c *checker) checkProxy(ctx context.Context) error {
	comment, err := c.raw.Value(ctx, "select @@version_comment limit 1")
	if strings.Contains(comment, "ProxySQL") {
		c.found.Add(finding.Problem, "point source.url at the server itself, or set fast_forward = 1 for this user in ProxySQL's mysql_users, "+
			"with a default_hostgroup that has one server",
			"ProxySQL answers at this address. It may send queries to another server than the one whose binlog is read, or answer them from its cache")
	}
	return err
}

// checkDump tries to read the binlog, which also tests a grant that comes through a role.
func (c *checker) checkDump(ctx context.Context, facts *precondition.Facts) error {
	reader, err := c.db.Dial(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	dump, err := reader.DumpFile(ctx, facts.Head.File, wire.FirstOffset, false)
	if err == nil {
		_, err = dump.Next()
	}
	switch {
	case wire.IsDenied(err):
		c.addProblem(c.conn.MissingGrant(ctx, "REPLICATION SLAVE ON *.*"))
	case err != nil && c.conn.Server().Variables["log_bin"] == "ON" && c.conn.Server().Variables["server_id"] != "0":
		c.found.Add(finding.Problem, "connect to the server itself, not through a proxy", "the binlog cannot be read: %v", err)
	case err == nil && !facts.HeadDenied:
		c.found.Pass("the user may read the binlog")
	}
	return nil
}

func (c *checker) checkRetention(ctx context.Context) {
	server := c.conn.Server()
	if server.Variables["log_bin"] != "ON" {
		return
	}
	var hours string
	var err error
	if host := precondition.HostOf(server); host == precondition.RDS || host == precondition.Aurora {
		hours, err = c.raw.Value(ctx, "SELECT COALESCE(value, '') FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	}
	judgeRetention(&c.found, server, hours, err == nil)
}

// judgeRetention takes RDS's own setting as hours, which is empty by default.
func judgeRetention(found *finding.List, server wire.Server, hours string, readable bool) {
	const costs = "an outage of Tailrace that lasts longer copies every table again"
	kept, fix := server.Retention(), precondition.HowToSet(server, "binlog_expire_logs_seconds", "259200")
	switch precondition.HostOf(server) {
	case precondition.RDS, precondition.Aurora:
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
	case precondition.CloudSQL:
		found.Add(finding.Warning, "gcloud sql instances patch NAME --retained-transaction-log-days=3; where the logs go to Cloud Storage, "+fix,
			"Cloud SQL's own settings decide how long the binlog is kept, and SQL does not show them: %s", costs)
		return
	case precondition.Azure:
		if server.Variables["binlog_expire_logs_seconds"] == "" {
			found.Add(finding.Warning, fix, "SQL does not show how long Azure keeps the binlog, and by default it does not keep it")
			return
		} else if kept == 0 {
			found.Add(finding.Problem, fix, "binlog_expire_logs_seconds is 0, so Azure removes a binlog file as soon as nothing reads it, and every table is then copied again")
			return
		}
	case precondition.SelfHosted:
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

func (c *checker) checkTables(ctx context.Context, patterns []schema.Name) error {
	before := len(c.found.Findings)
	patterns, err := c.checkDatabases(ctx, patterns)
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		names, err := c.conn.Expand(ctx, plan.Fold(c.conn.Server(), pattern))
		if err != nil {
			return err
		}
		if len(names) == 0 {
			c.found.Add(finding.Warning, "create the tables, or if they exist, run: "+c.conn.MissingGrant(ctx, "SELECT ON "+schema.Quote(pattern.Database)+".*").Fix,
				"no table that the user can see matches %s", pattern)
		}
		for _, name := range names {
			if err := c.checkTable(ctx, name, ""); err != nil {
				return err
			}
		}
	}
	if len(c.found.Findings) == before {
		c.found.Pass("the user may SELECT the tables, and any table whose changes cascade to them")
	}
	return nil
}

// checkTable tests a table and those whose changes cascade into it, or a view and those behind it. role says why it matters, if no rule names it.
func (c *checker) checkTable(ctx context.Context, name schema.Name, role string) error {
	if c.seen[name] {
		return nil
	}
	c.seen[name] = true
	refusal := c.raw.Exec(ctx, "SELECT * FROM "+name.SQL()+" LIMIT 0")
	table, err := c.conn.Load(ctx, name)
	switch {
	case table != nil && table.View: // a refusal may be due to a table behind it
		return c.checkView(ctx, table)
	case wire.IsDenied(refusal):
		problem := c.conn.MissingGrant(ctx, "SELECT ON "+name.SQL())
		problem.Cause += cmp.Or(role, ", or that table does not exist")
		c.addProblem(problem)
		return nil
	case wire.ErrorCode(refusal) != 0: // its rule says what is wrong with it
		return nil
	}
	for _, parent := range plan.CascadingParents(table) {
		err = errors.Join(err, c.checkTable(ctx, parent, fmt.Sprintf(", whose changes cascade into %s: without it, each of them copies that table again", name)))
	}
	return err
}

// checkView tests the tables behind a view. If the user may not see its definition, its rule says so.
func (c *checker) checkView(ctx context.Context, view *schema.Table) (err error) {
	role := fmt.Sprintf(", which the view %s reads. Tailrace reads it with its own rights, whoever has defined the view", view.Name)
	for _, behind := range sqlplan.TablesBehind(view) {
		err = errors.Join(err, c.checkTable(ctx, plan.Fold(c.conn.Server(), behind), role))
	}
	return err
}

// MostChildren gives the most rows that share a value of a foreign key, among a bounded number at the start of its index.
func MostChildren(ctx context.Context, db *upstream.MySQL, table schema.Name, key schema.ForeignKey) (most int, err error) {
	const sampleRows = 100_000
	columns := make([]string, len(key.Columns))
	for i, column := range key.Columns {
		columns[i] = schema.Quote(column)
	}
	order := strings.Join(columns, ",")
	if key.Name == "" { // a key that MySQL does not know may have no index, and sorting would then read the whole table
		order = "NULL"
	}
	sql := fmt.Sprintf("SELECT COALESCE(MAX(n), 0) FROM (SELECT COUNT(*) AS n FROM (SELECT %[1]s FROM %[2]s WHERE %[3]s IS NOT NULL ORDER BY %[5]s LIMIT %[4]d) AS sampled "+
		"GROUP BY %[1]s) AS counted", strings.Join(columns, ","), table.SQL(), columns[0], sampleRows, order)
	err = db.WithSQL(ctx, func(_ upstream.Conn, conn *wire.Conn) error {
		text, err := conn.Value(ctx, sql)
		most, _ = strconv.Atoi(text)
		return err
	})
	return most, err
}
