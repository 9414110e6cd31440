package plan

import (
	"testing"

	"tailrace/internal/schema"
)

func TestPatternsLeaveOutShadowTables(t *testing.T) {
	for table, want := range map[string]bool{"orders": true, "orders_old": true, "_orders_gho": false, "_orders_new": false, "#sql-1": false} {
		if got := Covers(schema.Name{Database: "d", Table: "*"}, schema.Name{Database: "d", Table: table}); got != want {
			t.Errorf("* covers %s: %v", table, got)
		}
	}
}
