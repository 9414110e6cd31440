package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// These expectations are what release 51aad2c stores. Do not edit them to make a test pass.

func TestReleasedRoute(t *testing.T) {
	assert.Equal(t, &queue.Route{Topic: "shop.products.by-sku-532fa0e6", Tag: "update", Properties: map[string]string{
		"MessageType": "shop.products.update", "table": "shop.products", "op": "update",
	}}, NewRoute("shop.products.by-sku-532fa0e6", "shop.products", change.Update))
}

// A copy starts over if the description of its key is not the stored one.
func TestReleasedKeyOrder(t *testing.T) {
	table := &schema.Table{Columns: []schema.Column{{Name: "id", Type: "int"}, {Name: "sku", Type: "varchar(20)", Collation: "utf8mb4_bin"}}}
	assert.Equal(t, "sku varchar(20) utf8mb4_bin,id int ,", (&Plan{Table: table, Order: []int{1, 0}}).DescribeOrder())
}

// Documents hold these references. If a parent's reference changed, a cascade would no longer find the old documents.
func TestReleasedParentReferences(t *testing.T) {
	text := func(collation string) schema.Column {
		return schema.Column{Name: "code", Kind: schema.Text, Charset: "utf8mb4", Collation: collation}
	}
	number := schema.Column{Name: "brand_id", Kind: schema.Integer}
	for name, c := range map[string]struct {
		columns            []schema.Column
		values             []string
		onDelete, onUpdate schema.Action
		want               string
	}{
		"delete cascades":  {[]schema.Column{number}, []string{"7"}, schema.Cascade, "", `"1f76a7:7"`},
		"delete sets null": {[]schema.Column{number}, []string{"7"}, schema.SetNull, "", `"ee7bcb:7"`},
		"update cascades":  {[]schema.Column{number}, []string{"-7"}, "", schema.Cascade, `"2d4782:-7"`},
		"two columns":      {[]schema.Column{number, text("utf8mb4_0900_bin")}, []string{"7", "A:5% "}, schema.Cascade, "", `"10d96c:7:A%3A5%25 "`},
		"case and spaces":  {[]schema.Column{text("utf8mb4_general_ci")}, []string{"A:B  "}, schema.Cascade, "", `"90730d:a%3Ab"`},
		"outside ASCII":    {[]schema.Column{text("utf8mb4_0900_ai_ci")}, []string{"CAFÉ "}, schema.Cascade, "", `"90730d:cafÉ ","90730d~"`},
	} {
		t.Run(name, func(t *testing.T) {
			table := &schema.Table{Name: schema.Name{Database: "shop", Table: "products"}, Columns: c.columns}
			table.ForeignKeys = []schema.ForeignKey{{
				Name: "fk", Columns: table.ColumnNames(), Parent: schema.Name{Database: "shop", Table: "brands"}, ParentColumns: table.ColumnNames(),
				OnDelete: c.onDelete, OnUpdate: c.onUpdate,
			}}
			row := Image{Encoder: NewCodecs(table, new(value.Charsets))}
			for _, each := range c.values {
				row.Cells = append(row.Cells, value.Cell{Raw: []byte(each), State: value.Present})
			}
			refs, err := AppendParentRefs(nil, ForeignKeysOf(table), row)
			require.NoError(t, err)
			assert.Equal(t, c.want, string(refs))
		})
	}
}
