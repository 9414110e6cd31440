package integration

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// An embedCase is a rule, the query that spells out its documents, and changes after each of which the two must agree.
type embedCase struct {
	setup, rule, query string
	changes            []string
}

var embedCases = map[string]embedCase{
	"self-join": {
		`CREATE TABLE c (id INT PRIMARY KEY, parent_id INT, name VARCHAR(9), FOREIGN KEY (parent_id) REFERENCES c (id) ON DELETE CASCADE);
		INSERT INTO c VALUES (1, NULL, 'a'), (2, 1, 'b'), (3, 2, 'c'), (4, 2, 'd'), (5, NULL, 'e'), (6, 5, 'f'), (7, 6, 'g')`,
		`{table: c, columns: [name], embed: {children: {table: c, many: true, value: name},
		  parent: {table: c, join: parent.id = c.parent_id, columns: [name], embed: {above: {table: c, join: above.id = parent.parent_id, value: name}}}}}`,
		`SELECT id, JSON_OBJECT('name', name, 'children', ` + sqlArray("JSON_QUOTE(k.name)", "k.id", "c k WHERE k.parent_id = c.id") + `, 'parent', ` +
			sqlObject("'name', p.name, 'above', (SELECT g.name FROM c g WHERE g.id = p.parent_id)", "c p WHERE p.id = c.parent_id") + `) FROM c`,
		[]string{"UPDATE c SET name = 'A' WHERE id = 1", "UPDATE c SET parent_id = 5 WHERE id = 2", "DELETE FROM c WHERE id = 2", "DELETE FROM c WHERE id = 5"},
	},
	"keys and values": {
		`CREATE TABLE wp_posts (ID BIGINT UNSIGNED PRIMARY KEY, post_type VARCHAR(20));
		CREATE TABLE wp_postmeta (meta_id BIGINT UNSIGNED PRIMARY KEY, post_id BIGINT UNSIGNED, meta_key VARCHAR(255), meta_value LONGTEXT, KEY (post_id));
		INSERT INTO wp_posts VALUES (1, 'product'), (2, 'PRODUCT'), (3, 'page'), (9, 'attachment');
		INSERT INTO wp_postmeta VALUES (5, 1, '_price', '9.50'), (6, 1, '_sku', 'a'), (7, 3, '_price', '1'), (8, 1, '_thumbnail_id', '9')`,
		`{table: wp_posts, columns: [ID], where: post_type = 'product', embed: {
		  sku: {table: wp_postmeta, join: sku.post_id = wp_posts.id AND sku.meta_key = '_sku', value: meta_value},
		  price: {table: wp_postmeta, join: wp_postmeta.post_id = wp_posts.ID, where: meta_key = '_price', fields: {amount: "CAST(meta_value AS DECIMAL(9,2))"}, value: amount},
		  image: {table: wp_posts, through: wp_postmeta, value: post_type,
		    join: wp_postmeta.post_id = wp_posts.ID AND wp_postmeta.meta_key = '_thumbnail_id' AND image.ID = wp_postmeta.meta_value}}}`,
		`SELECT ID, JSON_OBJECT('ID', ID, 'sku', (SELECT meta_value FROM wp_postmeta WHERE post_id = p.ID AND meta_key = '_sku' ORDER BY meta_id LIMIT 1),
		  'price', (SELECT CAST(meta_value AS DECIMAL(9,2)) FROM wp_postmeta WHERE post_id = p.ID AND meta_key = '_price' ORDER BY meta_id LIMIT 1),
		  'image', (SELECT i.post_type FROM wp_postmeta m JOIN wp_posts i ON i.ID = m.meta_value WHERE m.post_id = p.ID AND m.meta_key = '_thumbnail_id'))
		  FROM wp_posts p WHERE post_type = 'product'`,
		[]string{
			"INSERT INTO wp_postmeta VALUES (1, 1, '_price', '2.25'), (2, 2, '_SKU', 'b'); UPDATE wp_posts SET post_type = 'picture' WHERE ID = 9",
			"UPDATE wp_postmeta SET meta_key = '_old' WHERE meta_id IN (1, 2); UPDATE wp_posts SET post_type = IF(ID = 3, 'product', NULL) WHERE ID IN (2, 3)",
			"TRUNCATE wp_postmeta",
		},
	},
	"polymorphic links": {
		`CREATE TABLE posts (id INT PRIMARY KEY); CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE taggables (tag_id INT, taggable_type VARCHAR(99), taggable_id INT, KEY (taggable_type, taggable_id),
			FOREIGN KEY (tag_id) REFERENCES tags (id) ON DELETE CASCADE);
		CREATE TABLE comments (id INT PRIMARY KEY, commentable_type VARCHAR(99), commentable_id INT, body TEXT, KEY (commentable_type, commentable_id));
		INSERT INTO posts VALUES (1), (2); INSERT INTO tags VALUES (1, 'a'), (2, 'b');
		INSERT INTO taggables VALUES (2, 'App\\Post', 1), (1, 'App\\Post', 1), (1, 'App\\Video', 2);
		INSERT INTO comments VALUES (1, 'App\\Post', 1, 'x'), (2, 'App\\Video', 1, 'y')`,
		`{table: posts, embed: {
		  comments: {table: comments, many: true, columns: [body], join: comments.commentable_id = posts.id AND comments.commentable_type = 'App\\Post'},
		  tags: {table: tags, through: taggables, many: true, value: name,
		    join: taggables.taggable_id = posts.id AND taggables.taggable_type = 'App\\Post' AND tags.id = taggables.tag_id}}}`,
		`SELECT id, JSON_OBJECT('id', id, 'comments', ` +
			sqlArray("JSON_OBJECT('body', body)", "c.id", `comments c WHERE commentable_id = p.id AND commentable_type = 'App\\Post'`) + `, 'tags', ` +
			sqlArray("JSON_QUOTE(name)", "t.id", `taggables JOIN tags t ON t.id = tag_id WHERE taggable_id = p.id AND taggable_type = 'App\\Post'`) + `) FROM posts p`,
		[]string{
			`UPDATE comments SET commentable_type = IF(id = 1, 'App\\Video', 'App\\Post'); UPDATE taggables SET taggable_type = 'App\\Post'`,
			"UPDATE tags SET name = 'B' WHERE id = 2", "DELETE FROM tags WHERE id = 1",
		},
	},
	"text and composite keys": {
		`CREATE TABLE o (shop VARCHAR(9), no INT, code CHAR(3) NOT NULL, extra INT NOT NULL DEFAULT 0, PRIMARY KEY (shop, no), UNIQUE (code));
		CREATE TABLE l (id BINARY(2) PRIMARY KEY, shop VARCHAR(9) CHARACTER SET latin1, no INT, n INT, KEY (shop, no));
		INSERT INTO o (shop, no, code) VALUES ('a:b', 1, 'x'), ('é''%', 1, 'y'); INSERT INTO l VALUES (x'0002', 'A:B', 1, 1), (x'0001', 'é''%', 1, 2), (x'0003', NULL, 1, 3)`,
		`{table: o, id: [code, extra], columns: [no], where: no > 0 AND shop <> '', embed: {lines: {table: l, many: true, value: n, join: l.shop = o.shop AND l.no = o.no}}}`,
		`SELECT CONCAT(code, ':', extra), JSON_OBJECT('no', no, 'lines', ` + sqlArray("n", "l.id", "l WHERE l.shop = o.shop AND l.no = o.no") + `) FROM o`,
		[]string{"UPDATE l SET shop = 'É''%' WHERE n <> 2", "UPDATE o SET code = 'X' WHERE code = 'x'; DELETE FROM l WHERE n = 1"},
	},
	"a pattern and schema changes": {
		`CREATE TABLE u (id INT PRIMARY KEY, name VARCHAR(9)); CREATE TABLE o_1 (id INT PRIMARY KEY, u INT, KEY (u)); CREATE TABLE o_2 LIKE o_1;
		INSERT INTO u VALUES (1, 'a'), (2, 'b'); INSERT INTO o_1 VALUES (1, 1); INSERT INTO o_2 VALUES (1, 2)`,
		`{table: o_*, columns: [id], embed: {user: {table: u, join: u.id = o_1.u, columns: [name]}}}`,
		`SELECT CONCAT(t, ':', id), JSON_OBJECT('id', id, 'user', ` + sqlObject("'name', name", "u WHERE u.id = o.u") +
			`) FROM (SELECT 'o_1' t, id, u FROM o_1 UNION SELECT 'o_2', id, u FROM o_2) o`,
		[]string{
			"UPDATE u SET name = CONCAT(name, '1')", "ALTER TABLE u ADD first INT FIRST; UPDATE u SET name = '7' WHERE id = 2",
			"CREATE TABLE v (id INT PRIMARY KEY, name INT); INSERT INTO v VALUES (1, 5); RENAME TABLE u TO old, v TO u", "UPDATE u SET id = 2",
		},
	},
	"a set null that makes a row count": {
		`CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE buyers (id INT PRIMARY KEY);
		CREATE TABLE seats (id INT PRIMARY KEY, p INT, buyer INT, KEY (p), FOREIGN KEY (buyer) REFERENCES buyers (id) ON DELETE SET NULL);
		INSERT INTO p VALUES (1); INSERT INTO buyers VALUES (1); INSERT INTO seats VALUES (1, 1, 1), (2, 1, NULL)`,
		`{table: p, embed: {free: {table: seats, many: true, value: id, join: seats.p = p.id AND seats.buyer IS NULL}}}`,
		`SELECT id, JSON_OBJECT('id', id, 'free', ` + sqlArray("s.id", "s.id", "seats s WHERE s.p = p.id AND buyer IS NULL") + `) FROM p`,
		[]string{"DELETE FROM buyers"},
	},
	"partial images": {
		`CREATE TABLE p (id INT PRIMARY KEY, n INT); CREATE TABLE k (id INT PRIMARY KEY, p INT, n INT, KEY (p));
		INSERT INTO p VALUES (1, 1), (2, 2); INSERT INTO k VALUES (1, 1, 1), (2, 1, 2)`,
		`{table: p, embed: {k: {table: k, many: true, value: n, join: k.p = p.id}}}`,
		`SELECT id, JSON_OBJECT('id', id, 'n', n, 'k', ` + sqlArray("k.n", "k.id", "k WHERE k.p = p.id") + `) FROM p`,
		[]string{
			"SET binlog_row_image = MINIMAL; UPDATE k SET p = 2 WHERE id = 1; UPDATE p SET n = 5; SET binlog_row_image = FULL",
			"XA START 'x'; UPDATE k SET n = 9; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
		},
	},
}

func TestEmbedShapes(t *testing.T) {
	t.Parallel()
	for name, c := range embedCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := servers.MySQL(t)
			if slices.ContainsFunc(c.changes, servers.DisturbsOtherPipelines) {
				server = servers.PrivateMySQL(t, servers.MySQLOptions{})
			}
			x := newRuledIndex(t, server, c.setup, string(bytes.ReplaceAll([]byte(c.rule), []byte("\t"), []byte(" "))), c.query)
			x.follow(c.changes...)
			x.Do("verify")
		})
	}
}

func TestEmbedRebuildsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 40)
	front := x.ProxyTarget()
	x.follow()
	before := len(front.Writes(x.name))
	x.follow(`UPDATE products SET cost = 'x'; UPDATE brands SET note = 'x'; UPDATE variants SET note = 'x'; UPDATE tags SET note = 'x';
		UPDATE product_tags SET note = 'x'; UPDATE variants SET product_id = 2 WHERE id = 1`)
	if writes := len(front.Writes(x.name)) - before; writes != 2 {
		t.Errorf("%d writes, want one for each of the two parents of a moved variant", writes)
	}
	if found := x.Count(x.name, `{"nested": {"path": "variants", "query": {"term": {"variants.id": 1}}}}`); found != 1 {
		t.Errorf("a nested query finds %d documents, want 1", found)
	}
	x.follow("TRUNCATE variants")
}

func TestEmbedParksWhatCannotBeBuilt(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE p (id INT PRIMARY KEY, j TEXT); CREATE TABLE k (id INT PRIMARY KEY, p INT, KEY (p));
		INSERT INTO p VALUES (1, '{}'), (2, '{"a": "x"}'), (3, 'broken'); INSERT INTO k SELECT i, IF(i = 1, 2, 1) FROM `+harness.Sequence(10_002),
		`{table: p, columns: [id], where: "JSON_LENGTH(j) < 9", embed: {k: {table: k, many: true, value: id, join: k.p = p.id}}}`,
		`SELECT id, JSON_OBJECT('id', id, 'k', `+sqlArray("k.id", "k.id", "k WHERE k.p = p.id")+`) FROM p WHERE JSON_VALID(j)`)
	parked := []string{"1", "3"}
	if x.Database.Server.IsMariaDB() { // where broken JSON is NULL, and no error
		parked = parked[:1]
	}
	x.Start()
	x.requireRight("the start", parked...)
	harness.Mentions(t, x.Parked()[0].Reason, "too many children", "10001")
	x.follow("DELETE FROM k WHERE id = 2; UPDATE p SET j = '[]' WHERE id = 3")
}

func TestExcludedColumnsReachNeitherIndexNorDisk(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 20)
	x.AddIndex("{table: products, exclude: [cost]}")
	x.AddIndex("{table: products, columns: [title], where: stock > 0}")
	x.Database.Exec(t, "UPDATE products SET cost = 'secret-copied', title = 'public-copied'; UPDATE brands SET note = 'secret-copied'")
	x.follow("UPDATE products SET cost = 'secret-streamed', title = 'public-streamed'; UPDATE brands SET note = 'secret-streamed', name = 'b'")
	x.RequireEqual()
	x.Stop()
	held := x.Search.Do(t, http.MethodGet, "/"+x.name+"/_search?size=100", "")
	harness.Must(t, filepath.WalkDir(x.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		held = append(held, bytes.TrimRight(content, "\x00")...)
		return err
	}))
	if !bytes.Contains(held, []byte("public-copied")) || bytes.Contains(held, []byte("secret-")) {
		t.Errorf("an indexed value is there: %t; an excluded one: %t", bytes.Contains(held, []byte("public-copied")), bytes.Contains(held, []byte("secret-")))
	}
}
