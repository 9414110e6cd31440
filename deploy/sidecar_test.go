//go:build deploy

package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
)

func TestComposeSidecar(t *testing.T) {
	image := servers.UniqueName("tailrace")
	docker(t, "build", "--file", "deploy/Dockerfile", "--tag", image, ".")
	t.Cleanup(func() { docker(t, "rmi", image) })
	size, err := strconv.Atoi(docker(t, "inspect", "--format", "{{.Size}}", image))
	require.NoError(t, err)
	t.Logf("the image has %d MB", size/1e6)
	assert.Less(t, size, 60_000_000)

	p := newProject(t, "deploy/testdata/existing.yml", "deploy/sidecar/compose.yml")
	p.env = append(p.env, "TAILRACE_IMAGE="+image, "TAILRACE_SOURCE=mysql://tailrace@mysql/shop", "TAILRACE_SOURCE_PASSWORD=p@ss/w:rd",
		"TAILRACE_TARGET=http://search:9200", "TAILRACE_TOKEN=secret", "TAILRACE_MEMORY=256m")
	const life = "{{.State.StartedAt}} {{.RestartCount}} {{.State.Health.Status}}"

	t.Log("it starts before either server")
	p.compose("up", "--wait", "tailrace")
	born := p.inspect("tailrace", life)
	p.compose("up", "--wait")
	p.wait("tailrace")
	db := p.openShop("root")
	p.write(db, "UPDATE products SET title = 'kayak' WHERE id = 2")
	p.wait("tailrace")
	changed := p.find("products", "title:kayak")
	require.Contains(t, changed, "2")

	metrics := p.get(t, "DASHBOARD_PORT", "/metrics")
	assert.InDelta(t, 192<<20, metric(t, metrics, "go_gc_gomemlimit_bytes"), 1, "three quarters of the container's memory")
	assert.LessOrEqual(t, metric(t, metrics, "go_sched_gomaxprocs_threads"), 2.0, "Go's least, for a limit of one CPU")

	t.Log("a search outage, with a backlog larger than the container's memory")
	p.compose("stop", "search")
	p.write(db, "INSERT INTO products VALUES (3, 'paddle')")
	p.write(db, `INSERT INTO manuals WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
		SELECT i, REPEAT('x', 240000) FROM n`)
	p.eventually(func(c *assert.CollectT) {
		var status struct {
			State string
			Log   struct {
				DiskBytes int `json:"disk_bytes"`
			}
			Backlog int
		}
		require.NoError(c, json.Unmarshal([]byte(p.get(c, "DASHBOARD_PORT", "/v1/status")), &status))
		assert.Equal(c, "stalled", status.State)
		assert.Greater(c, status.Backlog, 1000)
		assert.Greater(c, status.Log.DiskBytes, 300<<20)
	})
	p.compose("exec", "-T", "tailrace", "tailrace", "health")
	assert.Equal(t, born, p.inspect("tailrace", life))

	t.Log("new containers, with a change still in the queue")
	p.compose("stop", "tailrace")
	assert.Equal(t, "0", p.inspect("tailrace", "{{.State.ExitCode}}"))
	p.write(db, "DELETE FROM products WHERE id = 1")
	p.compose("down")
	p.compose("up", "--wait")
	p.wait("tailrace")
	assert.Equal(t, "0", p.inspect("tailrace", "{{.RestartCount}}"), "it ran out of memory while catching up")
	assert.Contains(t, p.get(t, "SEARCH_PORT", "/manuals/_count"), `"count":1000,`)
	assert.Equal(t, changed, p.find("products", "title:kayak"), "a new version means a new copy, so the volume was not kept")
	p.requireEqual(db, "", "products")
}

func metric(t *testing.T, metrics, name string) float64 {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + name + ` (.+)$`).FindStringSubmatch(metrics)
	require.NotNil(t, line, name)
	value, err := strconv.ParseFloat(line[1], 64)
	require.NoError(t, err)
	return value
}

func TestSystemdUnitIsValid(t *testing.T) {
	unit, err := os.ReadFile("sidecar/tailrace.service")
	require.NoError(t, err)
	// The check wants the unit's program to exist, and does not run it.
	program, err := os.Executable()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "tailrace.service")
	require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(unit), "/usr/local/bin/tailrace", program)), 0o644))
	_, err = execute(nil, "systemd-analyze", "verify", "--recursive-errors=no", file)
	require.NoError(t, err)
}
