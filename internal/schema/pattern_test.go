package schema

import "testing"

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, table string
		want           bool
	}{
		{"orders", "orders", true}, {"orders", "orders_1", false}, {"orders_*", "orders_", true}, {"orders_*", "ordersX1", false},
		{"*", "", true}, {"a*a", "a", false}, {"a*b*b", "abb", true}, {"a*b*b", "ab", false}, {"a?*", "ab", false},
	} {
		if got := (Name{"db", c.pattern}).Matches(Name{"db", c.table}); got != c.want {
			t.Errorf("%q matches %q: %v", c.pattern, c.table, got)
		}
	}
	if (Name{"db", "*"}).Matches(Name{"other", "t"}) {
		t.Error("a pattern reaches into another database")
	}
}
