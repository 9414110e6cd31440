package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/schema"
	"tailrace/internal/stored/storedtest"
)

// These expectations are what release 51aad2c stores. Do not edit them to make a test pass.

func TestReleasedTableKey(t *testing.T) {
	assert.Equal(t, `table/["my shop","größe \"2\" \u003c"]`, tableKey(schema.Name{Database: "my shop", Table: `größe "2" <`}))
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
