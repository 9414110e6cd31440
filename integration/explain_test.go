package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

type explainedQuery struct {
	Entry, SQL string
	Reads      []struct {
		Table, Index string
		Scan         bool
	}
}

type explained struct {
	Mapping struct{ Properties map[string]any }
	Queries []explainedQuery
	Tables  []struct {
		Table, Method, Text string
		Lookups             []explainedQuery
		Cascades            []struct{ From, Method string }
	}
	Warnings checkFindings
}

func (x *ruledIndex) explain() (e explained) {
	x.t.Helper()
	result := x.Standalone("explain", x.name, "--json")
	require.Zero(x.t, result.Code, result.Output())
	require.NoError(x.t, json.Unmarshal([]byte(strings.ReplaceAll(result.Stdout, x.Database.Name+".", "")), &e))
	return e
}

// methods lists each table as "name:method", with " <parent:method" for each cascade into it.
func (e explained) methods() (all []string) {
	for _, table := range e.Tables {
		text := table.Table + ":" + table.Method
		for _, cascade := range table.Cascades {
			text += " <" + cascade.From + ":" + cascade.Method
		}
		all = append(all, text)
	}
	return all
}

func newCheckedIndex(t *testing.T, setup, rule, query string) *ruledIndex {
	t.Helper()
	x := newRuledIndex(t, servers.MySQL(t), setup, rule, query)
	letSeeReplicaDelay(t, x.Database)
	return x
}

func findsRows(t *testing.T, database *servers.Database, sql string) bool {
	t.Helper()
	rows, err := database.DB.Query(sql)
	require.NoError(t, err)
	defer rows.Close()
	found := rows.Next()
	require.NoError(t, rows.Err())
	return found
}

// rowsReadBy runs a query, and gives how many rows the server has read for it.
func rowsReadBy(t *testing.T, database *servers.Database, sql string) int {
	t.Helper()
	session, err := database.DB.Conn(t.Context())
	require.NoError(t, err)
	defer session.Close()
	readSoFar := func() (sum int) {
		for _, counter := range []string{"Handler_read_key", "Handler_read_next", "Handler_read_rnd_next"} {
			var count int
			require.NoError(t, session.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE '"+counter+"'").Scan(&counter, &count))
			sum += count
		}
		return sum
	}
	before := readSoFar()
	_, err = session.ExecContext(t.Context(), sql)
	require.NoError(t, err)
	return readSoFar() - before
}

func TestExplainShowsTheQueriesThatAreSent(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 2)
	e := x.explain()
	assert.Equal(t, []string{
		"products:binlog <brands:search <makers:search",
		"brands:lookup <makers:search",
		"makers:lookup",
		"product_tags:lookup <products:search <tags:search",
		"tags:lookup",
		"variants:lookup <products:search",
	}, e.methods())
	assert.Empty(t, e.Warnings)
	assert.Contains(t, e.Mapping.Properties, "in_stock")
	assert.Contains(t, e.Tables[4].Text, "the index tag_id of product_tags")

	// The sample keys are 1 and 2, so the queries find rows of this shop.
	require.Len(t, e.Queries, 5)
	for _, query := range append(e.Queries, e.Tables[1].Lookups...) {
		assert.True(t, findsRows(t, x.Database, query.SQL), query.SQL)
	}
	harness.Mentions(t, x.Standalone("explain", x.name).Stdout, `variants: {"type":"nested"}`, "brand.name: ", e.Queries[1].SQL,
		"variants by its index product_id", "cascades into it")

	x.setRule("{table: tags}", "")
	assert.Equal(t, []string{"tags:binlog"}, x.explain().methods())
	harness.Mentions(t, x.Standalone("explain", x.name+"x").Stderr, "did you mean")
}

func TestCheckCuresAJoinOfANumberToText(t *testing.T) {
	t.Parallel()
	const join = "notes.product = products.id"
	rule := func(join string) string {
		return fmt.Sprintf("{table: notes, columns: [id], embed: {name: {table: products, join: %q, value: name}}}", join)
	}
	x := newCheckedIndex(t, `CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(20));
		CREATE TABLE notes (id INT PRIMARY KEY, product VARCHAR(20) COLLATE utf8mb4_unicode_ci NOT NULL, KEY (product));
		INSERT INTO products SELECT i, 'a' FROM `+harness.Sequence(2000)+`; INSERT INTO notes SELECT id, id FROM products; ANALYZE TABLE products, notes`,
		rule(join), "SELECT id, JSON_OBJECT('id', id, 'name', (SELECT name FROM products WHERE "+join+")) FROM notes")
	warning := runCheck(t, x.Pipeline).only(t, "warning")
	harness.Mentions(t, warning.Text, "products scans", "notes, because the join converts its varchar(20) column product")
	assert.Equal(t, []string{"notes:binlog", "products:scan"}, x.explain().methods())
	lookupReads := func() int { return rowsReadBy(t, x.Database, x.explain().Tables[1].Lookups[0].SQL) }
	assert.GreaterOrEqual(t, lookupReads(), 2000)
	x.follow()
	harness.Mentions(t, x.Log(), "because the join converts")
	x.Stop()

	_, addition, _ := strings.Cut(warning.Fix, "add to the join: ")
	x.setRule(rule(join+" "+addition), x.query)
	assert.Empty(t, runCheck(t, x.Pipeline), "with %s", addition)
	assert.Less(t, lookupReads(), 50)
	x.follow("UPDATE products SET name = 'b' WHERE id = 7")
	x.Stop()

	x.setRule(rule(join), x.query)
	harness.Mentions(t, obeyCheck(t, x.Pipeline), "MODIFY `product` int")
	x.Database.Exec(t, "ANALYZE TABLE notes") // for some seconds, MySQL 5.7 takes a rebuilt table for empty
	assert.Less(t, lookupReads(), 50)
}

func TestCheckAdvisesAnIndexThatWordPressCanHave(t *testing.T) {
	t.Parallel()
	x := newCheckedIndex(t, `CREATE TABLE wp_posts (ID BIGINT UNSIGNED PRIMARY KEY, post_name VARCHAR(200), KEY (post_name(191)));
		CREATE TABLE wp_postmeta (meta_id BIGINT UNSIGNED PRIMARY KEY, post_id BIGINT UNSIGNED, meta_key VARCHAR(255), meta_value LONGTEXT,
			KEY (post_id), KEY (meta_key(191)));
		INSERT INTO wp_posts VALUES (1, 'a'), (2, 'b'); INSERT INTO wp_postmeta VALUES (1, 1, '_thumbnail_id', '2')`, "{table: wp_posts}", "")
	setJoin := func(join string) {
		x.setRule(fmt.Sprintf(`{table: wp_posts, embed: {meta: {table: wp_postmeta, join: "meta.post_id = wp_posts.ID AND meta.meta_key = '_thumbnail_id'",
			embed: {image: {table: wp_posts, join: %q}}}}}`, join), "")
	}
	setJoin("image.ID = meta.meta_value")
	fix := runCheck(t, x.Pipeline).only(t, "warning").Fix
	assert.NotContains(t, fix, "MODIFY", "other keys have other types")
	harness.Mentions(t, fix, "ADD INDEX (`meta_key`(191), `meta_value`(191));")
	x.Database.Exec(t, printedSQL.FindString(fix))
	_, addition, _ := strings.Cut(fix, "add to the join: ")
	setJoin("image.ID = meta.meta_value " + addition)
	assert.NotContains(t, obeyCheck(t, x.Pipeline), "converts")
}

func TestCheckAdvisesAUniqueKeyOnlyWhereMySQLAcceptsIt(t *testing.T) {
	t.Parallel()
	x := newCheckedIndex(t, `CREATE TABLE eav (value_id INT PRIMARY KEY, entity_id INT NOT NULL, attribute_id INT NOT NULL, UNIQUE (entity_id, attribute_id));
		CREATE TABLE twice (id INT PRIMARY KEY, entity_id INT NOT NULL); INSERT INTO twice VALUES (1, 1), (2, 1)`, "{table: eav}", "")
	for table, key := range map[string]string{"eav": "id: [entity_id, attribute_id]", "twice": "id: [id]"} {
		x.setRule("{table: "+table+", id: [entity_id]}", "")
		fix := runCheck(t, x.Pipeline).only(t, "problem").Fix
		assert.NotContains(t, fix, "ADD UNIQUE")
		harness.Mentions(t, fix, key)
		x.setRule("{table: "+table+", "+key+"}", "")
		assert.Empty(t, runCheck(t, x.Pipeline))
	}
}

func TestAJoinOfTwoCollationsIsRefusedWithTwoFixes(t *testing.T) {
	t.Parallel()
	rule := func(join string) string {
		return fmt.Sprintf("{table: products, columns: [id], embed: {brand: {table: brands, join: %q, value: name}}}", join)
	}
	const join = "brands.code = products.brand"
	x := newCheckedIndex(t, `CREATE TABLE brands (code VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE products (id INT PRIMARY KEY, brand VARCHAR(9) COLLATE utf8mb4_unicode_ci NOT NULL DEFAULT 'none', KEY (brand));
		INSERT INTO brands VALUES ('a', 'A'); INSERT INTO products VALUES (1, 'A')`,
		rule(join), "SELECT id, JSON_OBJECT('id', id, 'brand', (SELECT name FROM brands WHERE code = brand COLLATE utf8mb4_general_ci)) FROM products")
	problem := runCheck(t, x.Pipeline).only(t, "problem")
	harness.Mentions(t, problem.Text, "brands.code", "utf8mb4_general_ci", "products.brand", "utf8mb4_unicode_ci")

	_, collated, _ := strings.Cut(problem.Fix, "in the join, write ")
	x.setRule(rule(collated), x.query)
	x.follow("UPDATE brands SET name = 'B'")
	x.Stop()

	x.setRule(rule(join), x.query)
	harness.Mentions(t, obeyCheck(t, x.Pipeline), "MODIFY `brand` varchar(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci NOT NULL DEFAULT 'none';")
}

func TestCheckPrintsTheGrantsForViewsAndSubqueries(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE p (id INT PRIMARY KEY, b INT, KEY (b)); CREATE TABLE b (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE stock (p INT PRIMARY KEY); INSERT INTO p VALUES (1, 1); INSERT INTO b VALUES (1, 'a'); INSERT INTO stock VALUES (1);
		CREATE SQL SECURITY INVOKER VIEW named AS SELECT p.id, b.name FROM p JOIN b ON b.id = p.b; CREATE VIEW offers AS SELECT id, name FROM named`,
		"{table: offers, id: [id], where: EXISTS (SELECT 1 FROM stock WHERE stock.p = offers.id)}", "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM offers")
	x.Database.Exec(t, fmt.Sprintf("REVOKE SELECT ON %s.* FROM %s; GRANT SHOW VIEW ON offers TO %[2]s", x.Database.Name, x.Database.User))
	harness.Mentions(t, obeyCheck(t, x.Pipeline), "SHOW VIEW", "`named`", "`b`", "`stock`")
	x.follow("UPDATE b SET name = 'b'")
}

const costTables = `
CREATE TABLE p (id INT PRIMARY KEY, category INT, tags VARCHAR(99), KEY (category));
CREATE TABLE categories (id INT PRIMARY KEY, parent INT, name VARCHAR(9), KEY (parent));
CREATE TABLE reviews (id INT PRIMARY KEY, p INT, stars INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
CREATE TABLE sales (id INT PRIMARY KEY, p INT, day DATE);
CREATE TABLE rates (currency CHAR(3) PRIMARY KEY, rate INT);
INSERT INTO p VALUES (1, 1, '1'); INSERT INTO categories VALUES (1, NULL, 'a'); INSERT INTO reviews VALUES (1, 1, 5);`

func TestCheckJudgesRulesFromSQL(t *testing.T) {
	t.Parallel()
	x := newCheckedIndex(t, costTables, "{table: p}", "")
	for _, c := range []struct{ rule, methods, warning string }{
		{rule: `{id: [id], sql: "SELECT p.id, r.n FROM p LEFT JOIN (SELECT p, COUNT(*) AS n FROM reviews GROUP BY p) r ON r.p = p.id"}`, methods: "p:binlog reviews:lookup <p:binlog"},
		{rule: `{table: p, where: "NOT EXISTS (SELECT 1 FROM reviews r WHERE r.p = p.id AND stars = 1)"}`, methods: "p:binlog reviews:lookup <p:binlog"},
		{rule: `{table: p, embed: {n: {table: reviews, aggregate: COUNT(*)}, top: {table: reviews, many: true, order: stars DESC, limit: 3}}}`},
		{rule: `{table: p, embed: {path: {table: categories, join: path.id = p.category, many: true, ancestors: parent, value: name}}}`},
		{rule: `{table: p, fields: {rate: "(SELECT rate FROM rates WHERE currency = 'EUR')"}}`, methods: "p:binlog rates:comparison", warning: "comparison of the whole index"},
		{rule: `{table: p, embed: {c: {table: categories, many: true, join: "FIND_IN_SET(c.id, p.tags)"}}}`, methods: "p:binlog categories:scan", warning: "link table"},
	} {
		x.setRule(c.rule, "")
		e := x.explain()
		if c.methods != "" {
			assert.Equal(t, c.methods, strings.Join(e.methods(), " "), c.rule)
		}
		assert.Equal(t, c.warning == "", len(e.Warnings) == 0, "%s: %v", c.rule, e.Warnings)
		assert.Contains(t, fmt.Sprint(e.Warnings), c.warning, c.rule)
		assert.NotContains(t, fmt.Sprint(e.Warnings), "ALTER", c.rule)
	}
	x.setRule(`{id: [id], sql: "SELECT p.id, s.latest FROM p JOIN (SELECT p, MAX(day) AS latest FROM sales GROUP BY p) s ON s.p = p.id"}`, "")
	harness.Mentions(t, obeyCheck(t, x.Pipeline), "`sales` ADD INDEX (`p`);")
}

func TestCheckAndRunTestTheBinlogFilterForTablesBehindAView(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--binlog-ignore-db=unlogged"}})
	x := newRuledIndex(t, server, `CREATE TABLE p (id INT PRIMARY KEY); CREATE DATABASE unlogged; CREATE TABLE unlogged.stock (p INT PRIMARY KEY);
		CREATE VIEW stocked AS SELECT p FROM unlogged.stock`, `{id: [id], sql: "SELECT id FROM p JOIN stocked s ON s.p = p.id"}`, "")
	x.Database.Exec(t, "GRANT SELECT, SHOW VIEW ON *.* TO "+x.Database.User)
	harness.Mentions(t, runCheck(t, x.Pipeline).only(t, "problem").Text, "unlogged", "out of its binlog")
	x.Refused("unlogged", "out of its binlog")
}

func TestExplainHasSampleKeysForEveryType(t *testing.T) {
	t.Parallel()
	types := []string{
		"TINYINT", "BIGINT UNSIGNED", "DECIMAL(2,2)", "DOUBLE", "BIT(1)", "CHAR(1) CHARSET utf16", "VARCHAR(9) CHARSET latin1", "BINARY(16)",
		"ENUM('','a','b')", "SET('a','b')", "YEAR", "DATE", "DATETIME(3)", "TIMESTAMP DEFAULT '2001-01-01'", "TIME",
	}
	if servers.MySQL(t).IsMariaDB() {
		types = append(types, "UUID", "INET4", "INET6")
	}
	columns, setup, embeds := "j JSON", "", ""
	for i, each := range types {
		columns += fmt.Sprintf(", c%d %s, KEY (c%[1]d)", i, each)
		setup += fmt.Sprintf("CREATE TABLE e%d (k %s PRIMARY KEY, s VARCHAR(9));", i, each)
		embeds += fmt.Sprintf(`e%d: {table: e%[1]d, join: e%[1]d.k = p_1.c%[1]d, where: "s <> 'a\"\n\\\\'", embed: {same: {table: e%[1]d, join: same.k = e%[1]d.k}}},`, i)
	}
	x := newRuledIndex(t, servers.MySQL(t), setup+"CREATE TABLE p_1 (a INT, b VARCHAR(9), PRIMARY KEY (a, b), "+columns+");"+
		"CREATE TABLE lists (id INT PRIMARY KEY, j JSON)", "{table: 'p_*', embed: {"+embeds+"}}", "")
	e := x.explain()
	assert.Empty(t, e.Warnings)
	assert.Len(t, e.Queries, 1+2*len(types))
	for _, query := range e.Queries {
		assert.NotEmpty(t, query.Reads, query.SQL)
	}

	x.setRule("{table: p_1, embed: {list: {table: lists, join: list.j = p_1.j}}}", "")
	e = x.explain()
	assert.Equal(t, []string{"p_1:binlog", "lists:rebuild"}, e.methods())
	assert.NotContains(t, fmt.Sprint(e.Warnings), "ALTER")
}
