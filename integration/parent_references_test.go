package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const sealedReference = `^[0-9a-f]{6}=[\w-]{22}$`

func parentReferences(t *testing.T, p *harness.Pipeline, index, id string) []string {
	t.Helper()
	var source struct {
		Own struct{ Parents []string } `json:"_tailrace"`
	}
	require.NoError(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+index+"/_source/"+id, ""), &source))
	require.NotEmpty(t, source.Own.Parents)
	return source.Own.Parents
}

func TestDocumentsDoNotShowTheIdsOfParents(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE store (id INT PRIMARY KEY);
		CREATE TABLE customer (id INT PRIMARY KEY, store_id INT, FOREIGN KEY (store_id) REFERENCES store (id) ON DELETE CASCADE);
		CREATE TABLE film (id INT PRIMARY KEY);
		CREATE TABLE rental (id INT PRIMARY KEY, film_id INT, customer_id INT, day INT, FOREIGN KEY (film_id) REFERENCES film (id),
			FOREIGN KEY (customer_id) REFERENCES customer (id) ON DELETE CASCADE);
		INSERT INTO store SELECT i FROM `+harness.Sequence(5)+`;
		INSERT INTO customer SELECT 7654320 + id, id FROM store;
		INSERT INTO film VALUES (1), (2);
		INSERT INTO rental SELECT id, 1 + id MOD 2, 7654320 + id, 10 + id FROM store`,
		`{table: film, embed: {days: {table: rental, many: true, value: day}}}`,
		`SELECT id, JSON_OBJECT('id', id, 'days', `+sqlArray("day", "id", "rental WHERE film_id = film.id")+`) FROM film`)
	flat := x.AddIndex("{table: rental, columns: [day]}")
	requireSealed := func() {
		t.Helper()
		for index, id := range map[string]string{x.name: "2", flat: "5"} {
			assert.NotContains(t, string(x.Search.Do(t, http.MethodGet, "/"+index+"/_search", "")), "765432")
			for _, reference := range parentReferences(t, x.Pipeline, index, id) {
				assert.Regexp(t, sealedReference, reference)
			}
		}
	}
	cascade := func(statements ...string) {
		t.Helper()
		for _, statement := range statements {
			x.follow(statement)
			x.RequireEqual()
		}
	}

	assert.JSONEq(t, `{"id": 2, "days": [11, 13, 15]}`, x.Standalone("preview", x.name, "2").Stdout)
	assert.JSONEq(t, `{"day": 15}`, x.Standalone("preview", flat, "5").Stdout)
	x.follow()
	requireSealed()
	assert.NotContains(t, parentReferences(t, x.Pipeline, x.name, "2"), parentReferences(t, x.Pipeline, flat, "5")[0], "each index has its own key")
	cascade("DELETE FROM customer WHERE id = 7654321", "DELETE FROM store WHERE id = 2")

	t.Log("the key is lost with the data directory, and the writers move to another process")
	x.Stop()
	require.NoError(t, os.RemoveAll(x.DataDir()))
	x.Start("--role", "source")
	x.StartIndexer()
	x.requireRight("the loss of the data directory")
	requireSealed()
	cascade("DELETE FROM customer WHERE id = 7654323", "DELETE FROM store WHERE id = 4")
	x.Do("verify")
}
