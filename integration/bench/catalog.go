//go:build linux

package main

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
)

const (
	// Brand 1 has the products with even ids. Every name and label starts with its kind, so a document can be judged
	// by counting those words.
	catalogTables = `SET SESSION sql_log_bin = 0, foreign_key_checks = 0;
		CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(64), country CHAR(2))
			SELECT id, CONCAT('brand:', id) AS name, 'SE' AS country FROM products WHERE id <= 500;
		CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(64)) SELECT id, CONCAT('tag:', id) AS name FROM products WHERE id <= 200;
		UPDATE products SET brand_id = IF(id MOD 2, id DIV 2 MOD 499 + 2, 1);
		ALTER TABLE products MODIFY brand_id INT NOT NULL, ADD FOREIGN KEY (brand_id) REFERENCES brands (id);
		CREATE TABLE variants (id BIGINT PRIMARY KEY, product_id BIGINT NOT NULL, label VARCHAR(64), stock INT,
			FOREIGN KEY (product_id) REFERENCES products (id));
		INSERT INTO variants SELECT (p.id - 1) * 3 + size.id AS variant, p.id, CONCAT('variant:', size.id), p.stock
			FROM products p JOIN tags size ON size.id <= 3 ORDER BY variant;
		CREATE TABLE product_tags (product_id BIGINT, tag_id INT, PRIMARY KEY (product_id, tag_id),
			FOREIGN KEY (product_id) REFERENCES products (id), FOREIGN KEY (tag_id) REFERENCES tags (id));
		INSERT INTO product_tags SELECT p.id, p.id MOD 100 * 2 + pair.id AS tag FROM products p JOIN tags pair ON pair.id <= 2 ORDER BY p.id, tag;
		ANALYZE TABLE products, brands, variants, tags, product_tags;
		SET SESSION sql_log_bin = 1, foreign_key_checks = 1`

	// The two rules give the same documents.
	embedRule = `{table: products, embed: {
  brand: {table: brands},
  variants: {table: variants, many: true, columns: [id, label, stock]},
  tags: {table: tags, through: product_tags, many: true, value: name}}}`
	sqlRule = `{id: [id], sql: "SELECT p.*, JSON_OBJECT('id', b.id, 'name', b.name, 'country', b.country) AS brand,
  (SELECT JSON_ARRAYAGG(JSON_OBJECT('id', v.id, 'label', v.label, 'stock', v.stock)) FROM variants v WHERE v.product_id = p.id) AS variants,
  (SELECT JSON_ARRAYAGG(t.name) FROM product_tags pt JOIN tags t ON t.id = pt.tag_id WHERE pt.product_id = p.id) AS tags
  FROM products p JOIN brands b ON b.id = p.brand_id"}`
)

// A catalog is a shop whose products each have a brand, three variants and two tags.
type catalog struct {
	*shop
	marks int
}

func (b *bench) newCatalog(products int) *catalog {
	c := &catalog{shop: b.newShop(products, usualWords)}
	must(c.DB.Exec(catalogTables))
	return c
}

// newMark gives a name of this kind that no row has yet. That lets one contender after another use the same catalog.
func (c *catalog) newMark(kind string) string {
	c.marks++
	return fmt.Sprintf("%s:m%d:", kind, c.marks)
}

// isComplete says whether a document has all its parts, and the mark.
func isComplete(document []byte, mark string) bool {
	count := func(text string) int { return bytes.Count(document, []byte(text)) }
	return count(`"brand:`) == 1 && count(`"variant:`) == 3 && count(`"tag:`) == 2 && bytes.Contains(document, []byte(mark))
}

// relabelVariants commits a change to the last variant of each product.
func (c *catalog) relabelVariants(label string) {
	log.Printf("writing a backlog of %d changes", c.rows)
	c.writeInParallel(c.rows, func(conn *client.Conn, n int) {
		must(conn.Execute(fmt.Sprintf("UPDATE variants SET label = '%s', stock = stock + 1 WHERE id = %d", label, 3*n+3)))
	})
}

// stampVariants writes the mark and the time in the first variant of the first products, 100 a second.
func (c *catalog) stampVariants(mark string, products int) {
	conn := c.connect()
	defer conn.Close()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for n := range products {
		<-tick.C
		must(conn.Execute(fmt.Sprintf("UPDATE variants SET label = '%s%d' WHERE id = %d", mark, time.Now().UnixMicro(), 3*n+1)))
	}
}

// rowsRead counts for the whole server.
func (c *catalog) rowsRead() (rows int) {
	check(c.DB.QueryRow("SHOW GLOBAL STATUS LIKE 'Innodb_rows_read'").Scan(new(string), &rows))
	return rows
}
