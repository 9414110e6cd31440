package document

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"tailrace/internal/schema"
)

// Reading a tenant's definitions takes a dozen queries. So they are kept from one binding of a rule to the next, and a
// DDL in one tenant has only those of its group read again.

// tenantGroups is how many groups the databases of a pattern are spread over.
const tenantGroups = 64

// AllTenants is the group that every tenant is in, besides that of its database.
const AllTenants = "all"

// ChangedGroups names the groups of tenants that use a table which is in only one of two lists. A definition that has
// been read again counts as another table, even if it is the same as before.
func (l *Layout) ChangedGroups(before, after []*schema.Table) []string {
	if len(before) == 0 || !l.Table().SpansDatabases() {
		return []string{AllTenants}
	}
	counts, groups, inputs := map[*schema.Table]int{}, map[string]bool{}, mapped(l.inputTables(), folded)
	for _, table := range before {
		counts[table]--
	}
	for _, table := range after {
		counts[table]++
	}
	for table, count := range counts {
		if count != 0 && slices.Contains(inputs, folded(table.Name)) {
			return []string{AllTenants}
		} else if count != 0 {
			groups[groupOfDatabase(table.Name.Database)] = true
		}
	}
	return slices.Sorted(maps.Keys(groups))
}

func groupOfDatabase(database string) string {
	return fmt.Sprint(crc32.ChecksumIEEE([]byte(database)) % tenantGroups)
}

// A TenantCache holds the definitions of tenants under their general names. Those that are alike are held once. The zero
// value is empty, and it is safe for concurrent use.
type TenantCache struct {
	mu     sync.Mutex
	byRoot map[schema.Name]*tenantTables
	byHash map[[sha256.Size]byte]*tenantTables
	// round counts the calls of Forget, each of which outdates the reads that are under way.
	round int
}

// tenantTables are the definitions of one variant. They never change.
type tenantTables struct {
	found Definitions
	hash  [sha256.Size]byte
}

// Forget drops the tenants of a group.
func (c *TenantCache) Forget(group string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.round++
	c.byHash = map[[sha256.Size]byte]*tenantTables{}
	maps.DeleteFunc(c.byRoot, func(root schema.Name, tables *tenantTables) bool {
		if group == AllTenants || group == groupOfDatabase(root.Database) {
			return true
		}
		c.byHash[tables.hash] = tables
		return false
	})
}

// get gives a tenant's definitions, from describe if it has to.
func (c *TenantCache) get(root schema.Name, describe func() (Definitions, error)) (*tenantTables, error) {
	c.mu.Lock()
	tables, round := c.byRoot[root], c.round
	c.mu.Unlock()
	if tables != nil {
		return tables, nil
	}
	found, err := describe()
	if err != nil {
		return nil, err
	}
	tables = &tenantTables{found, hashOf(found)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byRoot == nil {
		c.byRoot, c.byHash = map[schema.Name]*tenantTables{}, map[[sha256.Size]byte]*tenantTables{}
	}
	if round == c.round {
		if c.byHash[tables.hash] == nil {
			c.byHash[tables.hash] = tables
		}
		c.byRoot[root] = c.byHash[tables.hash]
	}
	return tables, nil
}

// drop forgets one tenant.
func (c *TenantCache) drop(root schema.Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byRoot, root)
}

// hashOf leaves out the names of foreign keys, which the server makes from each table's own name.
func hashOf(found Definitions) [sha256.Size]byte {
	tables := found.Tables()
	slices.SortFunc(tables, func(a, b *schema.Table) int { return a.Name.Compare(b.Name) })
	encoded, _ := json.Marshal(mapped(tables, func(table *schema.Table) *schema.Table { // plain data cannot fail
		unnamed := *table
		unnamed.ForeignKeys = mapped(table.ForeignKeys, func(key schema.ForeignKey) schema.ForeignKey {
			key.Name = ""
			return key
		})
		return &unnamed
	}))
	return sha256.Sum256(encoded)
}
