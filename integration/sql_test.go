package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const reviewTables = `
CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(40), active BOOL NOT NULL DEFAULT 1);
CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40));
CREATE TABLE products (id INT PRIMARY KEY, parent_id INT, brand_id INT, title VARCHAR(40) CHARSET latin1, kind ENUM('a', 'b') NOT NULL DEFAULT 'a', KEY (parent_id),
	FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL ON UPDATE CASCADE);
CREATE TABLE reviews (id INT PRIMARY KEY, product_id INT NOT NULL, user_id INT, stars INT, body TEXT,
	FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);
INSERT INTO brands (id, name) VALUES (1, 'Nordvik'), (2, 'Fjell');
INSERT INTO users VALUES (1, 'u1'), (2, 'u2'), (3, 'u3');
INSERT INTO products (id, parent_id, brand_id, title) VALUES (1, NULL, 1, 'Boots é'), (2, 1, 1, NULL), (3, NULL, 2, 'Hat'), (4, NULL, NULL, 'Sock');
INSERT INTO reviews VALUES (1, 1, 1, 5, 'good'), (2, 1, 2, 2, 'bad'), (3, 3, 3, 4, 'fine');`

// reviewWrites reach each table directly and by each kind of cascade.
var reviewWrites = []string{
	"INSERT INTO reviews VALUES (4, 2, 1, 1, REPEAT('long ', 500)), (5, 4, 2, 3, 'so so')",
	"UPDATE products SET title = 'Wool boots' WHERE id = 1",
	"UPDATE reviews SET product_id = 3 WHERE id = 2",
	"UPDATE brands SET active = 0 WHERE id = 2",
	"DELETE FROM users WHERE id = 1",
	"UPDATE brands SET active = 1, id = 7 WHERE id = 2",
	"UPDATE products SET id = 9 WHERE id = 3",
	"DELETE FROM brands WHERE id = 1",
	"DELETE FROM products WHERE id = 1",
}

// ruledIndexes are several indexes of one pipeline.
type ruledIndexes []*ruledIndex

// newRuledIndexes takes pairs of a rule and the query for its documents.
func newRuledIndexes(t *testing.T, setup string, pairs ...string) (all ruledIndexes) {
	t.Helper()
	all = append(all, newRuledIndex(t, servers.MySQL(t), setup, pairs[0], pairs[1]))
	for i := 2; i < len(pairs); i += 2 {
		x := &ruledIndex{Pipeline: all[0].Pipeline, t: t, name: all[0].Search.NewIndexName(t)}
		x.setRule(pairs[i], pairs[i+1])
		all = append(all, x)
	}
	return all
}

func (all ruledIndexes) follow(statements ...string) {
	all[0].t.Helper()
	for _, statement := range append([]string{"DO 0"}, statements...) {
		all[0].follow(statement)
		for _, x := range all[1:] {
			x.requireRight(statement)
		}
	}
}

// bySQL gives the rule for a query whose first column is the id, and the query for its documents.
func bySQL(query string, columns ...string) []string {
	members := make([]string, len(columns))
	for i, column := range columns {
		members[i] = fmt.Sprintf("'%s', %[1]s", column)
	}
	quoted, _ := json.Marshal(query) // text cannot fail
	return []string{
		fmt.Sprintf("{id: [%s], sql: %s}", columns[0], quoted),
		fmt.Sprintf("SELECT %s, JSON_OBJECT(%s) FROM (%s) AS documents", columns[0], strings.Join(members, ", "), query),
	}
}

func TestSQLDocumentsFollowEveryTable(t *testing.T) {
	t.Parallel()
	var pairs []string
	for _, pair := range [][]string{
		bySQL(`SELECT p.id, COALESCE(p.title, parent.title) AS title, p.kind, b.name AS brand, AVG(r.stars) AS rating
			FROM products p LEFT JOIN products parent ON parent.id = p.parent_id JOIN brands b ON b.id = p.brand_id
			LEFT JOIN reviews r ON r.product_id = p.id WHERE b.active GROUP BY p.id, parent.title, b.name`, "id", "title", "kind", "brand", "rating"),
		bySQL(`SELECT id, title FROM products WHERE NOT EXISTS (SELECT 1 FROM reviews WHERE product_id = products.id)`, "id", "title"),
		bySQL(`WITH texts (pid, bodies) AS (SELECT product_id, GROUP_CONCAT(body ORDER BY id) FROM reviews GROUP BY product_id HAVING COUNT(*) < 2)
			SELECT p.id, bodies FROM texts JOIN products p ON pid = p.id`, "id", "bodies"),
		bySQL(`SELECT p.id, (SELECT COUNT(*) FROM (SELECT product_id AS x FROM reviews UNION ALL SELECT parent_id FROM products) u WHERE u.x = p.id) AS n,
			(SELECT MAX(name) FROM users) AS last_user FROM products p`, "id", "n", "last_user"),
		bySQL(`SELECT p.id, r.body FROM products p LEFT JOIN
			(SELECT product_id, body, ROW_NUMBER() OVER (PARTITION BY product_id ORDER BY id DESC) AS place FROM reviews) r
			ON r.product_id = COALESCE(p.parent_id, p.id) AND place = 1`, "id", "body"),
		{`{table: products, columns: [id], where: "brand_id IN (SELECT id FROM brands WHERE active)",
			fields: {best: "(SELECT MAX(stars) FROM reviews r WHERE r.product_id = products.id)"}}`,
			`SELECT id, JSON_OBJECT('id', id, 'best', (SELECT MAX(stars) FROM reviews WHERE product_id = p.id))
			FROM products p WHERE brand_id IN (SELECT id FROM brands WHERE active)`},
		{`{id: [_id], sql: "SELECT p.id AS _id, title, p.brand_id, b.name FROM products p LEFT JOIN brands b ON b.id = p.brand_id; -- the end",
			exclude: [brand_id], rename: {name: brand}, embed: {
			reviews: {table: reviews, aggregate: COUNT(*), required: true},
			twins: {table: brands, join: twins.id = p.brand_id, value: name}}}`,
			`SELECT p.id, JSON_OBJECT('title', title, 'brand', name, 'twins', name, 'reviews', (SELECT COUNT(*) FROM reviews WHERE product_id = p.id))
			FROM products p LEFT JOIN brands b ON b.id = p.brand_id WHERE p.id IN (SELECT product_id FROM reviews)`},
	} {
		if usesMySQL8 := strings.Contains(pair[0], "WITH ") || strings.Contains(pair[0], " OVER "); !usesMySQL8 || !servers.MySQL(t).IsMySQL57() {
			pairs = append(pairs, pair...)
		}
	}
	all := newRuledIndexes(t, reviewTables, pairs...)
	all.follow(reviewWrites...)
	all[0].Do("verify")
	assert.Contains(t, string(all[0].Search.Do(t, http.MethodGet, "/"+all[0].name+"/_mapping", "")), `"kind":{"type":"keyword"}`, "a column keeps its type")
}

func TestAViewIsIndexedAndFollowedWhenReplaced(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), reviewTables+`
		CREATE VIEW rated (product_id, rating) AS SELECT product_id, MAX(stars) FROM reviews GROUP BY product_id;
		CREATE VIEW offers AS SELECT p.id AS offer_id, CONCAT(title, ' \'ü\\') AS label, rating FROM products p LEFT JOIN rated ON product_id = p.id`,
		`{table: offers, id: [offer_id]}`, `SELECT offer_id, JSON_OBJECT('offer_id', offer_id, 'label', label, 'rating', rating) FROM offers`)
	x.Refused("GRANT SHOW VIEW, SELECT ON")
	x.Database.Server.Exec(t, fmt.Sprintf("GRANT SHOW VIEW ON `%s`.* TO '%s'@'%%'", x.Database.Name, x.Database.User))
	x.follow(reviewWrites[:5]...)
	x.follow(
		"CREATE OR REPLACE VIEW rated (product_id, rating) AS SELECT product_id, MIN(LENGTH(name)) FROM reviews JOIN users u ON u.id = user_id GROUP BY product_id",
		"UPDATE users SET name = 'a longer name'")

	x.Database.Exec(t, "DROP VIEW rated")
	x.WaitFails()
	assert.Contains(t, x.AwaitState("stalled").Text, `\"rated\"`)
	x.follow("CREATE VIEW rated AS SELECT id AS product_id, 3 AS rating FROM products")

	t.Log("a table takes the view's name, and gives it back")
	x.follow("RENAME TABLE offers TO was_offers; CREATE TABLE offers (PRIMARY KEY (offer_id)) SELECT * FROM was_offers", "UPDATE offers SET rating = 1")
	x.follow("RENAME TABLE offers TO kept, was_offers TO offers", "UPDATE products SET title = 'new'")
}

func TestSQLStallsWhileAColumnIsGone(t *testing.T) {
	t.Parallel()
	pair := bySQL(`SELECT p.*, b.name FROM products p JOIN brands b ON b.id = p.brand_id`, "id", "parent_id", "brand_id", "title", "kind", "name")
	x := newRuledIndex(t, servers.MySQL(t), reviewTables, pair[0], pair[1])
	x.follow()
	x.Database.Exec(t, "ALTER TABLE brands CHANGE name label VARCHAR(40)")
	assert.Contains(t, x.AwaitState("stalled").Text, `\"name\"`)
	x.follow("ALTER TABLE brands CHANGE label name VARCHAR(40)")

	x.query = strings.Replace(x.query, "JSON_OBJECT(", "JSON_OBJECT('stock', stock, ", 1)
	x.follow("ALTER TABLE products ADD stock INT DEFAULT 4", "UPDATE products SET stock = 5 WHERE id = 1")
	assert.NotContains(t, x.WholeLog(), "starting again", "a new column under * needs no restart")
}

func TestNotInIsFollowedOnceItsColumnMayBeNull(t *testing.T) {
	t.Parallel()
	pair := bySQL("SELECT id FROM products WHERE id NOT IN (SELECT product_id FROM hidden)", "id")
	x := newRuledIndex(t, servers.MySQL(t), reviewTables+"CREATE TABLE hidden (id INT PRIMARY KEY, product_id INT NOT NULL)", pair[0], pair[1])
	x.follow("INSERT INTO hidden VALUES (1, 1)", "ALTER TABLE hidden MODIFY product_id INT NULL; INSERT INTO hidden VALUES (2, NULL)", "DELETE FROM hidden WHERE id = 2")
}

func TestSQLParksOnlyTheDocumentsThatItCannotMake(t *testing.T) {
	t.Parallel()
	pair := bySQL(`SELECT p.id, r.stars, (SELECT c.id FROM products c WHERE c.parent_id = p.id) AS child FROM products p LEFT JOIN reviews r ON r.product_id = p.id`,
		"id", "stars", "child")
	x := newRuledIndex(t, servers.MySQL(t), reviewTables+"INSERT INTO products (id, parent_id) VALUES (5, 4), (6, 4)", pair[0], pair[1])
	x.Start()
	x.Eventually("both are parked", func() bool { return x.Try("wait") == nil && len(x.Parked()) == 2 })
	reasons := fmt.Sprint(x.Parked())
	harness.Mentions(t, reasons, "more than one row for this id", "more than 1 row")
	x.follow("DELETE FROM reviews WHERE id = 2; DELETE FROM products WHERE id = 6")
	assert.Empty(t, x.Parked())
}

func TestAnArrayInAnotherOrderIsNoDrift(t *testing.T) {
	t.Parallel()
	if servers.MySQL(t).IsMySQL57() {
		t.Skip("MySQL 5.7.20 has no JSON_ARRAYAGG")
	}
	x := newRuledIndex(t, servers.MySQL(t), reviewTables,
		`{id: [id], sql: "SELECT p.id, JSON_ARRAYAGG(r.stars) AS stars FROM products p JOIN reviews r ON r.product_id = p.id GROUP BY p.id", mapping: {stars: {type: integer}}}`, "")
	x.Drifts = true
	x.Set("spot_check", false)
	x.Start()
	x.Wait()
	rewrite := func(stars string) {
		var stored struct {
			Version int64                      `json:"_version"`
			Source  map[string]json.RawMessage `json:"_source"`
		}
		require.NoError(t, json.Unmarshal(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_doc/1", ""), &stored))
		require.Len(t, stored.Source["stars"], len("[5,2]"))
		stored.Source["stars"] = json.RawMessage(stars)
		body, _ := json.Marshal(stored.Source)
		x.Search.Do(t, http.MethodPut, fmt.Sprintf("/%s/_doc/1?version=%d&version_type=external_gte", x.name, stored.Version), string(body))
	}
	for _, stars := range []string{"[2,5]", "[5,2]"} {
		rewrite(stars)
		x.Do("verify")
	}
	rewrite("[5,5]")
	assert.Error(t, x.Try("verify"))
}

func TestCommandsServeSQLDocumentsWhereverTheyAreWritten(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, *harness.Pipeline){
		"remote indexer": func(_ *testing.T, p *harness.Pipeline) {
			p.Start("--role", "source")
			p.StartIndexer()
		},
		"Kafka": func(t *testing.T, p *harness.Pipeline) {
			onKafka(p, servers.Kafka(t))
			p.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pair := bySQL("SELECT p.id, p.title, best FROM products p JOIN rated ON product_id = p.id", "id", "title", "best")
			x := newRuledIndex(t, servers.MySQL(t), reviewTables+"CREATE VIEW rated AS SELECT product_id, MAX(stars) AS best FROM reviews GROUP BY product_id", pair[0], pair[1])
			x.Database.Server.Exec(t, fmt.Sprintf("GRANT SHOW VIEW ON `%s`.* TO '%s'@'%%'", x.Database.Name, x.Database.User))
			x.Drifts = true
			start(t, x.Pipeline)
			x.follow("DELETE FROM users WHERE id = 1", "INSERT INTO reviews VALUES (9, 1, 2, 1, '')",
				"ALTER VIEW rated AS SELECT product_id, MIN(stars) AS best FROM reviews GROUP BY product_id", "DELETE FROM users WHERE id = 3")
			assert.JSONEq(t, `{"id": 1, "title": "Boots é", "best": 1}`, x.Standalone("preview", x.name, "1").Stdout)
			assert.Zero(t, x.Command("trace", x.name, "1").Code)
			x.Do("reindex", x.name)
			x.follow("UPDATE reviews SET stars = 0")

			x.Database.Exec(t, "SET sql_log_bin = 0; UPDATE reviews SET stars = 4; SET sql_log_bin = 1")
			x.Eventually("a spot check repairs it", func() bool {
				return strings.Contains(string(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_source/1", "")), `"best":4`)
			})
			x.Do("verify")
		})
	}
}

func TestAPatternOfTablesTakesAnAggregate(t *testing.T) {
	t.Parallel()
	of := func(shard int) string {
		return fmt.Sprintf("SELECT CONCAT('orders_%d:', id), JSON_OBJECT('id', id, 'n', (SELECT COUNT(*) FROM items WHERE order_id = o.id)) FROM orders_%[1]d o", shard)
	}
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE orders_1 (id INT PRIMARY KEY);
		CREATE TABLE orders_2 (id INT PRIMARY KEY);
		CREATE TABLE items (id INT PRIMARY KEY, order_id INT, KEY (order_id));
		INSERT INTO orders_1 VALUES (1), (2);
		INSERT INTO orders_2 VALUES (2), (3)`,
		`{table: "orders_*", embed: {n: {table: items, join: items.order_id = orders_1.id, aggregate: COUNT(*)}}}`, of(1)+" UNION ALL "+of(2))
	x.follow("INSERT INTO items VALUES (1, 2), (2, 2), (3, 3)", "DELETE FROM orders_1 WHERE id = 2")
	x.query += " UNION ALL " + of(3)
	x.follow("CREATE TABLE orders_3 LIKE orders_1; INSERT INTO orders_3 VALUES (3)", "DELETE FROM items WHERE id = 3")
}

// MariaDB gives 0 here if it plans the query for a single row of the first table.
func TestTheMaximumOfNoRowsOfAnExpressionIsNull(t *testing.T) {
	t.Parallel()
	const joined = " FROM p LEFT JOIN (SELECT p, COALESCE(n, 0) AS n FROM c) d ON d.p = p.id GROUP BY p.shop, p.id"
	for _, key := range []string{"id", "shop, id"} {
		x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE p (shop INT NOT NULL DEFAULT 1, id INT, PRIMARY KEY ("+key+`));
			CREATE TABLE c (id INT PRIMARY KEY, p INT, n INT, KEY (p)); INSERT INTO p (id) VALUES (1), (2); INSERT INTO c VALUES (1, 1, 5), (2, 1, 6), (3, 2, 7)`,
			fmt.Sprintf("{id: [%s], columns: [top], sql: 'SELECT p.shop, p.id, MAX(d.n) AS top%s'}", key, joined),
			"SELECT CONCAT_WS(':', "+key+"), JSON_OBJECT('top', (SELECT MAX(COALESCE(n, 0)) FROM c WHERE c.p = p.id)) FROM p")
		x.follow()
		x.follow("DELETE FROM c WHERE id = 3")
	}
}
