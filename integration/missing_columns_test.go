package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// Each cost starts with these digits, by which the tests find one under any name.
const costDigits = "7777"

const migratedShop = `
	CREATE TABLE brands (id INT PRIMARY KEY, label VARCHAR(20));
	CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, title VARCHAR(40), cost DECIMAL(9,2), stock INT DEFAULT 0, KEY (brand_id));
	INSERT INTO brands VALUES (1, 'Fjell');
	INSERT INTO products (id, brand_id, title, cost) VALUES (1, 1, 'boots', 7777.1), (2, 1, 'socks', 7777.2), (3, 1, 'hat', 7777.3)`

// A migration is a pipeline whose every write to the engine is recorded.
type migration struct {
	*harness.Pipeline
	t     *testing.T
	front *proxy.Search
}

func newMigration(t *testing.T) *migration {
	t.Helper()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, migratedShop)
	p := harness.New(t, database)
	return &migration{p, t, p.ProxyTarget()}
}

func (m *migration) setRule(index, rule string) {
	m.t.Helper()
	var settings map[string]any
	harness.Must(m.t, yaml.Unmarshal([]byte(rule), &settings))
	m.Set("indexes."+index, settings)
}

func (m *migration) documents(index string) string {
	m.t.Helper()
	documents, err := oracle.Collect(oracle.Index(m.Search, index))
	harness.Must(m.t, err)
	text, err := json.Marshal(documents)
	harness.Must(m.t, err)
	return string(text)
}

// awaitDocuments is for when `wait` cannot succeed, because another index is stalled.
func (m *migration) awaitDocuments(index, text string) {
	m.t.Helper()
	m.Eventually(index+" holds "+text, func() bool {
		documents, err := oracle.Collect(oracle.Index(m.Search, index)) // a new index cannot be searched at once
		found, _ := json.Marshal(documents)
		return err == nil && strings.Contains(string(found), text)
	})
}

// requireWrites checks each document that the index was ever sent. That of a delete is empty.
func (m *migration) requireWrites(index, what string, good func(source string) bool) {
	m.t.Helper()
	writes := m.front.Writes(index)
	if len(writes) == 0 {
		m.t.Fatalf("the proxy saw no write to %s", index)
	}
	for _, write := range writes {
		if !good(string(write.Source)) {
			m.t.Fatalf("%s: %s: the document %s was written as %s", index, what, write.ID, write.Source)
		}
	}
}

func (m *migration) requireNoCost(index string) {
	m.t.Helper()
	m.requireWrites(index, "a cost was published", func(source string) bool { return !strings.Contains(source, costDigits) })
}

func (m *migration) awaitStatus(words ...string) {
	m.t.Helper()
	for _, word := range words {
		quoted, _ := json.Marshal(word)
		m.Eventually("the status says "+word, func() bool { return strings.Contains(m.Status().Text, string(quoted[1:len(quoted)-1])) })
	}
}

// awaitEmptyQueues shows that no index holds on to its messages.
func (m *migration) awaitEmptyQueues() {
	m.t.Helper()
	m.Eventually("no message waits", func() bool {
		var status report.Status
		harness.Must(m.t, json.Unmarshal([]byte(m.Status().Text), &status))
		for _, index := range status.Indexes {
			if index.Backlog > 0 {
				return false
			}
		}
		return true
	})
}

func TestNamedColumnDisappears(t *testing.T) {
	t.Parallel()
	const renameBack = "ALTER TABLE products CHANGE name title VARCHAR(40)"
	for name, c := range map[string]struct{ away, back string }{
		"rename, live":    {"ALTER TABLE products CHANGE title name VARCHAR(40), CHANGE cost unit_cost DECIMAL(9,2)", renameBack},
		"rename, behind":  {"ALTER TABLE products CHANGE title name VARCHAR(40); ALTER TABLE products CHANGE cost unit_cost DECIMAL(9,2)", renameBack},
		"change, stopped": {"ALTER TABLE products CHANGE title name VARCHAR(40), CHANGE cost unit_cost DOUBLE FIRST", renameBack},
		"drop, live": {
			"ALTER TABLE products DROP title, DROP cost; ALTER TABLE products ADD unit_cost INT DEFAULT 7777",
			"ALTER TABLE products ADD title VARCHAR(40) DEFAULT 'unnamed'",
		},
		"swap, remote": {`CREATE TABLE ghost (id INT PRIMARY KEY, brand_id INT, name VARCHAR(40), unit_cost DECIMAL(9,2), stock INT, KEY (brand_id));
			INSERT INTO ghost SELECT * FROM products; RENAME TABLE products TO old, ghost TO products`, renameBack},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMigration(t)
			const offers = "{table: brands, embed: {offers: {table: products, join: offers.brand_id = brands.id, many: true, %s}}}"
			stalling := map[string]string{ // with the field that has to stay
				m.AddIndex("{table: products, columns: [id, title, stock]}"):                                 `"title":"`,
				m.AddIndex("{table: products, columns: [id, stock], where: title <> ''}"):                    `"stock":`,
				m.addUncompared("{table: products, exclude: [cost], rename: {title: heading}}"):              `"heading":"`,
				m.addUncompared("{table: products, columns: [id, stock], fields: {loud: \"UPPER(title)\"}}"): `"loud":"`,
				m.addUncompared(fmt.Sprintf(offers, "value: title")):                                         `"offers":["`,
			}
			going := []string{m.addUncompared("{table: products, exclude: [cost]}"), m.addUncompared(fmt.Sprintf(offers, "exclude: [cost]"))}
			start := func() { m.Start() }
			if strings.HasSuffix(name, "remote") {
				m.Set("token", "a-token-for-the-indexers")
				start = func() { m.Start("--role", "source") }
			}
			start()
			if strings.HasSuffix(name, "remote") {
				m.StartIndexer()
			}
			m.Wait()
			before := map[string]string{}
			for index := range stalling {
				before[index] = m.documents(index)
			}

			m.migrate(name, c.away+"; UPDATE products SET stock = 5", start)
			for _, stock := range []string{"5", "6"} { // before and after a restart
				for _, index := range going {
					m.awaitDocuments(index, `"stock":`+stock)
					m.requireNoCost(index)
				}
				m.awaitStatus(`column "title" no longer exists in `+m.Database.Name+".products", `leaves out the column "unit_cost"`)
				m.AwaitState("stalled")
				m.awaitEmptyQueues()
				m.requireUnchanged(before)
				if stock == "5" {
					m.Stop()
					m.Database.Exec(t, "UPDATE products SET stock = 6")
					start()
				}
			}
			m.WaitFails()

			m.Database.Exec(t, c.back)
			m.RequireEqual()
			for index, field := range stalling {
				m.requireWrites(index, "a field was erased", func(source string) bool { return strings.Contains(source, field) })
				m.requireNoCost(index)
			}
			for _, index := range going {
				m.requireNoCost(index)
			}
		})
	}
}

// migrate runs the statements while Tailrace is live, behind or stopped, as the end of the name says.
func (m *migration) migrate(name, statements string, start func()) {
	switch {
	case strings.HasSuffix(name, "behind"):
		m.Do("pause", "read")
		defer m.Do("resume", "read")
	case strings.HasSuffix(name, "stopped"):
		m.Stop()
		defer start()
	}
	m.Database.Exec(m.t, statements)
}

// requireUnchanged takes the documents that each index had.
func (m *migration) requireUnchanged(before map[string]string) {
	m.t.Helper()
	for index, was := range before {
		if now := m.documents(index); now != was {
			m.t.Fatalf("a stalled index changed from %s to %s", was, now)
		}
	}
}

// addUncompared adds an index that RequireEqual leaves alone.
func (m *migration) addUncompared(rule string) string {
	m.t.Helper()
	index := m.Search.NewIndexName(m.t)
	m.setRule(index, rule)
	return index
}

func TestRuleIsCorrectedAfterARename(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	listed, rest := m.addUncompared("{table: products, columns: [id, title]}"), m.addUncompared("{table: products, exclude: [cost]}")
	m.Start()
	m.Wait()
	m.Database.Exec(t, "ALTER TABLE products CHANGE title name VARCHAR(40), CHANGE cost unit_cost DECIMAL(9,2), ADD weight DECIMAL(9,2) DEFAULT 2")
	m.awaitStatus(`column "title" no longer exists`, `leaves out the column "weight"`)
	m.awaitDocuments(rest, `"name":"boots"`)
	m.Stop()
	m.Twin().Refused(`has no column "title"|has no column "cost"`) // without the data directory, nothing says what to keep out

	// The next run reads these rows under a name that its rule does not exclude.
	m.Database.Exec(t, "UPDATE products SET stock = 1; ALTER TABLE products CHANGE unit_cost net_cost DECIMAL(9,2)")
	m.setRule(listed, "{table: products, columns: [id, name]}")
	m.setRule(rest, "{table: products, exclude: [net_cost]}")
	m.Start()
	m.Wait()
	harness.Mentions(t, m.documents(listed), `{"id":1,"name":"boots"}`)
	harness.Mentions(t, m.documents(rest), `{"brand_id":1,"id":1,"name":"boots","stock":1,"weight":2.00}`)
	m.requireNoCost(rest)
	if status := m.Status().Text; strings.Contains(status, "leaves out") {
		t.Errorf("the warning outlived its rule: %s", status)
	}
}

func TestKeyColumnOfARuleDisappears(t *testing.T) {
	t.Parallel()
	for column, c := range map[string]struct{ table, kind, rule string }{
		"title":    {"products", "VARCHAR(40)", "{table: products, id: [title], columns: [stock], fields: {twice: 2 * stock}}"},
		"brand_id": {"products", "INT", "{table: products, columns: [stock], embed: {brand: {table: brands, join: brand.id = products.brand_id, value: label}}}"},
		"id":       {"brands", "INT NOT NULL", "{table: products, columns: [stock], embed: {brand: {table: brands, join: brand.id = products.brand_id, value: label}}}"},
	} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			m := newMigration(t)
			m.Database.Exec(t, "ALTER TABLE products ADD UNIQUE (title)")
			index := m.addUncompared(c.rule)
			m.Start()
			m.Wait()
			before := m.documents(index)
			m.Database.Exec(t, fmt.Sprintf("ALTER TABLE %s CHANGE %s other %s; UPDATE products SET stock = 4; UPDATE brands SET label = 'Nord'", c.table, column, c.kind))
			m.awaitStatus(fmt.Sprintf("column %q no longer exists in %s.%s", column, m.Database.Name, c.table))
			m.awaitEmptyQueues()
			if now := m.documents(index); now != before {
				t.Fatalf("a stalled index changed from %s to %s", before, now)
			}
			m.Database.Exec(t, fmt.Sprintf("ALTER TABLE %s CHANGE other %s %s", c.table, column, c.kind))
			m.Wait()
			if documents := m.documents(index); strings.Count(documents, `"stock":4`) != 3 || strings.Contains(documents, "Fjell") {
				t.Errorf("the index did not catch up: %s", documents)
			}
		})
	}
}

func TestOneRuleFitsBeforeAndAfterAMigration(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	const both = "optional: [title, name, cost, unit_cost]"
	type expectation struct{ before, after string }
	indexes := map[string]expectation{}
	for rule, wanted := range map[string]expectation{
		"{table: products, columns: [id, title, name], mapping: {name: {type: keyword}}, BOTH}": {`{"id":1,"title":"boots"}`, `{"id":1,"name":"boots"}`},
		"{table: products, exclude: [cost, unit_cost], rename: {title: label, name: label}, BOTH}": {
			`{"brand_id":1,"id":1,"label":"boots","stock":0}`, `{"brand_id":1,"id":1,"label":"boots","stock":2}`,
		},
		`{table: products, columns: [stock], where: "COALESCE(products.title, name) = 'boots'", fields: {label: "COALESCE(name, title)"}, BOTH}`: {
			`{"1":{"label":"boots","stock":0}}`, `{"1":{"label":"boots","stock":2}}`,
		},
		"{table: products, columns: [stock], where: title IS NULL, BOTH}": {`{}`, `"3":{"stock":2}`},
		"{table: brands, columns: [id], embed: {first: {table: products, join: first.brand_id = brands.id, value: title, BOTH}}}": {
			`{"first":"boots","id":1}`, `{"first":null,"id":1}`,
		},
	} {
		indexes[m.addUncompared(strings.Replace(rule, "BOTH", both, 1))] = wanted
	}
	m.Start()
	m.Wait()
	for index, wanted := range indexes {
		harness.Mentions(t, m.documents(index), wanted.before)
	}
	m.Database.Exec(t, "ALTER TABLE products CHANGE title name VARCHAR(40), CHANGE cost unit_cost DECIMAL(9,2)")
	m.Wait()
	m.Stop()
	m.Database.Exec(t, "UPDATE products SET stock = 2")
	m.Start()
	m.Wait()
	for index, wanted := range indexes {
		harness.Mentions(t, m.documents(index), wanted.after)
		m.requireNoCost(index)
	}
	if log := m.WholeLog(); strings.Contains(log, "no longer exists") || strings.Contains(log, "leaves out") || strings.Contains(log, "no longer fits") {
		t.Error("the log complains of an optional column")
	}
}

func TestRenamedSecretStaysHidden(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.Database.Exec(t, "ALTER TABLE products CHANGE cost api_token DECIMAL(9,2)")
	index := m.addUncompared("{table: products, hide_secrets: true}")
	m.Start()
	m.Wait()
	for _, statement := range []string{"CHANGE api_token t1 DECIMAL(9,2)", "CHANGE t1 t2 DECIMAL(9,2)", "ADD color INT DEFAULT 3"} {
		m.Database.Exec(t, "ALTER TABLE products "+statement+"; UPDATE products SET stock = stock + 1")
		m.Wait()
	}
	m.Do("reindex", index)
	harness.Mentions(t, m.documents(index), `{"brand_id":1,"color":3,"id":1,"stock":3,"title":"boots"}`)
	m.requireNoCost(index)
	m.Do("verify")
}

func TestJoinFollowsAlteredColumns(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE orders (id INT PRIMARY KEY, state VARCHAR(20) COLLATE utf8mb4_general_ci, KEY (state));
		CREATE TABLE states (k VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT);
		INSERT INTO orders VALUES (1, 'new'), (2, 'PAID'), (3, 'néw');
		INSERT INTO states VALUES ('new', 1), ('paid', 2)`,
		"{table: orders, columns: [id], embed: {n: {table: states, join: states.k = orders.state, value: n}}}",
		"SELECT o.id, JSON_OBJECT('id', o.id, 'n', s.n) FROM orders o LEFT JOIN states s ON s.k = o.state")
	x.Env = []string{"TAILRACE_SPOT_CHECK=false"}
	const change = "UPDATE states SET n = n + 10"
	x.follow("ALTER TABLE states MODIFY k ENUM('paid','new') COLLATE utf8mb4_general_ci", change,
		"ALTER TABLE orders MODIFY state VARCHAR(20) COLLATE latin1_bin", change,
		"ALTER TABLE states MODIFY k VARCHAR(20) COLLATE utf8mb4_bin", change,
		"ALTER TABLE states MODIFY k VARCHAR(20) COLLATE utf8mb4_general_ci", change)

	x.Database.Exec(t, "ALTER TABLE orders MODIFY state VARCHAR(20) COLLATE utf8mb4_unicode_ci;"+change)
	x.Eventually("the status names the join", func() bool { return strings.Contains(x.Status().Text, "compares columns that MySQL cannot compare") })
	x.WaitFails()
	x.follow("ALTER TABLE states MODIFY k VARCHAR(20) COLLATE utf8mb4_unicode_ci", change)
}
