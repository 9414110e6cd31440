package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// newStockIndex has documents that change less often than their rows: each says only whether its product is in stock.
func newStockIndex(t *testing.T, products int) *ruledIndex {
	t.Helper()
	return newRuledIndex(t, servers.MySQL(t), `CREATE TABLE products (id INT PRIMARY KEY, stock INT, shown INT DEFAULT 1);
		INSERT INTO products (id, stock) SELECT i, 5 FROM `+harness.Sequence(products),
		"{table: products, columns: [id], fields: {available: 'SIGN(stock)'}, where: 'shown + 0 = 1'}",
		"SELECT id, JSON_OBJECT('id', id, 'available', SIGN(stock)) FROM products WHERE shown = 1")
}

func TestABulkUpdateWritesOnlyTheBuiltDocumentsThatItChanges(t *testing.T) {
	t.Parallel()
	const products = 2000
	x := newStockIndex(t, products)
	front := x.ProxyTarget()
	x.follow()
	writesFor := func(statement string) int {
		before := len(front.Writes(x.name))
		x.follow(statement)
		return len(front.Writes(x.name)) - before
	}
	assert.LessOrEqual(t, writesFor("UPDATE products SET stock = stock + 1"), products/50)
	assert.LessOrEqual(t, writesFor("UPDATE products SET stock = IF(id % 100 = 7, 0, 9)"), products/50)
	assert.Equal(t, products/2, writesFor("UPDATE products SET shown = 0 WHERE id % 2 = 0"))
}

func TestAFlatDocumentIsNotWrittenWhileItsRowGoesOnMeetingTheWhere(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE products (id INT PRIMARY KEY, stock INT); INSERT INTO products VALUES (1, 5), (2, 0), (3, -1)",
		"{table: products, columns: [id], where: stock > 0}", "SELECT id, JSON_OBJECT('id', id) FROM products WHERE stock > 0")
	front := x.ProxyTarget()
	x.follow()
	before := len(front.Writes(x.name))
	x.follow("UPDATE products SET stock = stock + 1")
	assert.Len(t, front.Writes(x.name), before+1)
}

func TestACopyKeepsADocumentWhoseWriteWasSkipped(t *testing.T) {
	t.Parallel()
	x := newStockIndex(t, 50)
	x.follow()
	x.Do("pause", "copy")
	resync := harness.Launch(t, x.Dir, x.Env, harness.Binary(t), "resync", x.name)
	x.Eventually("the copy has taken its version", func() bool { return strings.Count(x.Log(), `"done": 0`) == 2 })

	// The copy reads its page while some rows are gone, and the writer builds their documents once they are back.
	x.Do("pause", "index")
	x.Database.Exec(t, "DELETE FROM products WHERE id <= 20")
	x.Do("resume", "copy")
	awaitHeadline(t, x.Pipeline, "50 records wait")
	x.Database.Exec(t, "INSERT INTO products (id, stock) SELECT i, 7 FROM "+harness.Sequence(20))
	x.Do("resume", "index")
	assert.Zero(t, resync.Exit().Code)
	x.follow("DO 0")
}

// A writer always compares the first document that it builds after the copy, and so has the chance to skip this repair.
func TestARepairRemovesASurplusFieldFromABuiltDocument(t *testing.T) {
	t.Parallel()
	x := newStockIndex(t, 5)
	withoutSpotChecks(x.Pipeline)
	x.follow()
	x.Search.Do(t, http.MethodPost, "/"+x.name+"/_update/3", `{"doc": {"planted": 1}}`)
	_, found := runVerify(t, x.Pipeline, 0, "--repair")
	assert.Equal(t, "stale 3", found)
	x.requireRight("the repair")
}
