package lifecycle

import (
	"testing"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// An older Tailrace stored no history, only the definitions that its source last had.
func TestUpgradeExcusesOnlyWhatWasAlreadyMissing(t *testing.T) {
	name := schema.Name{Database: "shop", Table: "products"}
	rule := config.Index{Name: "live", Shape: config.Shape{Database: name.Database, Table: name.Table, Columns: []string{"id", "title", "stock"}}}
	last := &schema.Table{Name: name, Columns: []schema.Column{{Name: "id"}, {Name: "stock"}}}
	layout, err := document.NewLayout(rule)
	if err != nil {
		t.Fatal(err)
	}
	o := opener{deps: new(dependencies), index: &Index{layout: layout}, lastTables: []*schema.Table{last}}
	history, err := o.inheritedHistory(t.Context(), nil, []catalog.PhysicalIndex{{Rule: rule}})
	if err == nil {
		layout, err = layout.With(history)
	}
	if err != nil {
		t.Fatal(err)
	}
	for row, want := range map[string]bool{`{"id":1,"stock":2}`: true, `{"id":1,"title":"hat"}`: false} {
		if got := layout.NewShaper(document.Forms{}).Fits([]byte(row)); got != want {
			t.Errorf("the row %s fits: %v, want %v", row, got, want)
		}
	}
	if mismatch, err := layout.SchemaMismatch(t.Context(), nil, layout.Among([]*schema.Table{last})); mismatch != "" || err != nil {
		t.Errorf("the upgrade stalls the index: %s, %v", mismatch, err)
	}
}
