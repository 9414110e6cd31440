package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

type checkFinding struct{ Level, Text, Fix string }

func (f checkFinding) String() string { return f.Level + ": " + f.Text + " => " + f.Fix + "\n" }

type checkFindings []checkFinding

// runCheck gives the problems and warnings, and requires the exit status to agree with them.
func runCheck(t *testing.T, p *harness.Pipeline) checkFindings {
	t.Helper()
	result := p.Standalone("check", "--json")
	var report struct{ Findings checkFindings }
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatalf("check gave exit status %d: %s", result.Code, result.Output())
	}
	if failed := slices.ContainsFunc(report.Findings, func(f checkFinding) bool { return f.Level == "problem" }); failed != (result.Code == 1) {
		t.Errorf("exit status %d for %v", result.Code, report.Findings)
	}
	return slices.DeleteFunc(report.Findings, func(f checkFinding) bool { return f.Level == "ok" })
}

// letSeeReplicaDelay gives the grant without which check has a warning on MariaDB.
func letSeeReplicaDelay(t *testing.T, database *servers.Database) {
	t.Helper()
	if database.Server.IsMariaDB() {
		database.Exec(t, "GRANT SLAVE MONITOR ON *.* TO "+database.User)
	}
}

// only gives the one finding of a level.
func (all checkFindings) only(t *testing.T, level string) checkFinding {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(all), func(f checkFinding) bool { return f.Level != level })
	if len(found) != 1 {
		t.Fatalf("want one %s: %v", level, all)
	}
	return found[0]
}

var (
	printedSQL     = regexp.MustCompile(`\b(CREATE USER|GRANT|ALTER TABLE|SET) [^;]*;`)
	printedRequest = regexp.MustCompile(`^(PUT|POST) (/\S+)( \{.*\})?`)
)

// obeyCheck runs the statements that check prints until it has nothing left to say, and gives all that it said.
func obeyCheck(t *testing.T, p *harness.Pipeline) string {
	t.Helper()
	var obeyed checkFindings
	for left := runCheck(t, p); len(left) > 0; left = runCheck(t, p) {
		before := len(obeyed)
		for _, found := range left {
			if slices.Contains(obeyed, found) {
				t.Fatalf("its fix did not help: %s", found)
			}
			statements, request := printedSQL.FindAllString(found.Fix, -1), printedRequest.FindStringSubmatch(found.Fix)
			for _, statement := range statements {
				p.Database.Server.Exec(t, strings.Replace(statement, "'...'", "'"+p.Database.Password+"'", 1))
			}
			if request != nil {
				p.Search.Do(t, request[1], request[2], request[3])
			}
			if request != nil || len(statements) > 0 {
				obeyed = append(obeyed, found)
			}
		}
		if len(obeyed) == before {
			t.Fatalf("no statement is printed for %v", left)
		}
	}
	return fmt.Sprint(obeyed)
}

func TestCheckPrintsWhatFixesEachProblem(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--loose-binlog-expire-logs-seconds=600"}})
	x := newRuledIndex(t, server, `CREATE TABLE brands (id INT PRIMARY KEY); INSERT INTO brands VALUES (1), (2);
		CREATE TABLE p (id INT PRIMARY KEY, sku INT NOT NULL, brand INT, FOREIGN KEY (brand) REFERENCES brands (id) ON DELETE CASCADE);
		CREATE TABLE notes (p INT, n INT); INSERT INTO p VALUES (1, 10, 1), (2, 20, 2); INSERT INTO notes VALUES (2, 5)`,
		"{table: p, id: [sku], columns: [id], embed: {note: {table: notes, join: notes.p = p.id, value: n}}}",
		"SELECT sku, JSON_OBJECT('id', id, 'note', (SELECT n FROM notes WHERE notes.p = p.id)) FROM p")
	x.Search.Do(t, http.MethodPut, "/"+x.name, `{"settings": {"blocks.write": true}}`)
	x.Search.Do(t, http.MethodPost, "/"+x.name+"/_close", "")
	x.Database.Exec(t, "REVOKE ALL PRIVILEGES, GRANT OPTION FROM "+x.Database.User)

	said := obeyCheck(t, x.Pipeline)
	harness.Mentions(t, said, "binlog_format is MIXED", "binlog_row_image is MINIMAL", "lacks REPLICATION CLIENT",
		"lacks REPLICATION SLAVE", "`p`", "`brands`, whose changes cascade", "notes has no primary key", "no unique key", "has no index on",
		"is closed", "index.blocks.write")
	if !server.IsMySQL57() { // which keeps whole days
		harness.Mentions(t, said, "retention is only 10m")
	}
	if server.IsMariaDB() {
		harness.Mentions(t, said, "whether this server is a replica, or how late")
	}
	x.Database.DB.SetMaxIdleConns(0) // a session keeps the settings that it began with
	x.follow("DELETE FROM brands WHERE id = 1; UPDATE notes SET n = 6")
	x.Stop()

	x.Database.Exec(t, "DROP USER "+x.Database.User)
	harness.Mentions(t, obeyCheck(t, x.Pipeline), "denied access")
	x.follow("UPDATE notes SET p = 1")
}

// MySQL answers for each unknown user with another of its authentication plugins, loaded or not.
func TestCheckExplainsAnyUnknownUser(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	for n := range 20 {
		p.Set("source.url", fmt.Sprintf("mysql://nobody_%d:a-wrong-password@%s/%s", n, p.Database.Server.Addr, p.Database.Name))
		harness.Mentions(t, fmt.Sprint(runCheck(t, p)), "denied access", "CREATE USER")
	}
}

func TestCheckFindsChangesThatTheBinlogLacks(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--binlog-do-db=another", "--log-slave-updates=OFF"}})
	p, _ := counters(t, server, 1)
	replicate := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1'" // never started
	if server.IsMariaDB() {
		replicate = "CHANGE MASTER TO MASTER_HOST = '127.0.0.1'; GRANT SLAVE MONITOR ON *.* TO " + p.Database.User
	}
	server.Exec(t, replicate+"; SET GLOBAL read_only = ON")
	harness.Mentions(t, fmt.Sprint(runCheck(t, p)), "problem: this server is a replica with log_", "out of its binlog")
}

func TestCheckAndRunRefuseRulesThatCannotBeKept(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 1)
	x.Database.Exec(t, "CREATE VIEW v AS SELECT id FROM products; CREATE FUNCTION f() RETURNS INT READS SQL DATA RETURN 1;"+
		"GRANT EXECUTE ON * TO "+x.Database.User+"; ALTER TABLE tags MODIFY name VARCHAR(40) COLLATE utf8mb4_swedish_ci NOT NULL")
	variants := "{table: products, embed: {v: {table: variants, join: v.product_id = products.id AND %s}}}"
	for rule, want := range map[string]string{
		"{table: product}":                                                 `did you mean "products"`,
		"{table: v}":                                                       "may not see the definition of the view",
		"{table: products, exclude: [costs]}":                              `did you mean "cost"`,
		"{table: products, rename: {title: id}}":                           "collides",
		"{table: products, where: titel = 1}":                              `did you mean "title"`,
		"{table: products, where: deleted_at > NOW()}":                     "NOW changes",
		"{table: products, where: id IN (SELECT id FROM tags FOR UPDATE)}": "would lock",
		"{sql: SELECT id FROM products LIMIT 3, id: [id]}":                 "LIMIT",
		"{sql: SELECT f() AS id FROM products, id: [id]}":                  "is computed",
		"{sql: 'SELECT id, f() AS n FROM products', id: [id]}":             "stored function",
		"{sql: 'SELECT * FROM products p JOIN tags USING (id) JOIN brands ON brands.id = brand_id', id: [id]}": "two result columns",
		"{table: products, embed: {v: {table: variants, aggregate: size}}}":                                    "no aggregate function",
		"{table: products, embed: {v: {table: variants, order: sise}}}":                                        `did you mean "size"`,
		"{table: products, embed: {v: {table: variants, join: v.id = products.id OR v.size = 1}}}":             "must compare a column of each table",
		"{table: products, where: f() = 1}":                                                                    "stored function",
		"{table: products, where: " + x.Database.Name + ".f() = 1}":                                            "stored function",
		"{table: products, fields: {n: COUNT(id)}}":                                                            "not an expression over a row",
		"{table: products, mapping: {title: {type: txt}}}":                                                     "txt",
		"{table: products, embed: {tags: {table: tags}}}":                                                      "0 foreign keys",
		"{table: tags, embed: {b: {table: brands, join: b.name = tags.name}}}":                                 "mix of collations",
		fmt.Sprintf(variants, "v.note = red"):                                                                  "Unknown column 'red'",
	} {
		x.setRule(rule, "")
		harness.Mentions(t, runCheck(t, x.Pipeline).only(t, "problem").Text, want)
	}
	x.setRule(fmt.Sprintf(variants, "v.note = red"), "")
	x.Refused("tailrace.yaml:", "Unknown column 'red'")
}
