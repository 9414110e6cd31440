package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

// tenantTables are those of each tenant, in which @ stands for its database. Every tenant has the same keys. Deleting a
// customer cascades through the orders to their items. The invoices are split into tables as well.
var tenantTables = []string{
	"CREATE TABLE @.customers (id INT PRIMARY KEY, name VARCHAR(40), country CHAR(2))",
	`CREATE TABLE @.orders (id INT PRIMARY KEY, customer_id INT, region VARCHAR(8) NOT NULL, total INT,
		FOREIGN KEY (customer_id) REFERENCES @.customers (id) ON DELETE CASCADE)`,
	`CREATE TABLE @.items (id INT PRIMARY KEY, order_id INT NOT NULL, sku VARCHAR(40),
		FOREIGN KEY (order_id) REFERENCES @.orders (id) ON DELETE CASCADE)`,
	"CREATE TABLE @.invoices_0 (id INT PRIMARY KEY, customer_id INT, KEY (customer_id))",
	"CREATE TABLE @.invoices_1 LIKE @.invoices_0",
	"CREATE TABLE @.lines_0 (id INT PRIMARY KEY, invoice_id INT, amount INT, KEY (invoice_id))",
	"CREATE TABLE @.lines_1 LIKE @.lines_0",
}

const tenantRows = `INSERT INTO @.customers VALUES (1, 'Ada of @', 'NO'), (2, 'Bo', 'SE');
INSERT INTO @.orders (id, customer_id, region, total) VALUES (1, 1, 'north', 10), (2, 2, 'south', 20), (3, NULL, 'north', 30);
INSERT INTO @.items VALUES (1, 1, 'boot of @'), (2, 1, 'sock'), (3, 2, 'hat');
INSERT INTO @.invoices_0 VALUES (1, 1), (2, 2); INSERT INTO @.invoices_1 VALUES (1, 2);
INSERT INTO @.lines_0 VALUES (1, 1, 5), (2, 1, 6); INSERT INTO @.lines_1 VALUES (1, 1, 70)`

// A tenantIndex is a rule, in which @ stands for the pattern of databases and # for the shared database. Its queries give
// the id and the JSON of one tenant's documents.
type tenantIndex struct {
	rule, routing string
	queries       []string
	name          string
}

// noted stands for the member of a column that a migration adds to one tenant after another.
const noted = "/* note */"

func invoiceQueries(document string) (queries []string) {
	for _, shard := range []string{"0", "1"} {
		queries = append(queries, strings.ReplaceAll("SELECT CONCAT('@:invoices_~:', i.id), "+document+" FROM @.invoices_~ i", "~", shard))
	}
	return queries
}

var (
	flatOrders = tenantIndex{
		rule: "{table: '@.orders', origin: {database: tenant}, where: total > 0, routing: region}", routing: "region",
		queries: []string{`SELECT CONCAT('@:', id), JSON_OBJECT('id', id, 'customer_id', customer_id, 'region', region, 'total', total, 'tenant', '@'` +
			noted + `) FROM @.orders o WHERE total > 0`},
	}
	embeddingOrders = tenantIndex{
		rule: `{table: '@.orders', origin: {database: tenant}, routing: tenant, exclude: [total], embed: {
			items: {table: items, many: true, value: sku},
			customer: {table: customers, columns: [name], embed: {country: {table: '#.countries', join: countries.code = customers.country, value: name}}}}}`,
		routing: "tenant",
		queries: []string{`SELECT CONCAT('@:', id), JSON_OBJECT('id', id, 'customer_id', customer_id, 'region', region, 'tenant', '@',
			'items', JSON_EXTRACT(CONCAT('[', COALESCE((SELECT GROUP_CONCAT(JSON_QUOTE(sku) ORDER BY id) FROM @.items WHERE order_id = o.id), ''), ']'), '$'),
			'customer', JSON_EXTRACT((SELECT JSON_OBJECT('name', c.name, 'country', (SELECT name FROM #.countries WHERE code = c.country))
				FROM @.customers c WHERE c.id = o.customer_id), '$')` + noted + `) FROM @.orders o`},
	}
	queriedOrders = tenantIndex{
		rule: `{table: '@.orders', id: [id], origin: {database: tenant}, routing: region, sql: "SELECT o.*, c.name, COUNT(i.id) AS items FROM orders o
			JOIN customers c ON c.id = o.customer_id LEFT JOIN items i ON i.order_id = o.id GROUP BY o.id"}`, routing: "region",
		queries: []string{`SELECT CONCAT('@:', o.id), JSON_OBJECT('id', o.id, 'customer_id', customer_id, 'region', region, 'total', total, 'tenant', '@', 'name', c.name,
			'items', (SELECT COUNT(*) FROM @.items WHERE order_id = o.id)` + noted + `) FROM @.orders o JOIN @.customers c ON c.id = o.customer_id`},
	}
	embeddingInvoices = tenantIndex{
		rule: `{table: '@.invoices_*', columns: [id], origin: {database: tenant, table: shard}, embed: {
			amounts: {table: lines_*, join: amounts.invoice_id = ` + "`invoices_*`" + `.id, many: true, value: amount},
			customer: {table: customers, join: customers.id = invoices_0.customer_id, value: name}}}`,
		queries: invoiceQueries(`JSON_OBJECT('id', id, 'tenant', '@', 'shard', 'invoices_~', 'customer', (SELECT name FROM @.customers WHERE id = i.customer_id),
			'amounts', JSON_EXTRACT(CONCAT('[', COALESCE((SELECT GROUP_CONCAT(amount ORDER BY id) FROM @.lines_~ WHERE invoice_id = i.id), ''), ']'), '$'))`),
	}
	queriedInvoices = tenantIndex{
		rule: `{id: [id], sql: "SELECT ` + "`invoices_*`" + `.id, (SELECT MAX(amount) FROM lines_* l WHERE l.invoice_id = ` +
			"`invoices_*`" + `.id) AS most FROM @.invoices_*"}`,
		queries: invoiceQueries(`JSON_OBJECT('id', id, 'most', (SELECT MAX(amount) FROM @.lines_~ WHERE invoice_id = i.id))`),
	}
)

// tenantShops is a pipeline over a pattern of databases.
type tenantShops struct {
	*harness.Pipeline
	t       *testing.T
	indexes []tenantIndex
	// indexed lists the tenants whose documents the indexes must equal, and migrated those whose orders have a note.
	indexed, migrated []string
}

func newTenantShops(t *testing.T, indexes ...tenantIndex) *tenantShops {
	t.Helper()
	shared := servers.MySQL(t).NewDatabase(t)
	shared.Exec(t, "CREATE TABLE countries (code CHAR(2) PRIMARY KEY, name VARCHAR(40)); INSERT INTO countries VALUES ('NO', 'Norway'), ('SE', 'Sweden')")
	shared.Server.Exec(t, fmt.Sprintf("GRANT SELECT ON `%s\\_t%%`.* TO '%s'@'%%'", shared.Name, shared.User))
	s := &tenantShops{Pipeline: harness.New(t, shared), t: t, indexes: slices.Clone(indexes)}
	for i := range s.indexes {
		x := &s.indexes[i]
		var rule map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(s.spell(x.rule, s.tenant("*")), "\t", " ")), &rule))
		rule["settings"] = map[string]any{"number_of_shards": 5}
		if x.routing == "" {
			delete(rule, "settings")
		}
		x.name = s.Search.NewIndexName(t)
		s.Set("indexes."+x.name, rule)
	}
	return s
}

func (s *tenantShops) tenant(suffix any) string { return fmt.Sprint(s.Database.Name, "_t", suffix) }

func (s *tenantShops) spell(text, tenant string) string {
	return strings.NewReplacer("@", tenant, "#", s.Database.Name).Replace(text)
}

func (s *tenantShops) exec(tenant string, statements ...string) {
	s.t.Helper()
	s.Database.Exec(s.t, s.spell(strings.Join(statements, ";"), tenant))
}

// create makes a tenant's database, with that many of its tables.
func (s *tenantShops) create(tenant string, tables int) {
	s.t.Helper()
	s.t.Cleanup(func() { s.Database.Server.Exec(s.t, "DROP DATABASE IF EXISTS "+tenant) })
	s.exec(tenant, append([]string{"CREATE DATABASE @ CHARACTER SET utf8mb4"}, tenantTables[:tables]...)...)
}

func (s *tenantShops) add(tenant string) {
	s.t.Helper()
	s.create(tenant, len(tenantTables))
	s.exec(tenant, tenantRows)
	s.indexed = append(s.indexed, tenant)
}

func (s *tenantShops) drop(tenant string) {
	s.t.Helper()
	s.exec(tenant, "DROP DATABASE @")
	isIt := func(other string) bool { return other == tenant }
	s.indexed, s.migrated = slices.DeleteFunc(s.indexed, isIt), slices.DeleteFunc(s.migrated, isIt)
}

func (s *tenantShops) migrate(tenant string) {
	s.t.Helper()
	s.exec(tenant, "ALTER TABLE @.orders ADD note VARCHAR(20) DEFAULT 'new'")
	s.migrated = append(s.migrated, tenant)
}

// wanted reads an index's documents from MySQL.
func (s *tenantShops) wanted(x tenantIndex) oracle.Stream {
	return func(visit func(string, oracle.Document) error) error {
		var queries []string
		for _, tenant := range s.indexed {
			for _, query := range x.queries {
				if slices.Contains(s.migrated, tenant) {
					query = strings.Replace(query, noted, ", 'note', o.note", 1)
				}
				queries = append(queries, s.spell(query, tenant))
			}
		}
		rows, err := s.Database.DB.QueryContext(s.t.Context(), strings.Join(queries, " UNION ALL "))
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var id, text string
			var document oracle.Document
			require.NoError(s.t, rows.Scan(&id, &text))
			require.NoError(s.t, json.Unmarshal([]byte(text), &document))
			if err := visit(id, document); err != nil {
				return err
			}
		}
		return rows.Err()
	}
}

// requireEqual waits, and compares each index with the indexed tenants. It leaves out the documents with these ids.
func (s *tenantShops) requireEqual(ignore ...string) {
	s.t.Helper()
	s.Wait()
	for _, x := range s.indexes {
		differences, err := oracle.DiffStreams(s.wanted(x), oracle.RoutedIndex(s.Search, x.name, x.routing), ignore...)
		require.NoError(s.t, err)
		require.Empty(s.t, differences, x.rule)
	}
	require.Empty(s.t, s.Parked())
}
