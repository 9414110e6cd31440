package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func requireSameJSON(t *testing.T, got, want string) {
	t.Helper()
	var values [2]map[string]any
	for i, text := range []string{got, want} {
		if err := json.Unmarshal([]byte(text), &values[i]); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
		delete(values[i], "_tailrace")
	}
	if !reflect.DeepEqual(values[0], values[1]) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestInitWritesAFileThatRuns(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Password = `p@ss:/#?${x}`
	database.Exec(t, "ALTER USER "+database.User+" IDENTIFIED BY '"+database.Password+"';"+strings.ReplaceAll(`
		CREATE TABLE users (id INT PRIMARY KEY, boss_id INT, password_hash TEXT, FOREIGN KEY (boss_id) REFERENCES users (id));
		CREATE TABLE "Order: no" (id INT PRIMARY KEY, "user" INT, FOREIGN KEY ("user") REFERENCES users (id));
		CREATE TABLE roles (id INT PRIMARY KEY);
		CREATE TABLE role_user (user_id INT, role_id INT, FOREIGN KEY (user_id) REFERENCES users (id), FOREIGN KEY (role_id) REFERENCES roles (id));
		CREATE TABLE visits (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id));
		CREATE TABLE keyless (n INT); CREATE VIEW seen AS SELECT 1 AS n;
		INSERT INTO users VALUES (1, NULL, 'hash'), (2, 1, 'hash'); INSERT INTO "Order: no" VALUES (7, 2);
		INSERT INTO roles VALUES (3); INSERT INTO role_user VALUES (2, 3); INSERT INTO visits SELECT i, 2 FROM `, `"`, "`")+harness.Sequence(300))
	p := harness.New(t, database)
	prefix, path := p.Search.NewIndexName(t), filepath.Join(p.Dir, "tailrace.yaml")
	initialize := []string{"init", "--source", database.URL(), "--target", p.Search.URL, "--prefix", prefix + "_", "--listen", p.Listen()}
	p.Do(initialize...)
	written, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Mentions(t, string(written), "${MYSQL_PASSWORD}", "keyless has no primary key", "only links two tables", "would hold 300")
	schemaFile, named := strings.CutPrefix(strings.Split(string(written), "\n")[0], "# yaml-language-server: $schema=")
	schema, err := os.ReadFile(filepath.Join(p.Dir, schemaFile))
	if !named || err != nil {
		t.Fatalf("the first line names no schema: %q: %v", schemaFile, err)
	}
	requireSameJSON(t, string(schema), p.Command("schema").Stdout)
	p.Do("check", "--offline")
	if strings.Contains(string(written), "p@ss") || strings.Contains(string(written), "p%40ss") {
		t.Error("the file holds the password")
	}
	harness.Mentions(t, p.Command(initialize...).Stderr, "exists", "--force")

	p.Env = []string{"MYSQL_PASSWORD=" + database.Password}
	p.Do("check")
	p.Process = harness.Launch(t, p.Dir, p.Env, harness.Binary(t), "run")
	p.Do("wait", "--strict", "--timeout", harness.Patience.String())
	for document, want := range map[string]string{
		"users/_source/2": `{"id": 2, "boss_id": 1, "boss": {"id": 1, "boss_id": null}, "children": [], "roles": [{"id": 3}],
			"Order: no": [{"id": 7, "user": 2}]}`,
		"order__no/_source/7": `{"id": 7, "user": 2, "users": {"id": 2, "boss_id": 1}}`,
	} {
		requireSameJSON(t, string(p.Search.Do(t, http.MethodGet, "/"+prefix+"_"+document, "")), want)
	}
}

func TestPreviewShowsWhatRunWrites(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 3)
	flat := x.AddIndex("{table: product_tags}")
	x.Database.Exec(t, "UPDATE products SET deleted_at = '2024-01-01' WHERE id = 3")
	product, link := x.Standalone("preview", x.name, "1").Stdout, x.Standalone("preview", flat, "1:2").Stdout
	requireSameJSON(t, product, `{"id": 1, "brand_id": 2, "name": "product 1", "stock": 1, "in_stock": 1, "brand": {"name": "brand 2", "maker": "maker 3"},
		"variants": [{"id": 1, "size": 2}, {"id": 2, "size": 1}], "tags": ["tag 2", "tag 9"]}`)
	if made := indexesBehind(t, x.Pipeline, x.name); len(made) > 0 {
		t.Errorf("a preview made %v", made)
	}
	for _, c := range []struct {
		index, id, want string
		status          int
	}{
		{x.name, "3", "meets the rule's where", 1}, {flat, "1", "joined by a colon", 1}, {flat, "1' OR '1':2", "no row", 1}, {x.name + "s", "1", "did you mean", 2},
	} {
		if result := x.Standalone("preview", c.index, c.id); result.Code != c.status || result.Stdout != "" || !strings.Contains(result.Stderr, c.want) {
			t.Errorf("preview of %s gave exit status %d: %s", c.id, result.Code, result.Output())
		}
	}
	x.follow()
	requireSameJSON(t, string(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_source/1", "")), product)
	requireSameJSON(t, string(x.Search.Do(t, http.MethodGet, "/"+flat+"/_source/1:2", "")), link)
}
