//go:build deploy

package deploy

import (
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/oracle"
)

func TestComposeDemo(t *testing.T) {
	p := newProject(t, "docker-compose.yml")
	p.compose("up", "--build", "--wait")
	db := p.openShop("root:demo")

	assert.Contains(t, p.compose("logs", "welcome"), "Dashboard  http://"+p.addr["DASHBOARD_PORT"])
	assert.Contains(t, p.get(t, "DASHBOARD_PORT", "/"), "Tailrace")
	assert.NotEmpty(t, p.find("products", "title:boots"), "the search that the welcome suggests")
	assert.Equal(t, "65532:65532 true healthy", p.inspect("tailrace", "{{.Config.User}} {{.HostConfig.ReadonlyRootfs}} {{.State.Health.Status}}"))
	for line := range strings.Lines(p.compose("ps", "--format", "{{range .Publishers}}{{if .PublishedPort}}{{.URL}}\n{{end}}{{end}}")) {
		assert.Contains(t, []string{"", "127.0.0.1"}, strings.TrimSpace(line), "a port beyond loopback")
	}

	p.write(db, "UPDATE brands SET name = 'Zanzibar' WHERE id = 2")
	p.wait("tailrace")
	changed := p.find("brands", "name:zanzibar")
	require.Contains(t, changed, "2")
	assert.NotEmpty(t, p.find("products", "brand.name:zanzibar"))

	t.Log("monitoring")
	p.compose("--profile", "monitoring", "config", "--quiet")
	p.compose("up", "--wait", "prometheus")
	p.eventually(func(c *assert.CollectT) {
		assert.Contains(c, p.get(c, "PROMETHEUS_PORT", "/api/v1/query?query="+url.QueryEscape("tailrace_build_info")), `"instance":"tailrace:8470"`)
		assert.Contains(c, p.get(c, "PROMETHEUS_PORT", "/api/v1/rules"), `"type":"alerting"`)
	})

	t.Log("new containers on the same volumes, after changes that Tailrace has not seen")
	p.compose("stop", "tailrace")
	assert.Equal(t, "0", p.inspect("tailrace", "{{.State.ExitCode}}"))
	p.write(db, "UPDATE brands SET name = 'Timbuktu' WHERE id = 3")
	p.compose("--profile", "*", "down")
	p.compose("up", "--wait")
	p.compose("stop", "shop")
	p.wait("tailrace")
	assert.Contains(t, p.find("brands", "name:timbuktu"), "3")
	assert.Equal(t, changed, p.find("brands", "name:zanzibar"), "a new version means a new copy, so the volume was not kept")
	p.requireEqual(db, "", "brands")
	p.requireProductsEqual(db)
}

func TestComposeKafka(t *testing.T) {
	const service = "tailrace-kafka"
	p := newProject(t, "docker-compose.yml")
	p.compose("up", "--build", "--wait", service, "shop")
	db := p.openShop("root:demo")
	require.Len(t, strings.Fields(p.compose("ps", "--quiet", service)), 3)
	p.write(db, "UPDATE brands SET name = 'Zanzibar' WHERE id = 2")
	for _, replica := range []string{"1", "2", "3"} { // a standby must answer too
		p.compose("exec", "-T", "--index", replica, service, "tailrace", "wait", "--timeout", patience.String())
	}
	changed := p.find("kafka_brands", "name:zanzibar")
	require.Contains(t, changed, "2")

	t.Log("new containers, which have only what Kafka kept")
	p.compose("stop", service)
	p.write(db, "UPDATE brands SET name = 'Timbuktu' WHERE id = 3")
	p.compose("--profile", "*", "down")
	p.compose("up", "--wait", service)
	p.wait(service)
	assert.Equal(t, changed, p.find("kafka_brands", "name:zanzibar"), "a new version means a new copy")
	p.requireEqual(db, "kafka_", "products", "variants", "brands", "tags", "product_tags")
}

// requireProductsEqual compares the demo's nested documents with the same, put together by MySQL.
func (p *project) requireProductsEqual(db *sql.DB) {
	p.t.Helper()
	p.write(db, `CREATE TABLE expected (id INT PRIMARY KEY, brand JSON, variants JSON, tags JSON) SELECT p.*,
		(SELECT JSON_OBJECT('id', id, 'name', name, 'country', country) FROM brands WHERE id = p.brand_id) AS brand,
		CAST(CONCAT('[', COALESCE((SELECT GROUP_CONCAT(JSON_OBJECT('size', size, 'color', color, 'stock', stock) ORDER BY id)
			FROM variants WHERE product_id = p.id), ''), ']') AS JSON) AS variants,
		CAST(CONCAT('[', COALESCE((SELECT GROUP_CONCAT(JSON_QUOTE(name) ORDER BY id)
			FROM tags JOIN product_tags ON tag_id = id WHERE product_id = p.id), ''), ']') AS JSON) AS tags
		FROM products p`)
	expected := oracle.Source{DB: db, Database: "shop", Table: "expected", Exclude: []string{"brand_id"}}
	differences, err := oracle.DiffStreams(expected.Rows, p.index("products"))
	require.NoError(p.t, err)
	require.Empty(p.t, differences)
}
