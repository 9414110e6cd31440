package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// TestPastedQueriesAsDocumented runs the queries of Logstash and Canal that the manual shows, in one pipeline.
func TestPastedQueriesAsDocumented(t *testing.T) {
	t.Parallel()
	const canal = `SELECT p.id, JSON_OBJECT('title', title, 'brand_id', brand_id, 'brand', (SELECT name FROM brands WHERE id = brand_id), 'tags', %s) FROM products p`
	queries := []string{
		`SELECT p.id, JSON_OBJECT('id', p.id, 'brand_id', brand_id, 'title', title, 'updatedat', DATE_FORMAT(updatedAt, '%Y-%m-%dT%T'),
			'brand', b.name, 'changed', UNIX_TIMESTAMP(updatedAt)) FROM products p JOIN brands b ON b.id = brand_id WHERE title <> ''`,
		fmt.Sprintf(canal, "(SELECT GROUP_CONCAT(tag ORDER BY id DESC SEPARATOR ';') FROM product_tags WHERE product_id = p.id)"),
		fmt.Sprintf(canal, sqlArray("JSON_QUOTE(tag)", "id DESC", "product_tags WHERE product_id = p.id")),
	}
	blocks := append(documented(t, "migrating.md", "A Logstash statement"), documented(t, "migrating.md", "A Canal query")...)
	require.Len(t, blocks, len(queries))

	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(20));
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, title VARCHAR(40), updatedAt DATETIME,
			FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL);
		CREATE TABLE product_tags (id INT PRIMARY KEY, product_id INT, tag VARCHAR(20), FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE);
		INSERT INTO brands VALUES (0, 'zero'), (1, 'one'), (2, 'two');
		INSERT INTO products SELECT i, i % 3, IF(i = 9, '', 'Boots'), '2024-02-29 08:00:00' FROM `+harness.Sequence(20)+`;
		INSERT INTO product_tags SELECT i, 1 + i % 8, CONCAT('tag ', i) FROM `+harness.Sequence(24))
	p := harness.New(t, database)
	var indexes []*ruledIndex
	for i, block := range blocks {
		var file struct{ Indexes struct{ Catalog yaml.Node } }
		require.NoError(t, yaml.Unmarshal([]byte(block.text), &file))
		x := &ruledIndex{Pipeline: p, t: t, name: p.Search.NewIndexName(t), query: queries[i]}
		p.Set("indexes."+x.name, &file.Indexes.Catalog)
		indexes = append(indexes, x)
	}
	result := p.Standalone("check")
	require.Zero(t, result.Code, result.Output())

	p.Start()
	for _, statements := range [][]string{
		{"DO 'the first copy'"},
		{
			"UPDATE brands SET name = 'renamed' WHERE id = 1",
			"INSERT INTO products VALUES (21, 0, 'Dated ahead', '2037-01-01')",
			"UPDATE products SET title = IF(id = 9, 'Titled', '') WHERE id IN (9, 12)",
			"UPDATE product_tags SET product_id = 15 WHERE product_id = 3",
			"INSERT INTO product_tags VALUES (25, 6, 'new')",
		},
		{"DELETE FROM brands WHERE id = 2", "DELETE FROM products WHERE id = 4", "DELETE FROM product_tags WHERE product_id = 7"},
	} {
		database.Exec(t, strings.Join(statements, ";"))
		for _, x := range indexes {
			x.requireRight(strings.Join(statements, "; "))
		}
	}
	p.Do("verify")
}
