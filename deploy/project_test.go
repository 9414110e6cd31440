//go:build deploy

package deploy

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

const patience = 5 * time.Minute

// A project is a compose project on free ports, which is removed when the test ends.
type project struct {
	t     *testing.T
	flags []string
	env   []string
	addr  map[string]string // by the variable that chooses the port
}

func newProject(t *testing.T, files ...string) *project {
	p := &project{t: t, flags: []string{"compose", "--project-name", servers.UniqueName("tailrace")}, addr: map[string]string{}}
	for _, file := range files {
		p.flags = append(p.flags, "--file", file)
	}
	for _, variable := range []string{"MYSQL_PORT", "SEARCH_PORT", "DASHBOARD_PORT", "PROMETHEUS_PORT"} {
		addr, err := servers.FreeAddr()
		require.NoError(t, err)
		p.addr[variable] = addr
		p.env = append(p.env, variable+"="+strings.TrimPrefix(addr, "127.0.0.1:"))
	}
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := p.try("--profile", "*", "logs", "--tail", "25")
			t.Log(logs)
		}
		p.compose("--profile", "*", "down", "--volumes", "--timeout", "1", "--rmi", "local")
	})
	return p
}

// execute runs a program in the repository's root.
func execute(env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	defer cancel()
	var problems strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = "..", append(os.Environ(), env...), &problems
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, output, &problems)
	}
	return strings.TrimSpace(string(output)), err
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	output, err := execute(nil, "docker", args...)
	require.NoError(t, err)
	return output
}

func (p *project) try(args ...string) (string, error) {
	return execute(p.env, "docker", append(p.flags[:len(p.flags):len(p.flags)], args...)...)
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	output, err := p.try(args...)
	require.NoError(p.t, err)
	return output
}

// inspect fills a template from a service's container.
func (p *project) inspect(service, template string) string {
	p.t.Helper()
	return docker(p.t, "inspect", "--format", template, p.compose("ps", "--all", "--quiet", service))
}

func (p *project) eventually(check func(*assert.CollectT)) {
	p.t.Helper()
	require.EventuallyWithT(p.t, check, patience, 500*time.Millisecond)
}

// get returns the body of a reply from a published port.
func (p *project) get(t require.TestingT, portVariable, path string) string {
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + p.addr[portVariable] + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

func (p *project) openShop(login string) *sql.DB {
	db, err := sql.Open("mysql", login+"@tcp("+p.addr["MYSQL_PORT"]+")/shop?time_zone=%27%2B00%3A00%27")
	require.NoError(p.t, err)
	db.SetMaxIdleConns(0) // the server is restarted
	p.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (p *project) write(db *sql.DB, statement string) {
	p.t.Helper()
	_, err := db.Exec(statement)
	require.NoError(p.t, err)
}

func (p *project) wait(service string) {
	p.t.Helper()
	p.compose("exec", "-T", service, "tailrace", "wait", "--strict", "--timeout", patience.String())
}

// find returns the version of each document that a search finds, by id.
func (p *project) find(index, query string) map[string]int64 {
	p.t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID      string `json:"_id"`
				Version int64  `json:"_version"`
			}
		}
	}
	body := p.get(p.t, "SEARCH_PORT", "/"+index+"/_search?version=true&q="+url.QueryEscape(query))
	require.NoError(p.t, json.Unmarshal([]byte(body), &reply))
	versions := map[string]int64{}
	for _, hit := range reply.Hits.Hits {
		versions[hit.ID] = hit.Version
	}
	return versions
}

func (p *project) index(name string) oracle.Stream {
	p.t.Helper()
	search, err := servers.ConnectSearch("http://" + p.addr["SEARCH_PORT"])
	require.NoError(p.t, err)
	return oracle.Index(search, name)
}

// requireEqual compares each table with the index of its name after prefix.
func (p *project) requireEqual(db *sql.DB, prefix string, tables ...string) {
	p.t.Helper()
	for _, table := range tables {
		differences, err := oracle.DiffStreams(oracle.Source{DB: db, Database: "shop", Table: table}.Rows, p.index(prefix+table))
		require.NoError(p.t, err)
		require.Empty(p.t, differences, prefix+table)
	}
}
