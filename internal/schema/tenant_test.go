package schema

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPatternsLeaveOutShadowTablesAndTheServersOwnDatabases(t *testing.T) {
	for table, want := range map[Name]bool{
		{"d", "orders"}: true, {"d", "orders_old"}: true, {"d", "_orders_gho"}: false, {"d", "_orders_new"}: false, {"d", "#sql-1"}: false,
		{"mysql", "user"}: false, {"SYS", "x"}: false, {"a*b", "orders"}: false,
	} {
		assert.Equal(t, want, Name{"*", "*"}.Covers(table), table)
	}
}

var sharded = Tenant{Root: Name{"shop_`7", "orders_31"}, Patterns: []Name{{"shop_*", "orders_*"}, {"shop_*", "*_items"}}}

func TestATenantTranslatesNamesBothWays(t *testing.T) {
	for general, own := range map[Name]Name{
		{"shop_*", "orders_*"}:  {"shop_`7", "orders_31"},
		{"shop_*", "*_items"}:   {"shop_`7", "31_items"},
		{"shop_*", "customers"}: {"shop_`7", "customers"},
		{"common", "countries"}: {"common", "countries"},
	} {
		assert.Equal(t, own, sharded.Own(general))
		assert.Equal(t, general, sharded.General(own))
	}
}

func TestRootsOfAJoinedTable(t *testing.T) {
	root := Name{"shop_*", "orders_*"}
	assert.Equal(t, Name{"shop_1", "orders_2"}, RootsOf(root, Name{"shop_*", "items_*"}, Name{"shop_1", "items_2"}))
	assert.Equal(t, Name{"shop_1", "orders_*"}, RootsOf(root, Name{"shop_*", "customers"}, Name{"shop_1", "customers"}))
	assert.Equal(t, Name{"shop_*", "orders_2"}, RootsOf(root, Name{"common", "rates_*"}, Name{"common", "rates_2"}))
	assert.Equal(t, root, RootsOf(root, Name{"shop_1", "settings"}, Name{"shop_1", "settings"}))
}

func TestATenantsNamesStayNamesInSQL(t *testing.T) {
	assert.Equal(t,
		"SELECT `orders_31`.id, '`shop_*`.x', `a*b`, COUNT(*) FROM `shop_``7`.`orders_31` JOIN `shop_``7`.`31_items`",
		sharded.SQL("SELECT `orders_*`.id, '`shop_*`.x', `a*b`, COUNT(*) FROM `shop_*`.`orders_*` JOIN `shop_*`.`*_items`"))
}
