package sqlplan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/schema"
)

// tables lists each table's columns. The first is its key, one with a ? may be NULL, and one with a $ is text.
var tables = map[string]string{
	"p": "id parent_id? brand_id? tenant title?$ tags?$",
	"b": "id tenant name$ owner?",
	"r": "id p_id user_id? tenant stars? title$",
	"u": "id tenant name$",
}

var views = map[string]string{
	"rated":  "CREATE VIEW `d`.`rated` (`pid`,`best`) AS select `d`.`r`.`p_id` AS `p_id`,max(`d`.`r`.`stars`) AS `m` from `d`.`r` group by `d`.`r`.`p_id`",
	"offers": "CREATE VIEW `d`.`offers` AS select `d`.`p`.`id` AS `id`,`rated`.`best` AS `best` from (`d`.`p` left join `d`.`rated` on((`rated`.`pid` = `d`.`p`.`id`)))",
	"recent": "CREATE VIEW `d`.`recent` AS select `d`.`p`.`id` AS `id` from `d`.`p` where (`d`.`p`.`id` < now())",
	"loop":   "CREATE VIEW `d`.`loop` AS select `id` from `d`.`loop`",
}

func describe(name schema.Name) (*schema.Table, error) {
	if definition, isView := views[name.Table]; isView {
		return &schema.Table{Name: name, View: true, Definition: definition}, nil
	}
	table := &schema.Table{Name: name, Indexes: []schema.Index{{Columns: []string{"id"}, Unique: true}}}
	for written := range strings.FieldsSeq(tables[name.Table]) {
		column := schema.Column{Name: strings.Trim(written, "?$"), Kind: schema.Integer, Nullable: strings.Contains(written, "?")}
		if strings.Contains(written, "$") {
			column.Kind, column.Collation = schema.Text, "of "+name.Table
		}
		table.Columns = append(table.Columns, column)
	}
	if len(table.Columns) == 0 {
		return nil, fmt.Errorf("there is no table %s", name)
	}
	return table, nil
}

func compile(sql string) (*Plan, error) {
	normal, err := Normalize(sql)
	if err != nil {
		return nil, err
	}
	return Compile(normal, Options{Database: "d", ID: []string{"id"}, Optional: []string{"later"}, Describe: describe})
}

var shorten = strings.NewReplacer("`d`.", "", "`", "", "tailrace_", "t")

// routes spells each dependency but the root as its table and its join, with a ! if it can keep a document from existing.
func routes(plan *Plan) string {
	var all []string
	for _, d := range plan.Dependencies[1:] {
		text := d.Table.Table + map[bool]string{true: "!"}[d.Suppresses]
		if d.Unlinked {
			text += " unlinked"
		}
		for i, upper := range d.UpperKey {
			text += fmt.Sprintf(" %s=%s.%s", d.Key[i], plan.Dependencies[d.Upper].Table.Table, upper)
		}
		all = append(all, strings.TrimSpace(text+" "+shorten.Replace(d.Predicate)))
	}
	return strings.Join(all, "; ")
}

func TestEachTableGetsItsRoutes(t *testing.T) {
	for sql, want := range map[string]string{
		// Joins.
		"SELECT p.id FROM p JOIN b ON b.id = p.brand_id":                      "b id=p.brand_id",
		"SELECT p.id FROM b, p WHERE (b.id, b.tenant) = (brand_id, p.tenant)": "b id=p.brand_id tenant=p.tenant",
		"SELECT p.id FROM b RIGHT JOIN p USING (tenant)":                      "b tenant=p.tenant",
		"SELECT p.id FROM p LEFT JOIN p up ON up.id = p.parent_id":            "p id=p.parent_id",
		// A key is better than a shorter way by another column.
		"SELECT p.id FROM p JOIN r ON r.p_id = p.id JOIN u ON u.id = r.user_id AND u.tenant = p.tenant": "r p_id=p.id; u id=r.user_id",
		// The ON of an outer join does not filter the side that is kept.
		"SELECT p.id FROM p JOIN b ON TRUE LEFT JOIN u ON u.id = p.tenant AND b.id = p.brand_id": "u id=p.tenant; b unlinked",
		// Alternatives.
		"SELECT p.id FROM p LEFT JOIN p up ON up.id = p.parent_id LEFT JOIN b ON b.id = COALESCE(p.brand_id, up.brand_id)": "p id=p.parent_id; b id=p.brand_id; b id=p.brand_id",
		"SELECT p.id FROM p JOIN r ON r.p_id IN (p.id, p.parent_id)":                                                       "r p_id=p.id; r p_id=p.parent_id",
		"SELECT p.id FROM p JOIN r ON r.p_id = p.id OR r.user_id = p.id":                                                   "r p_id=p.id; r user_id=p.id",
		"SELECT p.id FROM p JOIN r ON r.p_id = p.id OR r.stars = 5":                                                        "r unlinked",
		// A column that all alternatives share is no way of its own.
		"SELECT p.id FROM p JOIN r ON r.p_id IN (p.id, p.parent_id) AND r.tenant = p.tenant": "r p_id=p.id tenant=p.tenant; r p_id=p.parent_id tenant=p.tenant",
		// A column that all rows share is not the way to the root by itself.
		"SELECT p.id FROM p JOIN r ON r.p_id = COALESCE(p.parent_id, p.id) AND r.tenant = p.tenant": "r p_id=p.parent_id tenant=p.tenant; r p_id=p.id tenant=p.tenant",
		// Other predicates count only if no NULL can meet them.
		"SELECT p.id FROM p JOIN b ON FIND_IN_SET(b.id, p.tags)":                            "b (FIND_IN_SET(t1.id, t0.tags))",
		"SELECT p.id FROM p JOIN b ON b.id = COALESCE(p.brand_id, 0)":                       "b (t1.id = COALESCE(t0.brand_id, 0))",
		"SELECT p.id FROM p JOIN b ON b.owner <=> p.brand_id":                               "b unlinked",
		"SELECT p.id FROM p LEFT JOIN b ON TRUE WHERE IFNULL(b.id, 0) = p.brand_id":         "b! unlinked",
		"SELECT p.id FROM p LEFT JOIN b ON b.id = p.id JOIN u ON u.id = IFNULL(b.owner, 1)": "b! id=p.id; u unlinked",
		// Subqueries.
		"SELECT id, (SELECT COUNT(*) FROM r WHERE p_id = p.id) AS n FROM p":                    "r p_id=p.id",
		"SELECT id FROM p WHERE EXISTS (SELECT * FROM r WHERE p_id = p.id)":                    "r p_id=p.id",
		"SELECT id FROM p WHERE NOT EXISTS (SELECT * FROM r WHERE p_id = p.id)":                "r! p_id=p.id",
		"SELECT id FROM p WHERE EXISTS (SELECT * FROM r WHERE p_id = id)":                      "r unlinked",
		"SELECT id FROM p WHERE id IN (SELECT user_id FROM r) OR tenant = 1":                   "r user_id=p.id",
		"SELECT id FROM p WHERE id NOT IN (SELECT p_id FROM r)":                                "r! p_id=p.id",
		"SELECT id FROM p WHERE id NOT IN (SELECT user_id FROM r)":                             "r! unlinked",
		"SELECT id, brand_id IN (SELECT id FROM b) AS known FROM p":                            "b unlinked",
		"SELECT p.id FROM p LEFT JOIN r ON r.id = (SELECT MAX(id) FROM r WHERE p_id = p.id)":   "r p_id=p.id; r id=r.id",
		"SELECT p.id FROM p LEFT JOIN r ON r.id = (SELECT COUNT(id) FROM r WHERE p_id = p.id)": "r p_id=p.id; r unlinked",
		// Derived tables pass a condition on only if it leaves their other rows as they are.
		"SELECT id, n FROM p LEFT JOIN (SELECT p_id, COUNT(*) n FROM r GROUP BY 1) x ON p_id = id":                           "r p_id=p.id",
		"SELECT id, n FROM p JOIN (SELECT p_id, COUNT(*) n FROM r GROUP BY p_id) x ON p_id = id WHERE n < 2":                 "r! p_id=p.id",
		"SELECT id, n FROM p LEFT JOIN (SELECT p_id, COUNT(*) n FROM r GROUP BY user_id) x ON p_id = id":                     "r unlinked",
		"SELECT id FROM p LEFT JOIN (SELECT p_id FROM r ORDER BY stars LIMIT 3) x ON p_id = id":                              "r unlinked",
		"SELECT id FROM p LEFT JOIN (SELECT p_id, RANK() OVER (ORDER BY stars) k FROM r) x ON p_id = id":                     "r unlinked",
		"SELECT id FROM p LEFT JOIN (SELECT p_id, RANK() OVER w k FROM r WINDOW w AS (PARTITION BY p_id)) x ON p_id = id":    "r p_id=p.id",
		"SELECT id FROM p LEFT JOIN (SELECT p_id FROM r UNION SELECT owner FROM b) x ON p_id = id":                           "r p_id=p.id; b owner=p.id",
		"SELECT id FROM p LEFT JOIN (SELECT title t FROM r GROUP BY title) x ON t = title":                                   "r unlinked",
		"SELECT id FROM p, LATERAL (SELECT MAX(stars) s FROM r WHERE p_id = p.id) x":                                         "r p_id=p.id",
		"WITH x AS (SELECT p_id FROM r) SELECT id FROM p LEFT JOIN x ON x.p_id = id LEFT JOIN x y ON y.p_id = parent_id":     "r p_id=p.id; r p_id=p.parent_id",
		"WITH RECURSIVE x (n) AS (SELECT id FROM b UNION SELECT n + 1 FROM x WHERE n < 9) SELECT id FROM p JOIN x ON n = id": "b! unlinked",
		"SELECT p.id FROM p, JSON_TABLE(tags, '$[*]' COLUMNS (n INT PATH '$')) j JOIN b ON b.id = n":                         "b unlinked",
		"SELECT p.id, COUNT(*) n FROM r JOIN p ON p.id = r.p_id GROUP BY r.p_id":                                             "r p_id=p.id",
		"SELECT * FROM offers": "r p_id=p.id",
		// A row that goes cannot create a document if it is only the last fallback.
		"SELECT p.id FROM p LEFT JOIN b ON b.id = brand_id WHERE COALESCE(parent_id, b.owner) = 1":                           "b id=p.brand_id",
		"SELECT p.id FROM p LEFT JOIN b ON b.id = brand_id WHERE COALESCE(b.owner, parent_id) = 1":                           "b! id=p.brand_id",
		"SELECT p.id FROM p LEFT JOIN b ON b.id = brand_id AND NOT EXISTS (SELECT 1 FROM r WHERE p_id = p.id) WHERE b.owner": "r! p_id=p.id; b id=p.brand_id",
		// What decides whether a document exists.
		"SELECT p.id FROM p LEFT JOIN r ON r.p_id = p.id WHERE r.id IS NULL":                                    "r! p_id=p.id",
		"SELECT p.id, COUNT(r.id) n FROM p LEFT JOIN r ON r.p_id = p.id GROUP BY p.id HAVING n < 2":             "r! p_id=p.id",
		"SELECT p.id FROM p LEFT JOIN r ON r.p_id = p.id LEFT JOIN u ON u.id = user_id WHERE u.name IS NULL":    "r! p_id=p.id; u! id=r.user_id",
		"SELECT id FROM (SELECT id, (SELECT MIN(stars) FROM r WHERE p_id = p.id) low FROM p) x WHERE x.low > 2": "r! p_id=p.id",
	} {
		plan, err := compile(sql)
		if assert.NoError(t, err, sql) {
			assert.Equal(t, want, routes(plan), sql)
		}
	}
}

func TestDependenciesNameTheColumnsThatMatter(t *testing.T) {
	plan, err := compile(`SELECT p.id, b.*, later FROM p JOIN r ON r.p_id = p.id AND r.title = 'x' JOIN u ON u.id = r.user_id JOIN b ON b.id = brand_id
		WHERE p.tenant IN (1, 2) AND b.owner IS NULL AND r.stars > 1`)
	require.NoError(t, err)
	root, r, b, u := plan.Dependencies[0], plan.Dependencies[1], plan.Dependencies[2], plan.Dependencies[3]
	assert.Equal(t, "`tenant` IN (1, 2)", root.Where)
	assert.False(t, root.Uses("title"))
	assert.True(t, root.Uses("later"), "the column may appear in any table")
	assert.True(t, b.Uses("name"))
	assert.Equal(t, []string{"owner"}, b.Decides)
	assert.Empty(t, r.Decides, "NULL is not greater than 1")
	assert.Equal(t, " JOIN r AS t1 ON t1.p_id = t0.id AND t1.title = 'x'", shorten.Replace(u.Joins))
	assert.True(t, plan.Output("later").Absent)
}

func TestTheQueryReadsOnlyWhatItsKeysNeed(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT id FROM p WHERE tenant = 1 OR tenant = 2 ORDER BY title; -- a comment": "SELECT id FROM p AS p WHERE (tenant = 1 OR tenant = 2) AND KEYS",
		"SELECT * FROM (SELECT id, MAX(tenant) m FROM p GROUP BY id) x":                "SELECT * FROM (SELECT id, max(tenant) AS m FROM p AS p WHERE KEYS GROUP BY id) AS x",
		"SELECT id FROM p JOIN (SELECT p_id FROM r GROUP BY p_id) x ON p_id = id": "SELECT id FROM p AS p JOIN (SELECT p_id FROM r AS r " +
			"WHERE (r.p_id) IN (SELECT p.id FROM p AS p WHERE KEYS) GROUP BY p_id) AS x ON p_id = id WHERE KEYS",
		"SELECT id FROM p JOIN (SELECT DISTINCT p_id FROM r) x ON p_id IN (id, parent_id)": "SELECT id FROM p AS p JOIN (SELECT DISTINCT p_id FROM r AS r " +
			"WHERE (r.p_id) IN (SELECT * FROM (SELECT t1.p_id FROM p AS p JOIN r AS t1 ON t1.p_id = p.id WHERE KEYS " +
			"UNION SELECT t1.p_id FROM p AS p JOIN r AS t1 ON t1.p_id = p.parent_id WHERE KEYS) AS treached)) AS x ON p_id IN (id, parent_id) WHERE KEYS",
		"SELECT id FROM p WHERE (tenant > :sql_last_value AND tenant < NOW()) LIMIT :size OFFSET :offset": "SELECT id FROM p AS p WHERE true AND true AND KEYS",
		"SELECT id, (SELECT GROUP_CONCAT(title) FROM r WHERE p_id = p.id) a FROM p": "SELECT id, (SELECT GROUP_CONCAT(title ORDER BY r.id ASC) FROM r AS r " +
			"WHERE p_id = p.id) AS a FROM p AS p WHERE KEYS",
		"SELECT id, JSON_ARRAYAGG(DISTINCT title ORDER BY title DESC LIMIT 2) a FROM p GROUP BY id": "SELECT id, " +
			"JSON_ARRAYAGG(DISTINCT title ORDER BY title DESC, title ASC LIMIT 2) AS a FROM p AS p WHERE KEYS GROUP BY id",
		"SELECT id, größe.title AS naïve, 'ä' AS a, CAST(id AS YEAR) AS year, GET_FORMAT(DATE, 'EUR') AS f FROM p größe": "SELECT id, größe.title AS naïve, 'ä' AS a, " +
			"CAST(id AS YEAR) AS year, GET_FORMAT(DATE, 'EUR') AS f FROM p AS größe WHERE KEYS",
		"SELECT /*+ SET_VAR(a=1) */ id, (id + 1) COLLATE c AS a, (id = 1) IN (0) AS b, '?'';' AS c FROM p": "SELECT id, (id + 1) COLLATE c AS a, (id = 1) IN (0) AS b, " +
			`'?\';' AS c FROM p AS p WHERE KEYS`,
	} {
		plan, err := compile(sql)
		if assert.NoError(t, err, sql) {
			assert.Equal(t, want, shorten.Replace(plan.Query.With("KEYS")), sql)
		}
	}
}

func TestOutputsTellWhatMySQLDoesNot(t *testing.T) {
	plan, err := compile(`SELECT id, title, COALESCE(title, tags) AS either, x.list, JSON_OBJECT('a', x.list) AS wrapped
		FROM p JOIN (SELECT p_id, JSON_ARRAYAGG(stars) AS list FROM r GROUP BY p_id) x ON p_id = id`)
	require.NoError(t, err)
	assert.Equal(t, "title", plan.Output("title").Column.Name)
	assert.Equal(t, Output{Name: "either"}, *plan.Output("either"))
	assert.Equal(t, Output{Name: "list", JSON: true, Unordered: true}, *plan.Output("list"))
	assert.Equal(t, Output{Name: "wrapped", JSON: true, Unordered: true}, *plan.Output("wrapped"))
}

var refused = map[string]string{
	"DELETE FROM p":                     "not a SELECT",
	"SELECT id FROM p; DROP TABLE p":    "2 statements",
	"SELECT id FROM":                    "cannot be parsed",
	"SELECT id FROM p INTO OUTFILE 'x'": "INTO",
	"SELECT id FROM p WHERE id IN (SELECT id FROM b FOR SHARE)":       "would lock",
	"SELECT id FROM p UNION SELECT id FROM b":                         "UNION at the top",
	"SELECT * FROM (SELECT id FROM p UNION SELECT id FROM b) x":       "comes from a UNION",
	"SELECT id FROM p LIMIT 10":                                       "remove limit 10",
	"SELECT * FROM (SELECT id FROM p LIMIT 10) x":                     "LIMIT",
	"SELECT id, COUNT(*) AS n FROM p":                                 "add p.id to GROUP BY",
	"SELECT p.id FROM p LEFT JOIN r ON p.id = r.p_id GROUP BY r.p_id": "add p.id to GROUP BY",
	"SELECT id FROM p GROUP BY tenant":                                "add p.id to GROUP BY",
	"SELECT id FROM p GROUP BY id WITH ROLLUP":                        "ROLLUP",
	"SELECT id, RANK() OVER (ORDER BY title) AS n FROM p":             "PARTITION BY p.id",
	"SELECT id, (SELECT SUM(p.tenant) FROM b) AS n FROM p":            "aggregates that query's rows",
	"SELECT p.id FROM b LEFT JOIN p ON brand_id = b.id":               "outer join",
	"SELECT id + 1 AS id FROM p":                                      "is computed",
	"SELECT p_id AS id FROM r":                                        "use its key (id)",
	"SELECT title FROM p":                                             "not among its result columns",
	"SELECT id, tenant + 1 FROM p":                                    "add AS",
	"SELECT id, titel FROM p":                                         `d.p has no column "titel"; did you mean "title"?`,
	"SELECT id, x.a FROM p":                                           "no table of that name",
	"SELECT id FROM p WHERE tenant < NOW()":                           "NOW changes",
	"SELECT id, CURRENT_DATE AS a FROM p":                             "CURRENT_DATE changes",
	"SELECT id, UNIX_TIMESTAMP() AS a FROM p":                         "UNIX_TIMESTAMP changes",
	"SELECT id /*!50000 , SLEEP(9) AS a */ FROM p":                    "SLEEP changes",
	"SELECT id, GET_LOCK('a', 1) AS a FROM p":                         "changes while",
	"SELECT id, @a := 1 AS a FROM p":                                  "variable",
	"SELECT id, d.f(id) AS a FROM p":                                  "stored function",
	"SELECT id FROM p WHERE tenant = ?":                               "parameter",
	"SELECT id FROM p WHERE MATCH (title) AGAINST ('a')":              "MATCH",
	"SELECT id FROM information_schema.processlist":                   "not in the binlog",
	"SELECT id FROM p PARTITION (p1)":                                 "another PARTITION",
	"SELECT id FROM recent":                                           "in the view d.recent: NOW changes",
	"SELECT id FROM `loop`":                                           "more than 500 tables",
}

func TestWhatCannotBeKeptRightIsRefusedByName(t *testing.T) {
	for sql, want := range refused {
		_, err := compile(sql)
		assert.ErrorContains(t, err, want, sql)
	}
}

// Whatever compiles must be limited by its keys, have a route or none for each table, and print as nothing but a read.
func FuzzCompile(f *testing.F) {
	for sql := range refused {
		f.Add(sql)
	}
	f.Add("WITH x (a) AS (SELECT p_id FROM r GROUP BY 1) SELECT p.*, JSON_ARRAYAGG(a ORDER BY a) j FROM p NATURAL LEFT JOIN b JOIN x ON a IN (p.id, 2) GROUP BY p.id")
	f.Add("SELECT id, (SELECT MAX(x.id) FROM r x, LATERAL (SELECT 1) y WHERE FIND_IN_SET(x.id, tags)) m FROM p WHERE (id, tenant) NOT IN (SELECT id, tenant FROM u)")
	f.Fuzz(func(t *testing.T, sql string) {
		plan, err := compile(sql)
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, len(plan.Query.Pieces), 2, "the keys limit it")
		for number, d := range plan.Dependencies[1:] {
			require.LessOrEqual(t, d.Upper, number, "the upper table comes first")
			require.Equal(t, d.Unlinked, len(d.Key) == 0)
		}
		if again, err := parse(plan.Query.With("TRUE")); err == nil {
			require.NoError(t, guard(again))
		}
	})
}
