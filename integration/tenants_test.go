package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
)

// randomTenantWrite reaches each table, by each kind of change and of cascade. IGNORE skips what a key forbids.
func randomTenantWrite(random *rand.Rand) string {
	writes := []string{
		"INSERT IGNORE INTO @.customers VALUES (?, 'new ?', 'SE')", "UPDATE @.customers SET name = 'renamed ?' WHERE id = ?",
		"DELETE FROM @.customers WHERE id = ?",
		"INSERT IGNORE INTO @.orders (id, customer_id, region, total) VALUES (?, ?, 'r?', ?)", "UPDATE @.orders SET region = 'r?' WHERE id = ?",
		"UPDATE @.orders SET region = CONCAT('r', id + ?)", "UPDATE IGNORE @.orders SET customer_id = ?, total = ? - 2 WHERE id = ?",
		"DELETE FROM @.orders WHERE id = ?",
		"INSERT IGNORE INTO @.items VALUES (??, ?, 'sku ?')", "UPDATE IGNORE @.items SET order_id = ? WHERE order_id = ?",
		"REPLACE INTO @.invoices_~ VALUES (?, ?)", "DELETE FROM @.invoices_~ WHERE id = ?", "REPLACE INTO @.lines_~ VALUES (?, ?, ??)",
		"UPDATE #.countries SET name = 'land ?' WHERE code = 'NO'",
	}
	return strings.Map(func(r rune) rune {
		switch r {
		case '?':
			return '1' + rune(random.IntN(5))
		case '~':
			return '0' + rune(random.IntN(2))
		}
		return r
	}, writes[random.IntN(len(writes))])
}

func TestTenantsStayEqualWhileTheyComeGoAndMigrate(t *testing.T) {
	t.Parallel()
	random := harness.Random(t)
	s := newTenantShops(t, flatOrders, embeddingOrders, queriedOrders, embeddingInvoices, queriedInvoices)
	const tenants = 20
	for number := range tenants {
		s.add(s.tenant(number))
	}
	s.Start()
	s.requireEqual()
	anyTenant := func() string { return s.indexed[random.IntN(len(s.indexed))] }
	for round := range harness.Size(10, 300) {
		for range 30 {
			s.exec(anyTenant(), randomTenantWrite(random))
		}
		for range 2 {
			if tenant := anyTenant(); !slices.Contains(s.migrated, tenant) {
				s.migrate(tenant)
			}
		}
		switch tenant := anyTenant(); round % 5 {
		case 0:
			s.add(s.tenant(tenants + round))
		case 1:
			s.drop(tenant)
		case 2: // as a restore does
			s.drop(tenant)
			s.add(tenant)
		case 3:
			s.requireEqual()
		}
		if random.IntN(5) < 2 || round == 6 {
			s.Kill()
			s.exec(anyTenant(), randomTenantWrite(random))
			s.Start()
		}
	}
	s.requireEqual()
	s.Do("verify")
}

// waitingTenants gives the reason of each tenant of an index that the status lists, by its database.
func (s *tenantShops) waitingTenants(index string) map[string]string {
	s.t.Helper()
	var status struct {
		Indexes map[string]struct {
			Tenants struct {
				Waiting []struct{ Database, Reason string }
			}
		}
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.Command("status", "--json").Stdout), &status))
	reasons := map[string]string{}
	for _, tenant := range status.Indexes[index].Tenants.Waiting {
		reasons[tenant.Database] = tenant.Reason
	}
	return reasons
}

// versions gives the version of each document of every index, which changes with each write.
func (s *tenantShops) versions() map[string]int64 {
	s.t.Helper()
	versions := map[string]int64{}
	for _, x := range s.indexes {
		var reply struct {
			Hits struct {
				Hits []struct {
					ID      string `json:"_id"`
					Version int64  `json:"_version"`
				}
			}
		}
		require.NoError(s.t, json.Unmarshal(s.Search.Do(s.t, http.MethodPost, "/"+x.name+"/_search", `{"version": true, "size": 1000}`), &reply))
		for _, hit := range reply.Hits.Hits {
			versions[hit.ID+" in "+x.name] = hit.Version
		}
	}
	return versions
}

// touchesOnly checks that some steps write or remove documents of one tenant, and of no other.
func (s *tenantShops) touchesOnly(tenant string, steps func()) {
	s.t.Helper()
	before := s.versions()
	steps()
	after := s.versions()
	assert.NotEqual(s.t, before, after)
	for id, version := range before {
		if !strings.HasPrefix(id, tenant+":") {
			assert.Equal(s.t, version, after[id], "the version of %s", id)
		}
	}
}

func TestATenantIsCopiedWaitsAndGoesAlone(t *testing.T) {
	t.Parallel()
	named := flatOrders
	named.rule = strings.Replace(named.rule, "where:", "rename: {customer_id: customer_id}, where:", 1)
	s := newTenantShops(t, named, embeddingOrders, queriedOrders)
	steady, migrating, late := s.tenant(1), s.tenant(2), s.tenant(3)
	s.add(steady)
	s.add(migrating)
	s.Start()
	s.requireEqual()

	// A tenant without its items waits in the indexes that need them, and a later one overtakes it.
	s.create(late, 1)
	s.Wait()
	harness.Mentions(t, s.waitingTenants(s.indexes[1].name)[late], late+".orders", "does not exist")
	s.Do("wait", "--strict")
	s.exec(late, tenantTables[1], "INSERT INTO @.orders VALUES (9, NULL, 'east', 9)")
	s.touchesOnly(s.tenant(4), func() {
		s.add(s.tenant(4))
		s.requireEqual(late + ":9")
	})
	harness.Mentions(t, s.waitingTenants(s.indexes[1].name)[late], late+".items", "does not exist")
	assert.Empty(t, s.waitingTenants(s.indexes[0].name))
	assert.Zero(t, s.Count(s.indexes[1].name, fmt.Sprintf(`{"term": {"tenant": %q}}`, late)))
	s.AwaitState("degraded")
	harness.Mentions(t, s.Command("status").Stdout, late)
	harness.Mentions(t, s.Command("check").Output(), "fits 3 of the 4", late+".orders would wait")
	assert.NotZero(t, s.Command("wait", "--strict").Code)
	s.touchesOnly(late, func() {
		s.exec(late, append(slices.Clone(tenantTables[2:]), tenantRows)...)
		s.indexed = append(s.indexed, late)
		s.requireEqual()
	})
	s.AwaitState("ok")

	s.touchesOnly(migrating, func() {
		s.migrate(migrating)
		s.requireEqual()
	})

	// A tenant that lacks a column keeps its documents, also through a restart and a copy, while the others go on.
	s.exec(migrating, "ALTER TABLE @.orders CHANGE customer_id buyer_id INT", "UPDATE @.orders SET region = 'moved'", "UPDATE @.items SET sku = 'x'",
		"DELETE FROM @.orders WHERE id = 3")
	s.exec(steady, "UPDATE @.orders SET region = 'west'", "DELETE FROM @.customers WHERE id = 2")
	s.Wait()
	s.Kill()
	s.Start()
	s.Wait()
	for _, x := range s.indexes {
		s.Do("resync", x.name)
		harness.Mentions(t, s.waitingTenants(x.name)[migrating], "customer_id")
		assert.Equal(t, 0, s.Count(x.name, `{"match": {"region": "moved"}}`))
		assert.Positive(t, s.Count(x.name, fmt.Sprintf(`{"term": {"tenant": %q}}`, migrating)))
		assert.Positive(t, s.Count(x.name, `{"match": {"region": "west"}}`))
	}
	s.exec(migrating, "ALTER TABLE @.orders CHANGE buyer_id customer_id INT")
	s.requireEqual()

	// The grace time of a dropped tenant holds up no other's changes, and no other's first copy.
	s.drop(late)
	s.exec(steady, "UPDATE @.items SET sku = 'during'")
	s.add(s.tenant(5))
	s.Eventually("the others to go on", func() bool {
		return s.Count(s.indexes[1].name, `{"match": {"items": "during"}}`) > 0 && s.Count(s.indexes[1].name, fmt.Sprintf(`{"term": {"tenant": %q}}`, s.tenant(5))) == 3
	})
	s.requireEqual()
	s.touchesOnly(migrating, func() {
		s.drop(migrating)
		s.requireEqual()
	})
}

func TestATenantWhoseGrantIsRevokedWaitsAndKeepsItsDocuments(t *testing.T) {
	t.Parallel()
	s := newTenantShops(t, flatOrders, embeddingOrders)
	steady, revoked := s.tenant(1), s.tenant(2)
	account := s.Database.User
	grant, revoke := "GRANT SELECT ON @.* TO "+account, "REVOKE SELECT ON @.* FROM "+account
	s.Database.Server.Exec(t, fmt.Sprintf("REVOKE SELECT ON `%s\\_t%%`.* FROM %s", s.Database.Name, account))
	for _, tenant := range []string{steady, revoked} {
		s.add(tenant)
		s.exec(tenant, grant)
	}
	s.Start()
	s.requireEqual()

	s.exec(revoked, revoke, "UPDATE @.orders SET region = 'unseen' WHERE id = 1", "UPDATE @.customers SET name = 'unseen'")
	s.exec(steady, "UPDATE @.customers SET name = 'seen'")
	s.Wait()
	s.exec(revoked, "ALTER TABLE @.customers ADD vip BOOL")
	s.Do("verify", s.indexes[0].name)
	for _, x := range s.indexes {
		harness.Mentions(t, s.waitingTenants(x.name)[revoked], "GRANT SELECT ON `"+revoked+"`")
		s.Do("resync", x.name)
		assert.Equal(t, 3, s.Count(x.name, fmt.Sprintf(`{"term": {"tenant": %q}}`, revoked)))
	}
	assert.Equal(t, 2, s.Count(s.indexes[1].name, `{"match": {"customer.name": "seen"}}`))
	s.exec(revoked, grant)
	s.requireEqual()

	// MySQL now answers for its tables as it did before, and only the binlog tells that they are gone.
	s.exec(revoked, revoke)
	s.drop(revoked)
	s.requireEqual()
}

func TestVerifyAndResyncOfOneDatabase(t *testing.T) {
	t.Parallel()
	s := newTenantShops(t, embeddingInvoices)
	index, first, second := s.indexes[0].name, s.tenant(1), s.tenant(2)
	s.add(first)
	s.add(second)
	s.Drifts = true
	s.Set("spot_check", false)
	harness.Mentions(t, s.Standalone("explain", index).Stdout, "`"+first+"`.`lines_0`")
	harness.Mentions(t, s.Standalone("preview", index, second+":invoices_1:1").Stdout, "70", second)
	s.Start()
	s.requireEqual()
	s.exec(first, "SET sql_log_bin = 0", "DELETE FROM @.invoices_1", "UPDATE @.lines_0 SET amount = 0", "SET sql_log_bin = 1")
	s.exec(second, "SET sql_log_bin = 0", "DELETE FROM @.invoices_0 WHERE id = 2", "SET sql_log_bin = 1")

	harness.Mentions(t, s.Command("verify", index, "--database", first).Stdout, "2 rows compared; 0 missing, 1 stale, 1 extra")
	s.touchesOnly(first, func() { s.Do("verify", "--database", first, "--repair") })
	differences, err := oracle.DiffStreams(s.wanted(s.indexes[0]), oracle.Index(s.Search, index))
	require.NoError(t, err)
	assert.Equal(t, []string{fmt.Sprintf("extra: %q has no row", second+":invoices_0:2")}, differences)
	s.touchesOnly(second, func() { s.Do("resync", index, "--database", second) })
	s.requireEqual()
	harness.Mentions(t, s.Command("resync", index, "--database", "elsewhere").Stderr, "elsewhere", "not one of the databases")
	harness.Mentions(t, s.Command("verify", index, "--database", s.tenant(9)).Stderr, s.tenant(9), "there is no table")
}

func TestTenantsWithIDsOfTheirOwn(t *testing.T) {
	t.Parallel()
	flat := tenantIndex{
		rule:    "{table: '@.orders', id: [id], columns: [total], origin: {database: tenant}}",
		queries: []string{"SELECT CONCAT(id), JSON_OBJECT('total', total, 'tenant', '@') FROM @.orders"},
	}
	built := tenantIndex{
		rule:    "{table: '@.orders', id: [id], columns: [total], embed: {items: {table: items, aggregate: COUNT(*)}}}",
		queries: []string{"SELECT CONCAT(id), JSON_OBJECT('total', total, 'items', (SELECT COUNT(*) FROM @.items WHERE order_id = o.id)) FROM @.orders o"},
	}
	s := newTenantShops(t, flat, built)
	first, second := s.tenant(1), s.tenant(2)
	s.add(first)
	s.Start()
	s.requireEqual()
	s.create(second, len(tenantTables))
	s.indexed = append(s.indexed, second)
	s.exec(second, "INSERT INTO @.orders VALUES (3, NULL, 'moved', 33), (4, NULL, 'new', 44)", "INSERT INTO @.items VALUES (1, 4, 'a')")
	s.exec(first, "DELETE FROM @.orders WHERE id = 3", "DELETE FROM @.items WHERE id = 1")
	s.requireEqual()
	s.drop(second)
	s.requireEqual()
	harness.Mentions(t, s.Command("verify", s.indexes[0].name, "--database", first).Stderr, "has an id")
}
