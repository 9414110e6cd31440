package integration

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// This file has the shop that the last release was recorded with. After a change here, run `make pin-release`.

const (
	releaseDir    = "testdata/release/"
	upgradePrefix = "upgraded_"
	// upgradeEvents is the size of the table whose copy the release left unfinished.
	upgradeEvents = 600
)

// upgradeTables leaves order 3 with a value that its index rejects.
const upgradeTables = `
CREATE TABLE numbers (i INT PRIMARY KEY);
INSERT INTO numbers WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 600) SELECT i FROM n;
CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL);
CREATE TABLE products (id INT PRIMARY KEY, sku VARCHAR(20) NOT NULL UNIQUE, brand_id INT NOT NULL, price DECIMAL(8,2) NOT NULL,
	FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE CASCADE);
CREATE TABLE variants (id INT PRIMARY KEY, product_id INT NOT NULL, stock INT NOT NULL, FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE);
CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL);
CREATE TABLE product_tags (product_id INT, tag_id INT, PRIMARY KEY (product_id, tag_id),
	FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE, FOREIGN KEY (tag_id) REFERENCES tags (id));
CREATE TABLE orders_1 (id INT PRIMARY KEY, quantity VARCHAR(10) NOT NULL);
CREATE TABLE orders_2 LIKE orders_1;
CREATE TABLE events (id INT PRIMARY KEY, n INT NOT NULL);
INSERT INTO brands SELECT i, CONCAT('brand ', i) FROM numbers WHERE i <= 10;
INSERT INTO products SELECT i, CONCAT('sku-', i), (i + 1) DIV 2, i + 0.5 FROM numbers WHERE i <= 20;
INSERT INTO variants SELECT i, (i + 1) DIV 2, i FROM numbers WHERE i <= 40;
INSERT INTO tags SELECT i, CONCAT('tag ', i) FROM numbers WHERE i <= 20;
INSERT INTO product_tags SELECT i, i FROM numbers WHERE i <= 20;
INSERT INTO orders_1 VALUES (1, '1'), (2, '2'), (3, 'a dozen');
INSERT INTO orders_2 VALUES (1, '1'), (2, '2');
INSERT INTO events SELECT i, i FROM numbers`

// upgradeBacklog is what the release read from the binlog and could not write to the engine.
const upgradeBacklog = `
UPDATE products SET price = 99 WHERE id = 1;
UPDATE brands SET name = 'renamed' WHERE id = 2;
DELETE FROM products WHERE id = 5;
UPDATE orders_2 SET quantity = '20' WHERE id = 2`

// upgradeUnread is what happened after the release had stopped.
const upgradeUnread = `
UPDATE tags SET name = 'renamed' WHERE id = 7;
INSERT INTO orders_1 VALUES (4, '4')`

// An upgradeIndex is a rule, and the query that gives the id and the JSON of each of its documents.
type upgradeIndex struct{ rule, query string }

var upgradeIndexes = map[string]upgradeIndex{
	"catalog": {
		`{table: products, columns: [sku, price], embed: {
			brand: {table: brands, value: name},
			variants: {table: variants, many: true, columns: [stock]},
			tags: {table: tags, through: product_tags, many: true, value: name}}}`,
		`SELECT id, JSON_OBJECT('sku', sku, 'price', price, 'brand', (SELECT name FROM brands WHERE id = p.brand_id),
			'variants', ` + sqlArray("JSON_OBJECT('stock', stock)", "id", "variants WHERE product_id = p.id") + `,
			'tags', ` + sqlArray("JSON_QUOTE(name)", "id", "tags JOIN product_tags ON tag_id = id WHERE product_id = p.id") + `) FROM products p`,
	},
	"prices": {
		"{table: products, id: [sku], columns: [price], where: price < 50}",
		"SELECT sku, JSON_OBJECT('price', price) FROM products WHERE price < 50",
	},
	"labels": {
		`{table: tags, columns: [id], fields: {label: UPPER(name)}}`,
		"SELECT id, JSON_OBJECT('id', id, 'label', UPPER(name)) FROM tags",
	},
	"variants": {
		"{table: variants}",
		"SELECT id, JSON_OBJECT('id', id, 'product_id', product_id, 'stock', stock) FROM variants",
	},
	"orders": {
		"{table: orders_*, columns: [quantity], mapping: {quantity: {type: integer}}}",
		`SELECT CONCAT('orders_1:', id), JSON_OBJECT('quantity', quantity) FROM orders_1
			UNION ALL SELECT CONCAT('orders_2:', id), JSON_OBJECT('quantity', quantity) FROM orders_2`,
	},
	"events": {"{table: events}", "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM events"},
}

// An upgradeCase is one recording. Between them, the two cover both brokers and both kinds of binlog position.
type upgradeCase struct {
	name        string
	kafka, gtid bool
}

var upgradeCases = []upgradeCase{{name: "embedded"}, {name: "kafka", kafka: true, gtid: true}}

func (c upgradeCase) file() string { return releaseDir + c.name + ".zip" }

// newDatabase starts a server with the shop's first rows. It is MySQL 8.4 whatever the matrix says, like the binlog.
func (c upgradeCase) newDatabase(t *testing.T) *servers.Database {
	t.Helper()
	database, err := servers.PrivateMySQL(t, servers.MySQLOptions{Source: "mysql-8.4", GTID: c.gtid}).CreateDatabase("shop")
	require.NoError(t, err)
	t.Cleanup(func() { _ = database.DB.Close() })
	database.Exec(t, upgradeTables)
	return database
}

func configureUpgrade(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	p.Set("queue", map[string]any{"queues": 2, "max_disk": "64MiB"})
	for name, index := range upgradeIndexes {
		// The rule stays a YAML node, since a map would lose the order of its embeds.
		var rule yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(index.rule), &rule))
		p.Set("indexes."+upgradePrefix+name, rule.Content[0])
	}
}
