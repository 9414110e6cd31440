package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// TestLargeCountIsNotParked counts more rows than an embed may hold. Each sale has a customer of its own, whose
// deletion cascades, so a document that listed the parents of its counted rows would grow with them.
func TestLargeCountIsNotParked(t *testing.T) {
	t.Parallel()
	sales := harness.Size(100_100, 1_000_000)
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE products (id INT PRIMARY KEY); CREATE TABLE customers (id INT PRIMARY KEY);
		CREATE TABLE sales (id INT PRIMARY KEY, product_id INT, customer_id INT,
			FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE,
			FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE);
		INSERT INTO products VALUES (1), (2); INSERT INTO customers SELECT i FROM `+harness.Sequence(sales)+` ORDER BY i;
		INSERT INTO sales SELECT id, IF(id <= 50, 2, 1), id FROM customers`,
		`{table: products, embed: {
			sold: {table: sales, aggregate: COUNT(*)},
			latest: {table: sales, many: true, order: id DESC, limit: 2, value: id}}}`,
		`SELECT p.id, JSON_OBJECT('id', p.id, 'sold', (SELECT COUNT(*) FROM sales WHERE product_id = p.id), 'latest', JSON_ARRAY(
			(SELECT id FROM sales WHERE product_id = p.id ORDER BY id DESC LIMIT 1),
			(SELECT id FROM sales WHERE product_id = p.id ORDER BY id DESC LIMIT 1 OFFSET 1))) FROM products p`)
	x.follow("INSERT INTO sales VALUES (0, 1, 1)", "DELETE FROM customers WHERE id = 70000", fmt.Sprint("DELETE FROM customers WHERE id = ", sales))

	size := func(id string) int {
		var reply struct {
			Source json.RawMessage `json:"_source"`
		}
		harness.Must(t, json.Unmarshal(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_doc/"+id, ""), &reply))
		return len(reply.Source)
	}
	// Only its numbers have more digits.
	if many, few := size("1"), size("2"); many > few+20 {
		t.Errorf("the document of %d sales has %d bytes, and that of 50 sales has %d", sales, many, few)
	}
}
