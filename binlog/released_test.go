package binlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/internal/stored/storedtest"
	"tailrace/queue"
)

// The expectations in this file are what release 51aad2c stores. Do not edit them to make a test pass: data
// directories, Kafka topics and documents that hold them are in use.

func TestReleasedNames(t *testing.T) {
	assert.Equal(t, "shop.products.work", WorkTopic("shop.products"))
	assert.Equal(t, "tailrace.source.shop.products", WorkGroup("shop.products"))
	assert.Equal(t, &queue.Route{Topic: "shop.products.by-sku-532fa0e6", Tag: "update", Properties: map[string]string{
		"MessageType": "shop.products.update", "table": "shop.products", "op": "update",
	}}, route("shop.products.by-sku-532fa0e6", "shop.products", change.Update))

	assert.Equal(t, []string{"position", "mirror/", "xa/", "large/"}, []string{positionKey, mirrorPrefix, preparedPrefix, largePrefix})
	assert.Equal(t, `table/["my shop","größe \"2\" \u003c"]`, tableKey(schema.Name{Database: "my shop", Table: `größe "2" <`}))

	source := &Source{feeds: []*feed{{Feed: change.Feed{Topic: "shop.products"}}, {Feed: change.Feed{Topic: "shop.orders"}}}}
	assert.Equal(t, "6aff027a316e3f8d", source.fingerprintFeeds(), "a prepared XA transaction stores this hash")
}

func TestReleasedFeedKeys(t *testing.T) {
	broker, err := queue.Open(queue.Options{Dir: t.TempDir(), MaxDisk: 16 << 20})
	require.NoError(t, err)
	defer broker.Close()
	source := &Source{log: broker, feeds: []*feed{{Feed: change.Feed{Topic: "shop.products"}}}}
	require.NoError(t, source.openTopics(t.Context()))
	state, err := broker.State(t.Context(), "feed/")
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"feed/shop.products": []byte(`{"v":1,"value":true}`)}, state)
}

func TestReleasedPosition(t *testing.T) {
	storedtest.RoundTrip[position](t, `{"v":1,"value":{
		"server":"3e11fa47-71ca-11e1-9e33-c80aa9429562","file":"binlog.000042","offset":4294967400,
		"gtids":"3e11fa47-71ca-11e1-9e33-c80aa9429562:1-77","events":3,"file_born":1798171000,"anchor":1570,"anchor_sum":3735928559,
		"version":1798171200000001,"caught_up":"2026-12-01T09:30:00.000000123+13:45"}}`)
}

func TestReleasedCopyInProgress(t *testing.T) {
	const work = `"reason":"the first copy","since":"2026-12-01T09:30:00Z","stale":true,"all":true,
		"tables":[{"database":"shop","table":"orders_1"}],"links":["5b1f0c"],"compare":true,"verify":true,"unordered":true,"allowed":true`
	storedtest.RoundTrip[ledger](t, `{"v":1,"value":{
		"topic":"shop.orders__-b0a6e8f2","rule":"ad198b2f","above_ceiling":true,"held":1500,"had":0,"owed":{`+work+`},
		"run":{`+work+`,"version":1798171200000001,"sweep":true,"done":4096,"total":9000,"ranges":[
			{"table":{"database":"shop","table":"orders_1"},"order":"id int ,","filter":"id >= 5000","after":["7000"],"done":true}]}}}`)

	// A copy starts over if the description of its key is not the stored one.
	table := &schema.Table{Columns: []schema.Column{{Name: "id", Type: "int"}, {Name: "sku", Type: "varchar(20)", Collation: "utf8mb4_bin"}}}
	assert.Equal(t, "sku varchar(20) utf8mb4_bin,id int ,", (&plan{table: table, order: []int{1, 0}}).describeOrder())
}

func TestReleasedXATransaction(t *testing.T) {
	storedtest.RoundTrip[prepared](t, `{"v":1,"value":{"feeds":"6aff027a316e3f8d","effects":[
		{"topic":"shop.orders","debt":{"reason":"a large XA transaction","since":"0001-01-01T00:00:00Z","stale":true,"all":true}},
		{"topic":"shop.products","op":"reread","tap":2,"key":"7"}]}}`)
}

func TestReleasedTableDefinition(t *testing.T) {
	storedtest.RoundTrip[storedTable](t, `{"v":1,"value":{"name":{"database":"shop","table":"gone"},"definition":null}}`)
	// No real table has all of these members at once.
	storedtest.RoundTrip[storedTable](t, `{"v":1,"value":{"name":{"database":"shop","table":"products"},"in_doubt":true,"definition":{
		"name":{"database":"shop","table":"products"},"engine":"InnoDB","view":true,"versioned":true,
		"columns":[{"name":"price","kind":"decimal","type":"decimal(10,2) unsigned","nullable":true,"unsigned":true,"size":10,"scale":2,
			"fixed":true,"charset":"utf8mb4","collation":"utf8mb4_bin","labels":["a","?"],"srid":4326,"generated":"cost * 2",
			"octets":40,"auto_increment":true,"lossy_labels":true,"row_end":true,"hashed_keys":1}],
		"indexes":[{"name":"PRIMARY","columns":["id"],"primary":true,"unique":true}],
		"foreign_keys":[{"name":"fk","columns":["brand_id"],"parent":{"database":"shop","table":"brands"},"parent_columns":["id"],
			"on_delete":"cascade","on_update":"set null"}]}}}`)

	assert.Equal(t, []schema.Kind{
		"integer", "year", "bit", "decimal", "float", "double", "text", "binary", "enum", "set",
		"date", "datetime", "timestamp", "time", "json", "point", "geometry", "vector", "uuid", "inet",
	}, []schema.Kind{
		schema.Integer, schema.Year, schema.Bit, schema.Decimal, schema.Float, schema.Double, schema.Text, schema.Binary, schema.Enum, schema.Set,
		schema.Date, schema.DateTime, schema.Timestamp, schema.Time, schema.JSON, schema.Point, schema.Geometry, schema.Vector, schema.UUID, schema.Inet,
	})
}

// Documents hold these tokens. If a parent's token changed, a cascade would no longer find the old documents.
func TestReleasedParentTokens(t *testing.T) {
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
			row := image{encoder: newCodecs(table, new(value.Charsets))}
			for _, each := range c.values {
				row.cells = append(row.cells, value.Cell{Raw: []byte(each), State: value.Present})
			}
			tokens, err := appendTokens(nil, linksOf(table), row)
			require.NoError(t, err)
			assert.Equal(t, c.want, string(tokens))
		})
	}
}
