package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

// A ruledIndex is an index whose documents a query of the test's own spells out, as rows of an id and its JSON.
type ruledIndex struct {
	*harness.Pipeline
	t           testing.TB
	name, query string
	routing     string // the rule's
}

// newRuledIndex creates tables, and returns a pipeline for them that is not yet started.
func newRuledIndex(t testing.TB, server *servers.MySQLServer, setup, rule, query string) *ruledIndex {
	t.Helper()
	database := server.NewDatabase(t)
	database.Exec(t, setup)
	p := harness.New(t, database)
	x := &ruledIndex{Pipeline: p, t: t, name: p.Search.NewIndexName(t)}
	x.setRule(rule, query)
	return x
}

func (x *ruledIndex) setRule(rule, query string) {
	x.t.Helper()
	var settings map[string]any
	harness.Must(x.t, yaml.Unmarshal([]byte(rule), &settings))
	x.Set("indexes."+x.name, settings)
	x.query = query
	x.routing, _ = settings["routing"].(string)
}

func (x *ruledIndex) wanted(visit func(string, oracle.Document) error) error {
	ctx := context.Background()
	session, err := x.Database.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.ExecContext(ctx, "SET group_concat_max_len = 10000000, time_zone = '+00:00'"); err != nil {
		return err
	}
	rows, err := session.QueryContext(ctx, x.query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id, text string
		var document oracle.Document
		if err := rows.Scan(&id, &text); err != nil {
			return err
		}
		if err := json.Unmarshal([]byte(text), &document); err != nil {
			return err
		}
		if err := visit(id, document); err != nil {
			return err
		}
	}
	return rows.Err()
}

// requireRight waits, and compares the index with the query. Exactly the ids given must be parked.
func (x *ruledIndex) requireRight(after string, parked ...string) {
	x.t.Helper()
	if len(parked) > 0 {
		x.RequireEqual(parked...)
	} else {
		x.Do("wait", "--strict", "--timeout", harness.Patience.String())
	}
	differences, err := oracle.DiffStreams(x.wanted, oracle.RoutedIndex(x.Search, x.name, x.routing), parked...)
	harness.Must(x.t, err)
	if len(differences) > 0 {
		x.t.Fatalf("after %s:\n%s", after, strings.Join(differences, "\n"))
	}
}

// follow starts the pipeline if need be, and requires the index to be right after each statement.
func (x *ruledIndex) follow(statements ...string) {
	x.t.Helper()
	if x.Process == nil || !x.Running() {
		x.Start()
		x.requireRight("the start")
	}
	for _, statement := range statements {
		x.Database.Exec(x.t, statement)
		x.requireRight(statement)
	}
}

// sqlArray gives SQL for a JSON array of an expression over some rows.
func sqlArray(item, order, from string) string {
	return fmt.Sprintf("JSON_EXTRACT((SELECT CONCAT('[', COALESCE(GROUP_CONCAT(%s ORDER BY %s), ''), ']') FROM %s), '$')", item, order, from)
}

// sqlObject gives SQL for a JSON object of the members, over one row or none.
func sqlObject(members, from string) string {
	return fmt.Sprintf("JSON_EXTRACT((SELECT JSON_OBJECT(%s) FROM %s), '$')", members, from)
}

const shopTables = `
CREATE TABLE makers (id INT PRIMARY KEY, name VARCHAR(40));
CREATE TABLE brands (id INT PRIMARY KEY, maker_id INT, name VARCHAR(40), note VARCHAR(40),
	FOREIGN KEY (maker_id) REFERENCES makers (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, title VARCHAR(40), stock INT NOT NULL DEFAULT 0, cost VARCHAR(40), deleted_at DATETIME,
	FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL ON UPDATE CASCADE);
CREATE TABLE variants (id INT PRIMARY KEY, product_id INT NOT NULL, size INT, note VARCHAR(40),
	FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, note VARCHAR(40));
CREATE TABLE product_tags (product_id INT, tag_id INT, note VARCHAR(40), PRIMARY KEY (product_id, tag_id),
	FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE,
	FOREIGN KEY (tag_id) REFERENCES tags (id) ON DELETE CASCADE ON UPDATE CASCADE);`

const shopRule = `{table: products, exclude: [cost, deleted_at], rename: {title: name}, where: deleted_at IS NULL, fields: {in_stock: stock > 0}, embed: {
	brand: {table: brands, columns: [name], embed: {maker: {table: makers, value: name}}},
	variants: {table: variants, many: true, columns: [id, size], where: size > 0, nested: true},
	tags: {table: tags, through: product_tags, many: true, value: name}}}`

var shopQuery = `SELECT p.id, JSON_OBJECT('id', p.id, 'brand_id', p.brand_id, 'name', p.title, 'stock', p.stock, 'in_stock', IF(p.stock > 0, 1, 0),
	'brand', ` + sqlObject("'name', b.name, 'maker', (SELECT m.name FROM makers m WHERE m.id = b.maker_id)", "brands b WHERE b.id = p.brand_id") + `,
	'variants', ` + sqlArray("JSON_OBJECT('id', v.id, 'size', v.size)", "v.id", "variants v WHERE v.product_id = p.id AND v.size > 0") + `,
	'tags', ` + sqlArray("JSON_QUOTE(t.name)", "t.id", "product_tags l JOIN tags t ON t.id = l.tag_id WHERE l.product_id = p.id") + `)
	FROM products p WHERE p.deleted_at IS NULL`

// newShop has that many products, each with one of 10 brands, two variants and two of 20 tags.
func newShop(t testing.TB, server *servers.MySQLServer, products int) *ruledIndex {
	t.Helper()
	return newRuledIndex(t, server, shopTables+fmt.Sprintf(`
		INSERT INTO makers SELECT i, CONCAT('maker ', i) FROM %s;
		INSERT INTO brands SELECT i, 1 + i %% 5, CONCAT('brand ', i), NULL FROM %s;
		INSERT INTO tags SELECT i, CONCAT('tag ', i), NULL FROM %s;
		INSERT INTO products SELECT i, 1 + i %% 10, CONCAT('product ', i), i %% 3, NULL, NULL FROM %s ORDER BY i;
		INSERT INTO variants SELECT 2 * id - side, id, id %% 4 + side, NULL FROM products, (SELECT 0 side UNION SELECT 1) sides ORDER BY 1;
		INSERT INTO product_tags SELECT id, 1 + (id + 7 * side) %% 20, NULL FROM products, (SELECT 0 side UNION SELECT 1) sides ORDER BY 1;
		ANALYZE TABLE products, variants, product_tags`, // by the statistics of empty tables, shopQuery scans all variants for each product
		harness.Sequence(5), harness.Sequence(10), harness.Sequence(20), harness.Sequence(products)), strings.ReplaceAll(shopRule, "\t", " "), shopQuery)
}

// shopChanges has a letter for an id of each table, and N for any number. IGNORE skips what a constraint forbids.
var shopChanges = strings.Split(strings.NewReplacer("\t", "").Replace(`INSERT IGNORE INTO makers VALUES ({M}, 'maker {N}'), ({M}, 'maker {N}')
	INSERT IGNORE INTO brands VALUES ({B}, {M}, 'brand {N}', NULL), ({B}, {M}, 'brand {N}', NULL), ({B}, NULL, 'brand {N}', NULL)
	INSERT IGNORE INTO products VALUES ({P}, {B}, 'product {N}', 1, NULL, NULL), ({P}, NULL, 'product {N}', 0, NULL, NULL)
	INSERT IGNORE INTO variants VALUES ({V}, {P}, {N} % 3, NULL), ({V}, {P}, 5, NULL), ({V}, {P}, NULL, NULL)
	INSERT IGNORE INTO tags VALUES ({T}, 'tag {N}', NULL), ({T}, 'tag {N}', NULL)
	INSERT IGNORE INTO product_tags VALUES ({P}, {T}, NULL), ({P}, {T}, NULL), ({P}, {T}, NULL), ({P}, {T}, NULL)
	INSERT IGNORE INTO product_tags SELECT id, {T}, NULL FROM products WHERE id % 20 = {N} % 20
	UPDATE makers SET name = 'maker {N}' WHERE id = {M}
	UPDATE IGNORE makers SET id = {M} WHERE id = {M}
	UPDATE brands SET name = 'brand {N}' WHERE id = {B}
	UPDATE IGNORE brands SET maker_id = {M} WHERE id = {B}
	UPDATE IGNORE brands SET id = {B} WHERE id = {B}
	UPDATE IGNORE products SET brand_id = {B} WHERE id % 25 = {N} % 25
	UPDATE products SET stock = {N} % 2, title = 'product {N}' WHERE id = {P}
	UPDATE products SET deleted_at = IF(deleted_at IS NULL, '2024-01-01', NULL) WHERE id = {P}
	UPDATE IGNORE products SET id = {P} WHERE id = {P}
	UPDATE IGNORE variants SET product_id = {P} WHERE id = {V}
	UPDATE variants SET size = {N} % 3 WHERE id = {V}
	UPDATE IGNORE variants SET id = {V} WHERE id = {V}
	UPDATE tags SET name = 'tag {N}' WHERE id = {T}
	UPDATE IGNORE tags SET id = {T} WHERE id = {T}
	UPDATE IGNORE product_tags SET tag_id = {T} WHERE product_id = {P}
	DELETE FROM makers WHERE id = {M} AND {N} % 3 = 0
	DELETE FROM brands WHERE id = {B}
	DELETE FROM products WHERE id = {P}
	DELETE FROM variants WHERE id = {V}
	DELETE FROM tags WHERE id = {T}
	DELETE FROM product_tags WHERE product_id = {P}`), "\n")

func shopChange(random *rand.Rand, products int) string {
	statement := shopChanges[random.IntN(len(shopChanges))]
	for _, each := range []struct {
		mark string
		most int
	}{{"{M}", 8}, {"{B}", 15}, {"{T}", 30}, {"{P}", products * 5 / 4}, {"{V}", products * 3}, {"{N}", 10000}} {
		for strings.Contains(statement, each.mark) {
			statement = strings.Replace(statement, each.mark, fmt.Sprint(1+random.IntN(each.most)), 1)
		}
	}
	return statement
}

// churnShop changes every table of a shop until stop is called. before, if given, runs ahead of each transaction.
func churnShop(x *ruledIndex, seed *rand.Rand, products int, before func() error) (stop func()) {
	random, stopping := rand.New(rand.NewPCG(seed.Uint64(), 0)), make(chan struct{})
	session, err := x.Database.DB.Conn(context.Background())
	harness.Must(x.t, err)
	var running sync.WaitGroup
	running.Go(func() {
		defer session.Close()
		for {
			statement := shopChange(random, products)
			if random.IntN(4) == 0 {
				statement = "BEGIN; " + statement + "; " + shopChange(random, products) + "; " + shopChange(random, products) + "; COMMIT"
			}
			var err error
			if before != nil {
				err = before()
			}
			if err == nil {
				_, err = session.ExecContext(context.Background(), statement)
			}
			if err != nil && strings.Contains(err.Error(), "would lead to a duplicate entry") { // IGNORE does not cover a cascade
				_, err = session.ExecContext(context.Background(), "COMMIT")
			}
			if err != nil {
				x.t.Errorf("%s: %v", statement, err)
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(stopping); running.Wait() })
	x.t.Cleanup(stop)
	return stop
}
