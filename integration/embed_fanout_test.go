package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func TestLargeFanOut(t *testing.T) {
	t.Parallel()
	products := harness.Size(20_000, 100_000)
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, KEY (brand_id)); INSERT INTO brands VALUES (1, 'old'), (2, 'other');
		INSERT INTO products SELECT i, 1 FROM `+harness.Sequence(products)+` ORDER BY i; INSERT INTO products VALUES (0, 2)`,
		"{table: products, columns: [id], embed: {brand: {table: brands, join: brands.id = products.brand_id, value: name}}}",
		"SELECT p.id, JSON_OBJECT('id', p.id, 'brand', b.name) FROM products p JOIN brands b ON b.id = p.brand_id")
	front := x.ProxyTarget()
	x.Start()
	x.Wait()
	named := func(brand string) int {
		x.Search.Do(t, http.MethodPost, "/"+x.name+"/_refresh", "")
		return x.Count(x.name, `{"term": {"brand": "`+brand+`"}}`)
	}

	front.Inject(proxy.EveryBulk(proxy.Fault{Delay: time.Second}))
	x.Database.Exec(t, "UPDATE brands SET name = 'new' WHERE id = 1")
	renamedAt := time.Now()
	x.Eventually("the rename has begun", func() bool { return named("new") > 0 })
	x.Database.Exec(t, "UPDATE brands SET name = 'live' WHERE id = 2")
	x.Eventually("a later change is searchable", func() bool { return named("live") == 1 })
	front.Inject(proxy.EveryBulk(proxy.Fault{Status: http.StatusServiceUnavailable}))
	waiting, status := time.Since(renamedAt).Seconds(), x.Status()
	if named("old") == 0 {
		t.Fatal("a later change waited for the whole fan-out")
	}
	if lag := status.Indexes[x.name].LagSeconds; lag != nil && *lag < waiting-1 {
		t.Errorf("the lag is %.1f s, and the rename has waited %.1f s", *lag, waiting)
	}

	x.Kill()
	front.Inject(nil)
	x.Start()
	x.requireRight("a kill in the middle of a fan-out")
}

// BenchmarkEmbeddedDocuments rebuilds every product of a shop by one bulk update, on a MySQL that nothing else uses.
func BenchmarkEmbeddedDocuments(b *testing.B) {
	products := harness.Size(20_000, 100_000)
	x := newShop(b, servers.PrivateMySQL(b, servers.MySQLOptions{}), products)
	x.Start()
	x.Wait()
	var statements, selects, documents float64
	for b.Loop() {
		all, reads := bulkUpdateShop(x)
		statements, selects, documents = statements+all, selects+reads, documents+float64(products)
	}
	b.ReportMetric(documents/b.Elapsed().Seconds(), "documents/s")
	b.ReportMetric(1000*statements/documents, "statements/1000documents")
	b.ReportMetric(1000*selects/documents, "selects/1000documents")
	if 1000*statements/documents >= 50 {
		b.Errorf("%.0f statements for %.0f documents, want under 50 for each 1,000", statements, documents)
	}
	x.requireRight("the updates")
}

// bulkUpdateShop changes every product, waits, and gives the statements and the SELECTs that the server ran meanwhile.
func bulkUpdateShop(x *ruledIndex) (statements, selects float64) {
	counter := func(name string) float64 {
		var text string
		harness.Must(x.t, x.Database.DB.QueryRow(fmt.Sprintf("SHOW GLOBAL STATUS LIKE '%s'", name)).Scan(&name, &text))
		count, err := strconv.ParseFloat(text, 64)
		harness.Must(x.t, err)
		return count
	}
	statements, selects = counter("Questions"), counter("Com_select")
	x.Database.Exec(x.t, "UPDATE products SET stock = stock + 1")
	x.Wait()
	return counter("Questions") - statements, counter("Com_select") - selects
}
