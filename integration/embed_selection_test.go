package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// documentsOf gives a query for the documents that are written out, by id.
func documentsOf(documents ...string) string {
	query := "SELECT 0, '' FROM DUAL WHERE FALSE"
	for i, document := range documents {
		if document != "" {
			query += fmt.Sprintf(" UNION ALL SELECT %d, '%s'", i+1, document)
		}
	}
	return query
}

func TestEmbedsChooseAndShapeTheirRows(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE posts (id INT PRIMARY KEY);
		CREATE TABLE meta (id INT PRIMARY KEY, post_id INT, name VARCHAR(20), value INT, KEY (post_id));
		CREATE TABLE topics (id INT PRIMARY KEY, parent_id INT, name VARCHAR(20), FOREIGN KEY (parent_id) REFERENCES topics (id) ON DELETE SET NULL);
		CREATE TABLE aliases (id INT PRIMARY KEY, topic_id INT, FOREIGN KEY (topic_id) REFERENCES topics (id) ON DELETE CASCADE);
		CREATE TABLE filed (post_id INT, topic_id INT, place INT, FOREIGN KEY (post_id) REFERENCES posts (id), FOREIGN KEY (topic_id) REFERENCES topics (id) ON DELETE CASCADE);
		INSERT INTO posts VALUES (1), (2), (3);
		INSERT INTO meta VALUES (1, 1, 'a', 5), (2, 1, 'b', 7), (3, 1, 'a', 7), (4, 1, NULL, 1), (5, 1, 'A', 5);
		INSERT INTO topics VALUES (1, NULL, 'all'), (2, 1, 'sport'), (3, 2, 'ski'), (4, 1, 'art');
		INSERT INTO filed VALUES (1, 3, 2), (1, 4, 1), (2, 4, 1)`,
		`{table: posts, exclude: [id], mapping: {last.b: {type: boolean}}, embed: {
			sum: {table: meta, join: meta.post_id = posts.id, aggregate: SUM(value)},
			top: {table: meta, join: meta.post_id = posts.id, many: true, order: value DESC, limit: 3, value: id},
			values: {table: meta, join: meta.post_id = posts.id, many: true, distinct: true, limit: 2, order: id DESC, value: value},
			last: {table: meta, join: meta.post_id = posts.id, key: name, order: id DESC, value: value},
			counts: {table: meta, join: meta.post_id = posts.id, key: name, aggregate: COUNT(*)},
			first: {table: topics, through: filed, order: place, value: name, required: true},
			paths: {table: topics, through: filed, many: true, ancestors: parent_id, distinct: true, columns: [name],
				embed: {n: {table: aliases, aggregate: COUNT(*)}}}}}`, "")
	one := `{"sum": 25, "top": [2, 3, 1], "values": [5, 1], "last": {"a": 7, "b": true, "A": 5}, "counts": {"a": 2, "b": 1, "A": 1}, `
	empty := `{"sum": null, "top": [], "values": [], "last": {}, "counts": {}, `
	ending := func(first string, names ...string) string {
		paths := ""
		for _, name := range names {
			paths += fmt.Sprintf(`,{"name": "%s", "n": %d}`, name, map[string]int{"top": 1}[name])
		}
		return fmt.Sprintf(`"first": "%s", "paths": [%s]}`, first, paths[1:])
	}
	x.query = documentsOf(one+ending("art", "ski", "sport", "all", "art"), empty+ending("art", "art", "all"))
	x.follow()
	assert.Regexp(t, `"counts":\{"type":"(flattened|flat_object|object)"`, string(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_mapping", "")))

	x.query = documentsOf(one+ending("art", "ski", "sport", "top", "art"), empty+ending("art", "art", "top"))
	x.Database.Exec(t, "UPDATE topics SET name = 'top' WHERE id = 1")
	x.Wait()
	x.follow("INSERT INTO aliases VALUES (1, 1)")

	x.query = documentsOf(one+ending("art", "ski", "sport", "top", "art"), empty+ending("art", "art", "top", "ski", "sport"))
	x.follow("UPDATE topics SET parent_id = 3 WHERE id = 1") // a cycle

	x.query = documentsOf(one+ending("ski", "ski"), "", empty+ending("top", "top", "ski"))
	x.follow("DELETE FROM topics WHERE id IN (2, 4); INSERT INTO filed VALUES (3, 1, 1)")
	x.Do("verify")
}

func TestAnAncestorWithoutARequiredEmbedIsPassedOver(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE topics (id INT PRIMARY KEY, parent_id INT, KEY (parent_id));
		CREATE TABLE authors (id INT PRIMARY KEY);
		CREATE TABLE names (id INT PRIMARY KEY, topic_id INT, author_id INT,
			FOREIGN KEY (topic_id) REFERENCES topics (id), FOREIGN KEY (author_id) REFERENCES authors (id) ON DELETE CASCADE);
		CREATE TABLE posts (id INT PRIMARY KEY, topic_id INT, FOREIGN KEY (topic_id) REFERENCES topics (id));
		INSERT INTO topics VALUES (1, NULL), (2, 1), (3, 2);
		INSERT INTO authors VALUES (1), (2);
		INSERT INTO names VALUES (1, 1, 1), (3, 3, 2);
		INSERT INTO posts VALUES (1, 3)`,
		"{table: posts, columns: [id], embed: {path: {table: topics, many: true, ancestors: parent_id, value: id, embed: {n: {table: names, required: true}}}}}", "")
	for _, step := range [][2]string{{"DO 0", "3, 1"}, {"INSERT INTO names VALUES (2, 2, 2)", "3, 2, 1"}, {"DELETE FROM authors WHERE id = 1", "3, 2"}} {
		x.Database.Exec(t, step[0])
		x.query = documentsOf(`{"id": 1, "path": [` + step[1] + `]}`)
		x.follow("DO 0")
	}
}

func TestAKeyTakesAnyNameAndAnyValue(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE posts (id INT PRIMARY KEY);
		CREATE TABLE meta (id INT PRIMARY KEY, post_id INT, name VARCHAR(20), value TEXT, KEY (post_id));
		INSERT INTO posts VALUES (1), (2), (3);
		INSERT INTO meta VALUES (1, 1, 'color', 'red'), (2, 1, 'a.b', NULL), (3, 1, 'q"\\\\', 'x'), (4, 2, 'long', REPEAT('x', 40000)), (5, 1, 'a', '')`,
		"{table: posts, exclude: [id], embed: {meta: {table: meta, join: meta.post_id = posts.id, key: name, value: value}}}",
		"SELECT id, JSON_OBJECT('meta', JSON_EXTRACT((SELECT CONCAT('{', COALESCE(GROUP_CONCAT(JSON_QUOTE(name), ':', COALESCE(JSON_QUOTE(value), 'null')), ''), '}') "+
			"FROM meta WHERE post_id = posts.id), '$')) FROM posts")
	x.Start()
	x.Wait()
	var parked []string
	if strings.Contains(string(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_mapping", "")), "flat_object") { // it has no ignore_above
		parked = []string{"2"}
	}
	x.requireRight("the start", parked...)
	assert.Equal(t, 1, x.Count(x.name, `{"term": {"meta.color": "red"}}`))
}

func TestEmbedsJoinThroughExpressions(t *testing.T) {
	t.Parallel()
	joins := []string{
		"tags.code COLLATE utf8mb4_unicode_ci = posts.code", "CAST(tags.id AS CHAR) = posts.code",
		"FIND_IN_SET(tags.id, posts.list)", "FIND_IN_SET(posts.id, tags.list)", "JSON_CONTAINS(tags.ids, CAST(posts.id AS CHAR))",
		"tags.code = posts.code COLLATE utf8mb4_unicode_ci", "FIND_IN_SET(tags.code, posts.list)",
		"tags.id = posts.id OR tags.list = posts.list",
	}
	if servers.MySQL(t).IsMySQL8() {
		joins = append(joins, "tags.id MEMBER OF (posts.ids)", "posts.id MEMBER OF (tags.ids)")
	}
	embeds, members := "", ""
	for i, join := range joins {
		embeds += fmt.Sprintf("e%d: {table: tags, join: %q, many: true, value: name}, ", i, join)
		members += fmt.Sprintf(", 'e%d', %s", i, sqlArray("JSON_QUOTE(name)", "tags.id", "tags WHERE "+join))
	}
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE posts (id INT PRIMARY KEY, code VARCHAR(9) COLLATE utf8mb4_unicode_ci, list VARCHAR(40) COLLATE utf8mb4_bin, ids JSON, KEY (code));
		CREATE TABLE tags (id INT PRIMARY KEY, code VARCHAR(9) COLLATE utf8mb4_general_ci, list VARCHAR(40) COLLATE utf8mb4_bin, ids JSON, name VARCHAR(9));
		INSERT INTO posts VALUES (1, 'ss', '1,2', '[2]'), (2, '2', '', '[]'), (3, NULL, NULL, NULL);
		INSERT INTO tags VALUES (1, 'ß', '2,3', '[1, 3]', 'one'), (2, 'x', NULL, NULL, 'two')`,
		strings.ReplaceAll("{table: posts, columns: [id], embed: {"+embeds+"}}", "AS CHAR) = ", "AS CHAR) COLLATE utf8mb4_unicode_ci = "),
		strings.ReplaceAll("SELECT id, JSON_OBJECT('id', id"+members+") FROM posts", "AS CHAR) = ", "AS CHAR) COLLATE utf8mb4_unicode_ci = "))
	x.follow("UPDATE tags SET name = 'uno' WHERE id = 1", "UPDATE tags SET name = 'due' WHERE id = 2",
		"UPDATE tags SET code = '2', list = '1', ids = '[2]' WHERE id = 1", "INSERT INTO tags VALUES (9, 'SS', '', '[3]', 'nine')", "DELETE FROM tags WHERE id < 3")
}

func TestAnAncestorMovesToAnotherParent(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE nodes (id INT PRIMARY KEY, up INT, KEY (up)); INSERT INTO nodes VALUES (1, NULL), (2, NULL), (3, 1), (4, 3);
		CREATE TABLE items (id INT PRIMARY KEY, node INT); INSERT INTO items VALUES (1, 4)`,
		"{table: items, columns: [id], embed: {path: {table: nodes, join: nodes.id = items.node, many: true, ancestors: up, value: id}}}",
		"SELECT 1, JSON_OBJECT('id', 1, 'path', JSON_ARRAY(4, 3, up)) FROM nodes WHERE id = 3")
	x.follow("UPDATE nodes SET up = 2 WHERE id = 3")
}

func TestThroughInfersAChildInTheMiddle(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE film (id INT PRIMARY KEY);
		CREATE TABLE customer (id INT PRIMARY KEY);
		CREATE TABLE inventory (id INT PRIMARY KEY, film_id INT, FOREIGN KEY (film_id) REFERENCES film (id));
		CREATE TABLE rental (id INT PRIMARY KEY, inventory_id INT, customer_id INT,
			FOREIGN KEY (inventory_id) REFERENCES inventory (id) ON DELETE CASCADE, FOREIGN KEY (customer_id) REFERENCES customer (id) ON DELETE CASCADE);
		INSERT INTO film VALUES (1), (2);
		INSERT INTO inventory VALUES (1, 1), (2, 1), (3, 2);
		INSERT INTO customer SELECT i FROM `+harness.Sequence(100)+`;
		INSERT INTO rental SELECT id, IF(id > 97, 3, 1 + id MOD 2), id FROM customer`,
		`{table: film, embed: {rentals: {table: rental, through: inventory, aggregate: COUNT(*)}}}`,
		`SELECT id, JSON_OBJECT('id', id, 'rentals', (SELECT COUNT(*) FROM rental JOIN inventory i ON i.id = inventory_id WHERE film_id = film.id)) FROM film`)
	x.follow()
	assert.Len(t, parentReferences(t, x.Pipeline, x.name, "1"), 1, "a mark stands for its 97 customers")
	assert.Len(t, parentReferences(t, x.Pipeline, x.name, "2"), 3)
	x.follow("DELETE FROM customer WHERE id = 5", "DELETE FROM customer WHERE id = 99", "DELETE FROM inventory WHERE id = 2")
}

func TestANestedEmbedLooksOnlyAtTheRowsOfItsParentEntry(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE posts (id INT PRIMARY KEY);
		CREATE TABLE meta (id INT PRIMARY KEY, post_id INT, name VARCHAR(20), code VARCHAR(9), KEY (post_id), KEY (name, code));
		CREATE TABLE genres (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE, parent VARCHAR(9), title VARCHAR(9), KEY (parent));
		INSERT INTO posts VALUES (1), (2);
		INSERT INTO meta VALUES (1, 1, 'genre', 'p'), (2, 2, 'other', 'p');
		INSERT INTO genres VALUES (1, 'r', NULL, 'Rock'), (2, 'p', 'r', 'Punk')`,
		`{table: posts, exclude: [id], embed: {genre: {table: meta, join: "genre.post_id = posts.id AND genre.name = 'genre'", columns: [code], embed: {
			path: {table: genres, join: path.code = meta.code, many: true, ancestors: parent, value: title}}}}}`,
		documentsOf(`{"genre": {"code": "p", "path": ["Punk", "Rock"]}}`, `{"genre": null}`))
	assert.NotContains(t, x.Standalone("check").Output(), "ADD INDEX", "the index on name and code serves the lookup")
	x.follow()
	x.query = documentsOf(`{"genre": {"code": "p", "path": ["Punk", "Pop"]}}`, `{"genre": null}`)
	x.follow("UPDATE genres SET title = 'Pop' WHERE id = 1")
}

func TestANestedEmbedFiltersByAUnion(t *testing.T) {
	t.Parallel()
	const chosen = "SELECT genre_id FROM picks UNION SELECT genre_id FROM hits"
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE posts (id INT PRIMARY KEY);
		CREATE TABLE meta (id INT PRIMARY KEY, post_id INT, genre_id INT, KEY (post_id), KEY (genre_id));
		CREATE TABLE genres (id INT PRIMARY KEY);
		CREATE TABLE picks (genre_id INT PRIMARY KEY);
		CREATE TABLE hits (genre_id INT PRIMARY KEY);
		INSERT INTO posts VALUES (1), (2); INSERT INTO meta VALUES (1, 1, 5), (2, 2, 6); INSERT INTO genres VALUES (5), (6); INSERT INTO picks VALUES (5)`,
		`{table: posts, exclude: [id], embed: {meta: {table: meta, join: meta.post_id = posts.id, columns: [id], embed: {
			genre: {table: genres, join: genres.id = meta.genre_id, value: id, where: "id IN (`+chosen+`)"}}}}}`,
		`SELECT post_id, JSON_OBJECT('meta', JSON_OBJECT('id', id, 'genre', IF(genre_id IN (`+chosen+`), genre_id, NULL))) FROM meta`)
	x.follow("INSERT INTO hits VALUES (6)", "DELETE FROM picks")
}
